# The same rules as each platform's `certain_scope` in core/src/platform/; a property test compares them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A write to the status can change annotations too.
        resources: [services, services/status]
  matchConditions:
    - name: is-load-balancer
      expression: object.spec.?type.orValue('') == 'LoadBalancer'
  variables:
    # What the operator compiled; core/src/admission.rs describes the format.
    - name: rules
      expression: params.metadata.?annotations.orValue({})
    - name: platform
      expression: string(variables.rules[?'admission.lbsteward.io/platform'].orValue(''))
    # What bears on the scope: of the Service as it would be, and as it is if it has a load balancer.
    - name: settings
      expression: |-
        (oldObject != null && oldObject.spec.type == 'LoadBalancer' ? [object, oldObject] : [object]).map(it, {
          'class': string(it.spec.?loadBalancerClass.orValue('<none>')),
          'type': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('<none>')),
          'scheme': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-scheme'].orValue('<none>')),
          'aws': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-internal'].orValue('<none>')),
          'azure': string(it.metadata.?annotations[?'service.beta.kubernetes.io/azure-load-balancer-internal'].orValue('<none>')),
          'gke': string(it.metadata.?annotations[?'networking.gke.io/load-balancer-type'].orValue('<none>')),
          'gcp': string(it.metadata.?annotations[?'cloud.google.com/load-balancer-type'].orValue('<none>')),
          'openstack': string(it.metadata.?annotations[?'service.beta.kubernetes.io/openstack-internal-load-balancer'].orValue('<none>')),
          'shared': string(it.metadata.?annotations[?'loadbalancer.openstack.org/load-balancer-id'].orValue('<none>')),
          'ibm': string(it.metadata.?annotations[?'service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type'].orValue('<none>'))
        })
    # For each of those: Internal, External, or empty where that is not certain.
    - name: scopes
      expression: |-
        variables.settings.map(it,
          variables.platform == 'aws' ? (
            it['class'] == '<none>' && !(it['type'] in ['external', 'nlb-ip']) ? (
              it.aws in ['<none>', '', 'false'] ? 'External' :
              it.aws in ['0', 'f', 'F', 'FALSE', 'False'] || !(it.scheme in ['<none>', 'internal']) ? '' :
              'Internal') :
            !(it['class'] in ['<none>', 'service.k8s.aws/nlb', 'eks.amazonaws.com/nlb']) ? '' :
            it.scheme == 'internal' ? 'Internal' :
            it.scheme == 'internet-facing' ? 'External' :
            it.scheme != '<none>' || it['class'] == 'eks.amazonaws.com/nlb' ? '' :
            it.aws in ['1', 't', 'T', 'true', 'TRUE', 'True'] ? 'Internal' :
            it.aws in ['0', 'f', 'F', 'false', 'FALSE', 'False'] ? 'External' : '') :
          variables.platform == 'gcp' && it['class'].matches('^networking[.]gke[.]io/l4-regional-(in|ex)ternal(-legacy)?$') ? (
            it['class'].contains('internal') ? 'Internal' : 'External') :
          it['class'] != '<none>' ? '' :
          variables.platform == 'gcp' ? (
            ![it.gke, it.gcp].exists(value, value in ['Internal', 'internal']) ? 'External' :
            [it.gke, it.gcp].all(value, value in ['Internal', 'internal', '<none>']) ? 'Internal' : '') :
          variables.platform == 'azure' ? (it.azure == 'true' ? 'Internal' : 'External') :
          variables.platform == 'openstack' ? (
            it.openstack != 'true' ? 'External' : it.shared == '<none>' ? 'Internal' : '') :
          variables.platform in ['ibm', 'powervs'] ? (it.ibm == 'private' ? 'Internal' : 'External') :
          '')
    # A load balancer that is there already is never withdrawn.
    - name: isUnchanged
      expression: size(variables.settings) == 2 && variables.settings[0] == variables.settings[1]
    - name: owner
      expression: object.metadata.?labels[?'lbsteward.io/ingresscontroller'].orValue('')
    - name: gateway
      expression: object.metadata.?labels[?'gateway.networking.k8s.io/gateway-name'].orValue('')
    - name: names
      expression: |-
        [string(object.metadata.name)] +
        (object.metadata.name.startsWith(variables.owner + '-lb') ? [string(variables.owner)] : []) +
        (('-' + object.metadata.name + '-').contains('-' + variables.gateway + '-') ? [string(variables.gateway)] : [])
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
    # A fourth word is the hashed part in the names of the Services of the IngressController that it names.
    - name: refusing
      expression: |-
        variables.violated.filter(policy,
          !policy.exceptions.split('\n').filter(line, line.startsWith(request.namespace + ' ')).map(line, line.split(' ')).exists(words,
            (words[1] == '*' || words[1] in variables.names || (size(words) > 3 && object.metadata.name.contains(words[3]))) &&
            (words[2] == 'never' || request.operation != 'CREATE' ||
              timestamp(object.metadata.creationTimestamp) < timestamp(words[2]))))
    - name: advice
      expression: |-
        {
          'aws': 'service.beta.kubernetes.io/aws-load-balancer-internal: "true" and service.beta.kubernetes.io/aws-load-balancer-scheme: "internal"',
          'azure': 'service.beta.kubernetes.io/azure-load-balancer-internal: "true"',
          'gcp': 'networking.gke.io/load-balancer-type: "Internal"',
          'openstack': 'service.beta.kubernetes.io/openstack-internal-load-balancer: "true"',
          'ibm': 'service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type: "private"',
          'powervs': 'service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type: "private"'
        }
  validations:
    - expression: variables.isUnchanged || variables.platform != ''
      reason: Forbidden
      message: >-
        ScopeNotAllowed: no load balancer is admitted until lbsteward has written its rules to
        the ClusterRole lbsteward-admission-rules; start or upgrade lbsteward, and read its log
    - expression: variables.isUnchanged || size(variables.refusing) == 0
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: |-
        'ScopeNotAllowed: ExposurePolicy ' + variables.refusing[0].name + ' does not allow ' + (
          variables.scopes[0] == 'Internal' ? 'an internal load balancer here; make it public' :
          (variables.scopes[0] == 'External' ? 'a public load balancer here; ' : 'a load balancer that may be public here; ') +
          (variables.platform in variables.advice
            ? 'annotate it ' + variables.advice[variables.platform] + ', with no unknown loadBalancerClass'
            : 'no annotation is known to make one internal on this platform')
        ) + ', or ask for an exception'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbsteward-exposure
spec:
  policyName: lbsteward-exposure
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {admission.lbsteward.io/rules: "true"}
    # Deny would also refuse objects that have no load balancer, as parameters are looked up before matchConditions.
    parameterNotFoundAction: Allow
