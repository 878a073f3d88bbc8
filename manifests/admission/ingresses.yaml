# The admission policy for Ingresses, Gateways and every other kind except Service. This file
# derives the scope (internal or public), ports and allowed sources of the object's load balancer. A
# test compares the results with those of `lbsteward check`.
#
# The file has no list of controllers. The operator compiles that list (core/src/frontend/table.rs)
# into the policy's parameter object, and the CEL here has one branch for each `ScopeRule`.
#
# The API server sees one object at a time, so every Ingress of an ALB group must specify its own
# scheme and source ranges.
#
# kustomize prepends the variables from common.yaml, and appends verdict.yaml, which checks the
# result against the ExposurePolicies.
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
        # A status update can also change annotations on an Ingress, but not on a custom resource.
        resources: [ingresses, ingresses/status]
      - apiGroups: [gateway.networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [gateways]
      # A LoadBalancerConfiguration holds a Gateway's scheme and source ranges.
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
    # The compiled class lines, each split into words. A line specifies what one class creates;
    # core/src/admission/mod.rs describes the format. Kinds that are always public have no class, so
    # they get one fixed line. Until the operator has compiled the classes, an ALB is recognised
    # only by the word "alb" in its class name.
    - name: lines
      expression: |-
        (variables.kind == 'Ingress' ? string(variables.rules[?'admission.lbsteward.io/classes.Ingress'].orValue('word alb Alb - -')) :
          variables.kind in ['Gateway', 'LoadBalancerConfiguration'] ? string(variables.rules[?'admission.lbsteward.io/classes.Gateway'].orValue('')) :
          'name <none> External - -'
        ).split('\n').map(line, line.split(' ')).filter(words, size(words) >= 5)
    # The object's fields and annotations that affect its class, scope and listeners.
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
    # The source settings of an Ingress or a LoadBalancerConfiguration, converted to the KEY=VALUE
    # words that the operator uses for a class's parameters.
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
    # The KEY=VALUE words that the operator compiled for a LoadBalancerConfiguration: either the
    # object itself, or the configuration that a Gateway refers to. Empty for a new configuration.
    - name: listedWords
      expression: |-
        variables.settings.map(it, variables.kind == 'Gateway' ? it.parametersName : string(object.metadata.name)).map(name,
          string(variables.rules[?'admission.lbsteward.io/classes.sources'].orValue('')).split('\n').filter(line,
            [name, '*'].exists(it, line.startsWith(request.namespace + '/' + it + ' '))
          ).map(line, line.split(' '))[?0].orValue([]))
    # Two lists of class lines: those that match the class in the spec, and those that match the
    # class in the annotation kubernetes.io/ingress.class.
    - name: named
      expression: |-
        variables.settings.map(it, [it['class'], it.annotatedClass].map(name, variables.lines.filter(words,
          words[0] == 'name' ? words[1] == name : words[0] == 'word' && ('-' + name + '-').contains('-' + words[1] + '-'))))
    # The class line that applies to the object. The class annotation overrides the spec, except for
    # EKS Auto Mode. If no line matches the class name, the object's parameters and annotations are
    # matched instead. For an Ingress with no class, annotations of a controller that creates no
    # load balancer are ignored, because another controller may still create one.
    #
    # A LoadBalancerConfiguration gets the class of the Gateways that refer to it.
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
    # The class line as a map. An edit may add the first annotation that identifies the controller.
    # If the class itself is unchanged, the old object is assumed to have had that controller too.
    - name: classes
      expression: |-
        variables.classLines.map(words, words[2] == 'Unknown' && variables.keepsClass ? variables.classLines[0] : words).map(words, {
          'rule': variables.kind == 'LoadBalancerConfiguration' ? 'Configuration' : words[2],
          'parameters': words[3], 'scheme': words[4], 'line': words.join(' ')
        })
    # The AWS Load Balancer Controller ignores IngressClassParams for an Ingress whose class is set
    # by the annotation.
    - name: lacksParameters
      expression: variables.each.map(at, variables.classes[at].rule == 'Alb' && variables.settings[at].annotatedClass != '<none>')
    - name: parameters
      expression: "variables.each.map(at, variables.lacksParameters[at] ? '-' : variables.classes[at].parameters)"
    - name: isOnAws
      expression: variables.classes.map(it, it.rule in ['Alb', 'AutoMode', 'AwsGateway', 'Configuration'])
    # The KEY=VALUE words of the class and of the object, highest precedence first. The sources of a
    # Gateway's new LoadBalancerConfiguration are unknown, so they are represented as a group.
    - name: words
      expression: |-
        variables.each.map(at, !variables.isOnAws[at] ? [] : [{
          'class': variables.lacksParameters[at] ? [] : variables.classes[at].line.split(' '),
          'own': variables.kind != 'Gateway' ? variables.ownWords[at] :
            variables.settings[at].parametersName == '' ? [] :
            size(variables.listedWords[at]) > 0 ? variables.listedWords[at] :
            ['ranges=', 'groups=LoadBalancerConfiguration/' + variables.settings[at].parametersName]
        }].map(it, 'merging=prefer-gateway' in it['class'] ? it.own + it['class'] : it['class'] + it.own)[0])
    # The effective source settings on AWS. For each key, the first word with that key is split into
    # its items.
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
    # The AWS scheme that the object itself specifies, or "-" if it specifies none. A
    # LoadBalancerConfiguration that is missing from `configurations` counts as internal. Either it
    # is internal, or it is new and is checked in its own admission request.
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
    # The effective scheme, after the class's parameters are applied. A public
    # LoadBalancerConfiguration counts as public even if the class overrides its scheme, because a
    # Gateway of another class may use it later.
    - name: schemes
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Configuration' && variables.asked[at] == 'internet-facing' ? 'internet-facing' :
          variables.parameters[at] == 'sets' || (variables.parameters[at] == 'defaults' && variables.asked[at] == '-')
            ? variables.classes[at].scheme : variables.asked[at])
    - name: scopeOf
      expression: "{'internal': 'Internal', 'internet-facing': 'External'}"
    # The scope; verdict.yaml lists the possible values. A LoadBalancerConfiguration whose class is
    # unknown has the scope Unknown, unless it sets a scheme or the edit removes one.
    - name: scopes
      expression: |-
        variables.each.map(at,
          variables.classes[at].rule == 'Nothing' ? 'None' :
          variables.classes[at].rule == 'Unknown' ? 'Unknown' :
          variables.isOpenOverIpv6[at] && variables.schemes[at] == 'internal' ? 'External' :
          variables.classes[at].rule == 'Configuration' && variables.classLines[at][0] == '' && !variables.isOpenOverIpv6[at] &&
            variables.schemes[at] == '-' && variables.schemes[?1].orValue('-') == '-' ? 'Unknown' :
          variables.scopeOf[?variables.schemes[at]].orValue('Uncertain'))
    # Whether there are no listeners to check. That includes a new LoadBalancerConfiguration that
    # specifies no sources, because the configuration of a GatewayClass may specify them.
    - name: hasNoListeners
      expression: |-
        variables.each.map(at,
          variables.scopes[at] == 'None' || variables.classes[at].rule == 'Unknown' || variables.kind == 'GlobalAccelerator' ||
          (variables.kind == 'LoadBalancerConfiguration' && oldObject == null && variables.aws[at].withoutGroup != ['true'] &&
            ['ranges', 'prefixLists', 'groups'].all(key, size(variables.aws[at][key]) == 0)))
    # The listeners, each as PORT or PORT/PROTOCOL. CEL cannot parse the JSON in the listen-ports
    # annotation, so every number after a colon is taken as a port.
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
    # The allowed source ranges. The default allows every address. A prefix list alone replaces that
    # default on an Ingress, but not on a Gateway.
    - name: ranges
      expression: |-
        variables.each.map(at, [variables.aws[at]].map(it, variables.hasNoListeners[at] ? [] :
          it.ranges.filter(text, variables.mayHaveIpv6[at] || !text.contains(':')) + (
            it.withoutGroup == ['true'] || size(it.ranges + it.groups + (variables.kind == 'Ingress' ? it.prefixLists : [])) == 0
              ? (variables.hasIpv6[at] ? ['0.0.0.0/0', '::/0'] : ['0.0.0.0/0']) : []))[0])
    # The optional NLB in front of an ALB. It has the ALB's ports and security groups, unless
    # annotations specify others.
    - name: nlbs
      expression: |-
        variables.each.map(at, [variables.settings[at]].map(it,
          !(variables.classes[at].rule in ['Alb', 'AutoMode'] && it.nlb in variables.goTrue) ? {} : {
            'ports': it.nlbPorts.find(variables.item) == '' ? variables.listeners[at] :
              it.nlbPorts.split(',').map(pair, pair.split('=')[0].trim()).filter(port, port != ''),
            'groups': it.nlbGroups.findAll(variables.item),
            'scheme': [variables.mayHaveIpv6[at] && it.nlbAttributes.matches(variables.opensIpv6) ? 'internet-facing' : it.nlbScheme]
          })[0])
    # Most requests only update the status. They are admitted before any class is looked up.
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
    # The descriptions of the object's main load balancer and of the NLB in front of it.
    # verdict.yaml explains the fields.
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
              'use an Ingress or a Gateway of a class that builds an internal load balancer'),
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
    # Deny would also reject objects that have no load balancer, because the API server looks up
    # parameters before it evaluates matchConditions.
    parameterNotFoundAction: Allow
