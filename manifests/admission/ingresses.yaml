# The same rules as core/src/platform/aws/frontends.rs; a test compares them. It sees one object at a time, so
# each Ingress of a group has to name its scheme.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure-ingresses
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: lbsteward.io/v1, kind: ExposurePolicy}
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
    - name: blocks
      expression: params.spec.?onViolation.orValue('') == 'Block'
    - name: may-be-on-aws
      expression: params.?status.?platform.orValue('aws') == 'aws'
  variables:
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
    - name: classes
      expression: |-
        variables.settings.map(it, params.?status.?ingressClasses.orValue([]).filter(known, known.name == it['class']))
    # For each of those: Internal, External, empty where that is not certain, or None with no load balancer of its own.
    - name: scopes
      expression: |-
        (size(variables.settings) == 2 ? [0, 1] : [0]).map(at,
          (variables.isIngress ? (size(variables.classes[at]) > 0
            ? !variables.classes[at][0].hasLoadBalancer
            : !('-' + variables.settings[at]['class'] + '-').contains('-alb-') && variables.settings[at].looks == '')
          : variables.settings[at].scheme == '<none>' && !variables.settings.exists(it, it.scheme == 'internal')) ? 'None' :
          variables.settings[at].annotated == '<none>' && variables.classes[at].exists(known, has(known.scope))
            ? string(variables.classes[at][0].scope) :
          variables.classes[at].exists(known, known.?scope.orValue('') == 'External') ? '' :
          variables.settings[at].scheme == 'internal' ? 'Internal' :
          variables.settings[at].scheme == 'internet-facing' ? 'External' : '')
    # A load balancer that is there already is never withdrawn, and a public one can get no wider.
    - name: isNoWider
      expression: |-
        size(variables.settings) == 2 && variables.scopes[1] != 'None' && (
          ['class', 'annotated', 'group', 'scheme'].all(key, variables.settings[0][key] == variables.settings[1][key]) ||
          (variables.scopes[1] != '' && !(variables.scopes[1] in params.spec.allowedScopes)))
    - name: names
      expression: "[string(object.metadata.name)]"
    - name: labels
      expression: namespaceObject.metadata.?labels.orValue({})
    - name: isCovered
      expression: |-
        params.spec.?namespaceSelector.?matchLabels.orValue({}).all(key,
          key in variables.labels && variables.labels[key] == params.spec.namespaceSelector.matchLabels[key]) &&
        params.spec.?namespaceSelector.?matchExpressions.orValue([]).all(it,
          (it.operator in ['In', 'Exists']) == (it.key in variables.labels &&
            (it.operator in ['Exists', 'DoesNotExist'] || variables.labels[it.key] in it.?values.orValue([]))))
    # A new object's creationTimestamp is the present, so there an exception expires with no operator.
    - name: isExcepted
      expression: |-
        params.spec.?exceptions.orValue([]).exists(it,
          it['namespace'] == request.namespace &&
          (!has(it.name) || it.name in variables.names) &&
          (!has(it.expires) || (request.operation == 'CREATE'
            ? timestamp(object.metadata.creationTimestamp) < timestamp(it.expires)
            : params.?status.?exceptions.orValue([]).exists(live,
                has(live.expires) && timestamp(live.expires) >= timestamp(it.expires) - duration('1s') &&
                live['namespace'] == it['namespace'] && live.?name == it.?name))))
    - name: isAllowed
      expression: |-
        variables.scopes[0] in params.spec.allowedScopes ||
        ['Internal', 'External'].all(it, it in params.spec.allowedScopes)
  validations:
    - expression: |-
        variables.scopes[0] == 'None' || variables.isAllowed || variables.isNoWider || !variables.isCovered || variables.isExcepted
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: |-
        'ScopeNotAllowed: ExposurePolicy ' + params.metadata.name + ' does not allow ' + (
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
    selector: {}
    parameterNotFoundAction: Allow
