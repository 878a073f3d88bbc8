# The same rules as each platform's `certain_scope` in core/src/platform/; a property test compares them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: lbsteward.io/v1, kind: ExposurePolicy}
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
    - name: blocks
      expression: params.spec.?onViolation.orValue('') == 'Block'
  variables:
    - name: platform
      expression: params.?status.?platform.orValue('')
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
    # A load balancer that is there already is never withdrawn, and a public one can get no wider.
    - name: isNoWider
      expression: |-
        size(variables.settings) == 2 && (
          variables.settings[0] == variables.settings[1] ||
          (variables.scopes[1] != '' && !(variables.scopes[1] in params.spec.allowedScopes)))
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
    - expression: variables.isAllowed || variables.isNoWider || !variables.isCovered || variables.isExcepted
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: |-
        'ScopeNotAllowed: ExposurePolicy ' + params.metadata.name + ' does not allow ' + (
          variables.platform == '' ? 'a load balancer until lbsteward has put the platform in its status; start lbsteward' :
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
    selector: {}
    parameterNotFoundAction: Allow
