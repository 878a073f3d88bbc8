# Judges everything but Services. The operator compiles the table in core/src/frontend/table.rs into the rules, so this
# file has only one branch for each `ScopeRule`. A test compares it with `check`. The API server sees one object at a
# time, so each Ingress of a group has to name its scheme. kustomize adds the rest of this policy from verdict.yaml.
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
        # A write to the status of an Ingress can change annotations too. That of a custom resource cannot.
        resources: [ingresses, ingresses/status]
      - apiGroups: [gateway.networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [gateways]
      # It holds a Gateway's scheme.
      - apiGroups: [gateway.k8s.aws]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [loadbalancerconfigurations]
      - apiGroups: [networking.gke.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [multiclusteringresses]
      - apiGroups: [aga.k8s.aws]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [globalaccelerators]
  variables:
    # What the operator compiled; core/src/admission/mod.rs describes the format.
    - name: rules
      expression: params.metadata.?annotations.orValue({})
    - name: platform
      expression: string(variables.rules[?'admission.lbsteward.io/platform'].orValue(''))
    - name: kind
      expression: string(request.kind.kind)
    # The lines that tell what a class builds. The other kinds have no class, so each has one fixed line.
    # Until the operator has listed the classes, an ALB is known by the name of its class alone.
    - name: lines
      expression: |-
        (variables.kind == 'Ingress' ? string(variables.rules[?'admission.lbsteward.io/classes.Ingress'].orValue('word alb Alb - -')) :
          variables.kind == 'Gateway' ? string(variables.rules[?'admission.lbsteward.io/classes.Gateway'].orValue('')) :
          variables.kind == 'LoadBalancerConfiguration' ? 'name <none> Configuration - -' : 'name <none> External - -'
        ).split('\n').map(line, line.split(' ')).filter(words, size(words) >= 5)
    # The object as it would be, and as it is. Each list below has one item for each of these.
    - name: objects
      expression: "oldObject != null ? [dyn(object), dyn(oldObject)] : [dyn(object)]"
    - name: each
      expression: "oldObject != null ? [0, 1] : [0]"
    - name: settings
      expression: |-
        variables.objects.map(it, {
          'class': string(it.?spec.?ingressClassName.orValue(it.?spec.?gatewayClassName.orValue('<none>'))),
          'annotatedClass': variables.kind != 'Ingress' || it.metadata.?annotations[?'kubernetes.io/ingress.class'].orValue('') == '' ? '<none>' :
            string(it.metadata.annotations['kubernetes.io/ingress.class']),
          'group': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/group.name'].orValue('')),
          'scheme': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/scheme'].orValue('-')),
          'nlb': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/enable-frontend-nlb'].orValue('')),
          'nlbScheme': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/frontend-nlb-scheme'].orValue('-')),
          'privateIp': string(it.metadata.?annotations[?'appgw.ingress.kubernetes.io/use-private-ip'].orValue('')),
          'parametersKind': string(it.?spec.?infrastructure.?parametersRef.?kind.orValue('')),
          'parametersName': string(it.?spec.?infrastructure.?parametersRef.?name.orValue('')),
          'specScheme': string(it.?spec.?scheme.orValue('-'))
        })
    # The lines that fit the class in the field, and those that fit the class in the annotation.
    - name: named
      expression: |-
        variables.settings.map(it, [it['class'], it.annotatedClass].map(name, variables.lines.filter(words,
          words[0] == 'name' ? words[1] == name : words[0] == 'word' && ('-' + name + '-').contains('-' + words[1] + '-'))))
    # The line that counts. The annotation beats the field, except for Auto Mode. If no line fits the name, the object's
    # parameters and annotations decide, but a controller that builds nothing cannot vouch for an Ingress with no class.
    - name: classes
      expression: |-
        variables.each.map(at,
          variables.named[at][
            variables.settings[at].annotatedClass == '<none>' || variables.named[at][0][?0][?2].orValue('') == 'AutoMode' ? 0 : 1
          ][?0].or(variables.lines.filter(words,
            words[0] == 'parameters' ? words[1] == variables.settings[at].parametersKind :
            words[0] == 'annotation' &&
              (words[2] != 'Nothing' || variables.settings[at]['class'] != '<none>' || variables.settings[at].annotatedClass != '<none>') &&
              variables.objects[at].metadata.?annotations.orValue({}).exists(key, key.startsWith(words[1]))
          )[?0]).orValue(['', '', 'Unknown', '-', '-'])
        ).map(words, {'rule': words[2], 'parameters': words[3], 'scheme': words[4]})
    # An Ingress that the AWS Load Balancer Controller takes by the annotation has no class parameters.
    - name: parameters
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Alb' && variables.settings[at].annotatedClass != '<none>' ? '-' : variables.classes[at].parameters)
    - name: configurations
      expression: string(variables.rules[?'admission.lbsteward.io/classes.configurations'].orValue('')).split('\n')
    # These controllers read a boolean as Go does.
    - name: goTrue
      expression: "['1', 't', 'T', 'true', 'TRUE', 'True']"
    # The scheme that the object itself asks for, in the words of AWS, or "-" if it asks for none.
    # A LoadBalancerConfiguration that is not listed is internal, or it is new and is judged as an object of its own.
    - name: asked
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Internal' ? 'internal' :
          variables.classes[at].rule == 'External' ? 'internet-facing' :
          variables.classes[at].rule in ['Alb', 'AutoMode'] ? variables.settings[at].scheme :
          variables.classes[at].rule == 'ApplicationGateway' && variables.settings[at].privateIp in variables.goTrue ? 'internal' :
          variables.classes[at].rule == 'Configuration' ? variables.settings[at].specScheme :
          variables.classes[at].rule == 'AwsGateway' && variables.settings[at].parametersName != ''
            ? variables.configurations.filter(line,
                line.startsWith(request.namespace + '/' + variables.settings[at].parametersName + ' ') ||
                line.startsWith(request.namespace + '/* ')
              ).map(line, line.split(' ')[1])[?0].orValue('internal')
            : '-')
    - name: schemes
      expression: |-
        variables.each.map(at,
          variables.parameters[at] == 'sets' || (variables.parameters[at] == 'defaults' && variables.asked[at] == '-')
            ? variables.classes[at].scheme : variables.asked[at])
    - name: scopeOf
      expression: "{'internal': 'Internal', 'internet-facing': 'External'}"
    # The load balancer of the object's class, and the frontend NLB of an ALB. A scope is one of those that verdict.yaml
    # lists, or None. A new LoadBalancerConfiguration that sets no scheme has no say in the scope.
    - name: balancers
      expression: |-
        [
          variables.each.map(at, {
            'scope':
              variables.classes[at].rule == 'Nothing' ? 'None' :
              variables.classes[at].rule == 'Unknown' ? 'Unknown' :
              variables.classes[at].rule == 'Configuration' && oldObject == null && variables.schemes[at] == '-' ? 'None' :
              variables.scopeOf[?variables.schemes[at]].orValue('Uncertain'),
            'scheme': variables.schemes[at],
            'doubt':
              variables.classes[at].rule == 'Unknown'
                ? 'lbsteward does not know what its class builds; name a known class, or pass --passive-class to lbsteward if it builds none' :
              variables.parameters[at] == 'missing' ? 'its class names parameters that are missing, and they may set another scheme' : '',
            'advice':
              variables.parameters[at] == 'sets' ? 'use another class, as this one sets the scheme' :
              variables.classes[at].rule in ['Alb', 'AutoMode'] ? 'annotate it alb.ingress.kubernetes.io/scheme: "internal"' :
              variables.classes[at].rule == 'ApplicationGateway' ? 'annotate it appgw.ingress.kubernetes.io/use-private-ip: "true"' :
              variables.classes[at].rule == 'AwsGateway' ? 'name a LoadBalancerConfiguration with spec.scheme: internal in infrastructure.parametersRef' :
              variables.classes[at].rule == 'Configuration' ? 'set spec.scheme: internal' :
              'use an Ingress or a Gateway of a class that builds an internal one'
          }),
          variables.each.map(at, {
            'scope': variables.classes[at].rule in ['Alb', 'AutoMode'] && variables.settings[at].nlb in variables.goTrue
              ? variables.scopeOf[?variables.settings[at].nlbScheme].orValue('Uncertain') : 'None',
            'scheme': variables.settings[at].nlb in variables.goTrue ? variables.settings[at].nlbScheme : 'no NLB',
            'doubt': '',
            'advice': 'make its frontend NLB internal with alb.ingress.kubernetes.io/frontend-nlb-scheme: "internal"'
          })
        ]
    # An edit changes a load balancer only if it changes the class, the group or the scheme.
    - name: staysInPlace
      expression: |-
        oldObject != null &&
        ['class', 'annotatedClass', 'group'].all(key, variables.settings[0][key] == variables.settings[1][key])
    # Most writes are to the status. They are let through before any class is looked up.
    - name: changes
      expression: |-
        oldObject != null && variables.settings[0] == variables.settings[1] &&
          variables.objects[0].metadata.?annotations.orValue({}) == variables.objects[1].metadata.?annotations.orValue({}) ? [] :
        variables.balancers.filter(it, it[0].scope != 'None' && !(variables.staysInPlace && it[0].scheme == it[1].scheme)).map(it,
          {'scope': it[0].scope, 'before': it[?1].?scope.orValue('None'), 'doubt': it[0].doubt, 'advice': it[0].advice})
    - name: names
      expression: "[string(object.metadata.name)]"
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
