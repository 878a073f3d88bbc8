# Judges everything but Services. The operator compiles the table in core/src/frontend/table.rs into the rules, so this
# file has only one branch for each `ScopeRule`. A test compares it with `check`. The API server sees one object at a
# time, so each Ingress of a group has to name its scheme and its source ranges.
# kustomize adds the start of this policy from common.yaml, and the rest from verdict.yaml.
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
      # It holds a Gateway's scheme and source ranges.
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
    - name: kind
      expression: string(request.kind.kind)
    # The lines that tell what a class builds. The kinds that are always public have no class, so they have one fixed line.
    # Until the operator has listed the classes, an ALB is known by the name of its class alone.
    - name: lines
      expression: |-
        (variables.kind == 'Ingress' ? string(variables.rules[?'admission.lbsteward.io/classes.Ingress'].orValue('word alb Alb - -')) :
          variables.kind in ['Gateway', 'LoadBalancerConfiguration'] ? string(variables.rules[?'admission.lbsteward.io/classes.Gateway'].orValue('')) :
          'name <none> External - -'
        ).split('\n').map(line, line.split(' ')).filter(words, size(words) >= 5)
    # Everything in the object that bears on who can connect.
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
          'specScheme': string(it.?spec.?scheme.orValue('-')),
          'listenPorts': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/listen-ports'].orValue('-')),
          'nlbPorts': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/frontend-nlb-listener-port-mapping'].orValue('')),
          'nlbGroups': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/frontend-nlb-security-groups'].orValue('')),
          'nlbAttributes': string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/frontend-nlb-attributes'].orValue('')),
          'allowHttp': string(it.metadata.?annotations[?'kubernetes.io/ingress.allow-http'].orValue('')),
          'frontendPort': string(it.metadata.?annotations[?'appgw.ingress.kubernetes.io/override-frontend-port'].orValue('')),
          'listeners': variables.kind != 'Gateway' ? '' : it.?spec.?listeners.orValue([]).map(listener,
            string(listener.port) + (listener.?protocol.orValue('') == 'UDP' ? '/UDP' : '/TCP')).join(','),
          'listenerSets': string(it.?spec.?allowedListeners.?namespaces.?from.orValue('None'))
        })
    # What an Ingress or a LoadBalancerConfiguration says about its sources, in the words that the operator compiles for a class.
    - name: ownWords
      expression: |-
        variables.objects.map(it, variables.kind == 'LoadBalancerConfiguration' ? [
          it.?spec.?sourceRanges.optMap(list, 'ranges=' + list.join(',')).orValue(''),
          it.?spec.?securityGroupPrefixes.optMap(list, 'prefixLists=' + list.join(',')).orValue(''),
          it.?spec.?securityGroups.optMap(list, 'groups=' + list.join(',')).orValue(''),
          it.?spec.?ipAddressType.optMap(text, 'addressType=' + string(text)).orValue(''),
          it.?spec.?disableSecurityGroup.optMap(value, 'withoutGroup=' + string(value)).orValue(''),
          it.?spec.?loadBalancerAttributes.orValue([]).filter(pair, pair.key == 'ipv6.deny_all_igw_traffic')
            .map(pair, pair.value.matches('[0fF]') ? 'ipv6=open' : 'ipv6=closed')[?0].orValue('')
        ] : [
          'ranges=' + string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/inbound-cidrs'].orValue('')),
          'prefixLists=' + string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/security-group-prefix-lists'].orValue('')),
          'groups=' + string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/security-groups'].orValue('')),
          'addressType=' + string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/ip-address-type'].orValue('')),
          'group=' + string(it.metadata.?annotations[?'alb.ingress.kubernetes.io/group.name'].orValue('')),
          it.metadata.?annotations[?'alb.ingress.kubernetes.io/load-balancer-attributes'].orValue('').matches(variables.opensIpv6) ? 'ipv6=open' : '',
          it.metadata.?annotations[?'alb.ingress.kubernetes.io/certificate-arn'].orValue('').matches('[^,[:space:]]') ||
            it.metadata.?annotations[?'alb.ingress.kubernetes.io/create-acm-cert'].orValue('') in variables.goTrue ? 'certificate=true' : ''
        ])
    # The compiled words of the LoadBalancerConfiguration that the object is or names. They are empty if it is new.
    - name: listedWords
      expression: |-
        variables.settings.map(it, variables.kind == 'Gateway' ? it.parametersName : string(object.metadata.name)).map(name,
          string(variables.rules[?'admission.lbsteward.io/classes.sources'].orValue('')).split('\n').filter(line,
            [name, '*'].exists(it, line.startsWith(request.namespace + '/' + it + ' '))
          ).map(line, line.split(' '))[?0].orValue([]))
    # The lines that fit the class in the field, and those that fit the class in the annotation.
    - name: named
      expression: |-
        variables.settings.map(it, [it['class'], it.annotatedClass].map(name, variables.lines.filter(words,
          words[0] == 'name' ? words[1] == name : words[0] == 'word' && ('-' + name + '-').contains('-' + words[1] + '-'))))
    # The line that counts. The annotation beats the field, except for Auto Mode. If no line fits the name, the object's
    # parameters and annotations decide, but a controller that builds nothing cannot vouch for an Ingress with no class.
    # A LoadBalancerConfiguration has the class of the Gateways that name it.
    - name: classLines
      expression: |-
        variables.each.map(at,
          variables.kind == 'LoadBalancerConfiguration'
            ? variables.lines.filter(words, words[0] == 'name' && ('class=' + words[1]) in variables.listedWords[at])[?0].orValue(['', '', '', '-', '-']) :
          variables.named[at][
            variables.settings[at].annotatedClass == '<none>' || variables.named[at][0][?0][?2].orValue('') == 'AutoMode' ? 0 : 1
          ][?0].or(variables.lines.filter(words,
            words[0] == 'parameters' ? words[1] == variables.settings[at].parametersKind :
            words[0] == 'annotation' &&
              (words[2] != 'Nothing' || variables.settings[at]['class'] != '<none>' || variables.settings[at].annotatedClass != '<none>') &&
              variables.objects[at].metadata.?annotations.orValue({}).exists(key, key.startsWith(words[1]))
          )[?0]).orValue(['', '', 'Unknown', '-', '-'])
        )
    - name: keepsClass
      expression: oldObject != null && ['class', 'annotatedClass'].all(key, variables.settings[0][key] == variables.settings[1][key])
    # An edit may be the first sign of what a class builds. It has built the same before.
    - name: classes
      expression: |-
        variables.classLines.map(words, words[2] == 'Unknown' && variables.keepsClass ? variables.classLines[0] : words).map(words, {
          'rule': variables.kind == 'LoadBalancerConfiguration' ? 'Configuration' : words[2],
          'parameters': words[3], 'scheme': words[4], 'line': words.join(' ')
        })
    # An Ingress that the AWS Load Balancer Controller takes by the annotation has no class parameters.
    - name: lacksParameters
      expression: variables.each.map(at, variables.classes[at].rule == 'Alb' && variables.settings[at].annotatedClass != '<none>')
    - name: parameters
      expression: "variables.each.map(at, variables.lacksParameters[at] ? '-' : variables.classes[at].parameters)"
    - name: isOnAws
      expression: variables.classes.map(it, it.rule in ['Alb', 'AutoMode', 'AwsGateway', 'Configuration'])
    # The words of the class and of the object, the stronger first. The sources of a configuration that is new are not known.
    - name: words
      expression: |-
        variables.each.map(at, !variables.isOnAws[at] ? [] : [{
          'class': variables.lacksParameters[at] ? [] : variables.classes[at].line.split(' '),
          'own': variables.kind != 'Gateway' ? variables.ownWords[at] :
            variables.settings[at].parametersName == '' ? [] :
            size(variables.listedWords[at]) > 0 ? variables.listedWords[at] :
            ['ranges=', 'groups=LoadBalancerConfiguration/' + variables.settings[at].parametersName]
        }].map(it, 'merging=prefer-gateway' in it['class'] ? it.own + it['class'] : it['class'] + it.own)[0])
    # The items of the first word with each key.
    - name: aws
      expression: |-
        variables.words.map(words,
          ['ranges=', 'prefixLists=', 'groups=', 'addressType=', 'ipv6=', 'withoutGroup=', 'certificate=', 'group='].map(key,
            words.filter(it, it.startsWith(key))[?0].orValue(key).substring(size(key)).findAll(variables.item))
        ).map(it, {
          'ranges': it[0], 'prefixLists': it[1], 'groups': it[2], 'addressType': it[3],
          'ipv6': it[4], 'withoutGroup': it[5], 'certificate': it[6], 'group': it[7]
        })
    - name: hasIpv6
      expression: variables.aws.map(it, it.addressType.exists(text, text.startsWith('dualstack')))
    # Another Ingress of the group, or another configuration of the Gateway, may turn IPv6 on.
    - name: mayHaveIpv6
      expression: |-
        variables.each.map(at, variables.hasIpv6[at] || (size(variables.aws[at].addressType) == 0 &&
          (size(variables.aws[at].group) > 0 || variables.kind == 'LoadBalancerConfiguration')))
    - name: isOpenOverIpv6
      expression: variables.each.map(at, variables.mayHaveIpv6[at] && 'open' in variables.aws[at].ipv6)
    - name: configurations
      expression: string(variables.rules[?'admission.lbsteward.io/classes.configurations'].orValue('')).split('\n')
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
    # A class does not excuse a public LoadBalancerConfiguration, because a Gateway of another class may name it next.
    - name: schemes
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Configuration' && variables.asked[at] == 'internet-facing' ? 'internet-facing' :
          variables.parameters[at] == 'sets' || (variables.parameters[at] == 'defaults' && variables.asked[at] == '-')
            ? variables.classes[at].scheme : variables.asked[at])
    - name: scopeOf
      expression: "{'internal': 'Internal', 'internet-facing': 'External'}"
    # A LoadBalancerConfiguration whose class is not known has no say in the scope, unless it sets a scheme or drops one.
    - name: scopes
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Nothing' ? 'None' :
          variables.classes[at].rule == 'Unknown' ? 'Unknown' :
          variables.isOpenOverIpv6[at] && variables.schemes[at] == 'internal' ? 'External' :
          variables.classes[at].rule == 'Configuration' && variables.classLines[at][0] == '' && !variables.isOpenOverIpv6[at] &&
            variables.schemes[at] == '-' && variables.schemes[?1].orValue('-') == '-' ? 'Unknown' :
          variables.scopeOf[?variables.schemes[at]].orValue('Uncertain'))
    # A new LoadBalancerConfiguration that names no sources has no say in them, as the one of a class may name them.
    - name: hasNoListeners
      expression: |-
        variables.each.map(at,
          variables.scopes[at] == 'None' || variables.classes[at].rule == 'Unknown' || variables.kind == 'GlobalAccelerator' ||
          (variables.kind == 'LoadBalancerConfiguration' && oldObject == null && variables.aws[at].withoutGroup != ['true'] &&
            ['ranges', 'prefixLists', 'groups'].all(key, size(variables.aws[at][key]) == 0)))
    # Each is a port, with or without its protocol. The ports in the JSON of listen-ports are the numbers after a colon.
    - name: listeners
      expression: |-
        variables.each.map(at, [variables.settings[at]].map(it,
          variables.hasNoListeners[at] ? [] :
          variables.kind == 'LoadBalancerConfiguration' ? ['any'] :
          variables.kind == 'Gateway' ? it.listeners.findAll(variables.item) :
          !variables.isOnAws[at] ? (variables.classes[at].rule == 'ApplicationGateway' && it.frontendPort.matches('^[0-9]+$') ? [it.frontendPort] :
            it.allowHttp == 'false' ? ['443'] : ['80', '443']) :
          it.listenPorts != '-' ? it.listenPorts.findAll(r':\s*[0-9]+').map(text, text.find('[0-9]+')) :
          size(variables.aws[at].certificate) > 0 ? ['443'] : ['80'])[0])
    # A prefix list alone replaces the default of everyone on an Ingress, but not on a Gateway.
    - name: ranges
      expression: |-
        variables.each.map(at, [variables.aws[at]].map(it, variables.hasNoListeners[at] ? [] :
          it.ranges.filter(text, variables.mayHaveIpv6[at] || !text.contains(':')) + (
            it.withoutGroup == ['true'] || size(it.ranges + it.groups + (variables.kind == 'Ingress' ? it.prefixLists : [])) == 0
              ? (variables.hasIpv6[at] ? ['0.0.0.0/0', '::/0'] : ['0.0.0.0/0']) : []))[0])
    # The frontend NLB of an ALB. It has the ALB's ports and security groups unless it is given others.
    - name: nlbs
      expression: |-
        variables.each.map(at, [variables.settings[at]].map(it,
          !(variables.classes[at].rule in ['Alb', 'AutoMode'] && it.nlb in variables.goTrue) ? {} : {
            'ports': it.nlbPorts.find(variables.item) == '' ? variables.listeners[at] :
              it.nlbPorts.split(',').map(pair, pair.split('=')[0].trim()).filter(port, port != ''),
            'groups': it.nlbGroups.findAll(variables.item),
            'scheme': [variables.mayHaveIpv6[at] && it.nlbAttributes.matches(variables.opensIpv6) ? 'internet-facing' : it.nlbScheme]
          })[0])
    # Most writes are to the status. They are let through before any class is looked up.
    - name: isUntouched
      expression: |-
        (oldObject != null && variables.settings[0] == variables.settings[1] && variables.ownWords[0] == variables.ownWords[1]) ||
        variables.classes[0].rule == 'Nothing'
    - name: places
      expression: variables.settings.map(it, [it['class'], it.annotatedClass, it.group])
    - name: doubts
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Unknown'
            ? 'lbsteward does not know what its class builds; name a known class, or pass --passive-class to lbsteward if it builds none' :
          variables.parameters[at] == 'missing' ? 'its class names parameters that are missing, and they may set another scheme or other sources' : '')
    # The load balancer of the object's class, and the frontend NLB. verdict.yaml describes these fields.
    - name: balancers
      expression: |-
        [
          variables.each.map(at, {
            'scope': dyn(variables.scopes[at]),
            'basis': dyn(variables.places[at] + [variables.schemes[at], variables.scopes[at]]),
            'doubt': dyn(variables.scopes[at] == 'Unknown' && variables.isOnAws[at] && oldObject != null
              ? 'it sets no scheme, and the class of its Gateways is not known' : variables.doubts[at]),
            'advice': dyn(
              variables.isOpenOverIpv6[at] ? variables.closeIpv6 :
              variables.parameters[at] == 'sets' && variables.classes[at].scheme != 'internal' ? 'use another class, as this one sets the scheme' :
              variables.classes[at].rule in ['Alb', 'AutoMode'] ? 'annotate it alb.ingress.kubernetes.io/scheme: "internal"' :
              variables.classes[at].rule == 'ApplicationGateway' ? 'annotate it appgw.ingress.kubernetes.io/use-private-ip: "true"' :
              variables.classes[at].rule == 'AwsGateway' ? 'name a LoadBalancerConfiguration with spec.scheme: internal in infrastructure.parametersRef' :
              variables.classes[at].rule == 'Configuration' ? 'set spec.scheme: internal' :
              'use an Ingress or a Gateway of a class that builds an internal one'),
            'ports': dyn(variables.listeners[at].map(it, it.split('/')[0])),
            'ranges': dyn(variables.ranges[at]),
            'groups': dyn(variables.aws[at].groups + variables.aws[at].prefixLists),
            'openings': dyn(variables.listeners[at] +
              (size(variables.aws[at].groups) == 0 ? [variables.controllersGroup] : []) +
              {'Same': ['own ListenerSets'], 'Selector': ['own ListenerSets', 'chosen ListenerSets'],
                'All': ['own ListenerSets', 'chosen ListenerSets', 'all ListenerSets']}[?variables.settings[at].listenerSets].orValue([])),
            'unseen': dyn(
              variables.kind == 'GlobalAccelerator' ? 'lbsteward does not read the listeners of a GlobalAccelerator' :
              variables.settings[at].listenerSets != 'None' ? 'ListenerSets may add listeners' : variables.doubts[at])
          }),
          variables.each.map(at, [variables.nlbs[at]].map(it, size(it) == 0 ? {'scope': dyn('None')} : {
            'scope': dyn(variables.scopeOf[?it.scheme[0]].orValue('Uncertain')),
            'basis': dyn(variables.places[at] + it.scheme),
            'doubt': dyn(''),
            'advice': dyn(it.scheme[0] != variables.settings[at].nlbScheme ? variables.closeIpv6 :
              'make its frontend NLB internal with alb.ingress.kubernetes.io/frontend-nlb-scheme: "internal"'),
            'ports': dyn(it.ports),
            'ranges': dyn(size(it.groups) > 0 ? [] : variables.ranges[at]),
            'groups': dyn(size(it.groups) > 0 ? it.groups : variables.aws[at].groups + variables.aws[at].prefixLists),
            'openings': dyn(it.ports + (size(it.groups + variables.aws[at].groups) == 0 ? [variables.controllersGroup] : [])),
            'unseen': dyn(variables.doubts[at])
          })[0])
        ]
    - name: names
      expression: "[[variables.kind == 'LoadBalancerConfiguration' ? 'Gateway' : variables.kind, string(object.metadata.name)]]"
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
