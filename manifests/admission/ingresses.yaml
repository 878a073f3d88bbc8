# The same rules as core/src/platform/aws/frontends.rs; a test compares them. It sees one object at a time, so
# each Ingress of a group has to name its scheme.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure-ingresses
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [ingresses, ingresses/status]
      # It holds a Gateway's scheme.
      - apiGroups: [gateway.k8s.aws]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [loadbalancerconfigurations]
  matchConditions:
    - name: may-be-on-aws
      expression: params.metadata.?annotations[?'admission.lbsteward.io/platform'].orValue('aws') == 'aws'
  variables:
    # What the operator compiled; core/src/admission.rs describes the format.
    - name: rules
      expression: params.metadata.?annotations.orValue({})
    - name: platform
      expression: string(variables.rules[?'admission.lbsteward.io/platform'].orValue(''))
    - name: isIngress
      expression: request.kind.kind == 'Ingress'
    # What bears on the scope: of the object as it would be, and as it is.
    - name: settings
      expression: |-
        (oldObject != null ? [object, oldObject] : [object]).map(it, {
          'annotated': string(it.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue('<none>')),
          'class': string(it.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue(dyn(it).?spec.?ingressClassName.orValue('<none>'))),
          'group': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/group.name'].orValue('<none>')),
          'looks': it.metadata.?annotations.orValue({}).exists(key, key.startsWith('alb.ingress.kubernetes.io/')) ? 'alb' : '',
          'scheme': string(variables.isIngress
            ? it.metadata.?annotations[?'alb.ingress.kubernetes.io/scheme'].orValue('<none>')
            : dyn(it).?spec.?scheme.orValue('<none>'))
        })
    # For each of those, what its class builds: None, Internal, External, Declared, or empty for an unknown class.
    - name: classes
      expression: |-
        variables.settings.map(it,
          string(variables.rules[?'admission.lbsteward.io/ingress-classes'].orValue('')).split('\n')
            .map(line, line.split(' ')).filter(words, size(words) > 1 && words[0] == it['class'])
            .map(words, words[1])[?0].orValue(''))
    # An unknown class is guessed from its name and the Ingress's annotations. Until the operator has listed the classes,
    # any named class could be one that builds nothing, so the annotations alone decide nothing about it.
    - name: isAlb
      expression: |-
        variables.settings.map(it, ('-' + it['class'] + '-').contains('-alb-') ||
          (it.looks != '' && (it['class'] == '<none>' || 'admission.lbsteward.io/ingress-classes' in variables.rules)))
    # For each of those: Internal, External, empty where that is not certain, or None with no load balancer of its own.
    - name: scopes
      expression: |-
        (size(variables.settings) == 2 ? [0, 1] : [0]).map(at,
          (variables.isIngress
            ? variables.classes[at] == 'None' || (variables.classes[at] == '' && !variables.isAlb[at])
            : variables.settings[at].scheme == '<none>' && !variables.settings.exists(it, it.scheme == 'internal')) ? 'None' :
          variables.settings[at].annotated == '<none>' && variables.classes[at] in ['Internal', 'External'] ? variables.classes[at] :
          variables.classes[at] == 'External' ? '' :
          variables.settings[at].scheme == 'internal' ? 'Internal' :
          variables.settings[at].scheme == 'internet-facing' ? 'External' : '')
    # A load balancer that is there already is never withdrawn.
    - name: isUnchanged
      expression: |-
        size(variables.settings) == 2 && variables.scopes[1] != 'None' &&
        ['class', 'annotated', 'group', 'scheme'].all(key, variables.settings[0][key] == variables.settings[1][key])
    - name: names
      expression: "[string(object.metadata.name)]"
    - name: labels
      expression: namespaceObject.metadata.?labels.orValue({})
    # The garbage collector removes the owner reference of a deleted policy, also while the operator is down.
    - name: policies
      expression: |-
        params.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'ExposurePolicy').map(owner, {
          'name': string(owner.name),
          'scopes': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.scopes')].orValue('Internal')),
          'selector': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.selector')].orValue('')),
          'exceptions': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.exceptions')].orValue(''))
        })
    - name: covering
      expression: |-
        variables.policies.filter(policy,
          policy.selector.split('\n').filter(line, line != '').map(line, line.split(' ')).all(words,
            (words[1] in ['In', 'Exists']) == (words[0] in variables.labels &&
              (words[1] in ['Exists', 'DoesNotExist'] || variables.labels[words[0]] in words[2].split(',')))))
    # A policy that the live load balancer certainly violates already does not refuse an edit, which can make it no worse.
    - name: violated
      expression: |-
        variables.covering.filter(policy,
          !(variables.scopes[0] in policy.scopes.split(' ')) &&
          !['Internal', 'External'].all(scope, scope in policy.scopes.split(' ')) &&
          !(variables.scopes[?1].orValue('') in ['Internal', 'External'] && !(variables.scopes[1] in policy.scopes.split(' '))))
    # The operator removes an exception when it expires. A new object's creationTimestamp is the present,
    # so for a new object an exception also expires while the operator is down.
    - name: refusing
      expression: |-
        variables.violated.filter(policy,
          !policy.exceptions.split('\n').filter(line, line.startsWith(request.namespace + ' ')).map(line, line.split(' ')).exists(words,
            (words[1] == '*' || words[1] in variables.names) &&
            (words[2] == 'never' || request.operation != 'CREATE' ||
              timestamp(object.metadata.creationTimestamp) < timestamp(words[2]))))
  validations:
    - expression: variables.scopes[0] == 'None' || variables.isUnchanged || variables.platform != ''
      reason: Forbidden
      message: >-
        ScopeNotAllowed: no load balancer is admitted until lbsteward has written its rules to
        the ClusterRole lbsteward-admission-rules; start or upgrade lbsteward, and read its log
    - expression: variables.scopes[0] == 'None' || variables.isUnchanged || size(variables.refusing) == 0
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: |-
        'ScopeNotAllowed: ExposurePolicy ' + variables.refusing[0].name + ' does not allow ' + (
          variables.scopes[0] == 'Internal' ? 'an internal load balancer here; make it public' :
          (variables.scopes[0] == 'External' ? 'a public load balancer here; ' : 'a load balancer that may be public here; ') +
          (variables.isIngress
            ? 'annotate it alb.ingress.kubernetes.io/scheme: "internal", with a class that sets no other scheme'
            : 'set spec.scheme: internal')
        ) + ', or ask for an exception'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbsteward-exposure-ingresses
spec:
  policyName: lbsteward-exposure-ingresses
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {admission.lbsteward.io/rules: "true"}
    # Deny would also refuse objects that have no load balancer, as parameters are looked up before matchConditions.
    parameterNotFoundAction: Allow
