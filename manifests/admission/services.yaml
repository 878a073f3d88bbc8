# The same rules as each platform's `certain_scope` in core/src/platform/; a property test compares them.
# kustomize adds the rest of this policy from verdict.yaml.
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
    - name: may-be-load-balancer
      expression: |-
        object.spec.?type.orValue('') == 'LoadBalancer' ||
        object.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].hasValue()
  variables:
    # What the operator compiled; core/src/admission/mod.rs describes the format.
    - name: rules
      expression: params.metadata.?annotations.orValue({})
    - name: platform
      expression: string(variables.rules[?'admission.lbsteward.io/platform'].orValue(''))
    # What bears on the scope: of the Service as it would be, and as it is.
    # The AWS Load Balancer Controller goes by its annotations whatever the Service's type is.
    - name: settings
      expression: |-
        (oldObject != null ? [object, oldObject] : [object]).map(it, {
          'builds': it.spec.?type.orValue('') == 'LoadBalancer' || (variables.platform == 'aws' && (
            it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('') == 'nlb-ip' ||
            (it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('') == 'external' &&
              it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-nlb-target-type'].orValue('') in ['ip', 'instance'])
          )) ? 'one' : 'nothing',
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
    # For each of those: one of the scopes that verdict.yaml lists, or None with no load balancer.
    - name: scopes
      expression: |-
        variables.settings.map(it,
          it.builds == 'nothing' ? 'None' :
          variables.platform in ['vsphere', 'none'] ? 'Unknown' :
          variables.platform == 'aws' ? (
            it['class'] == '<none>' && !(it['type'] in ['external', 'nlb-ip']) ? (
              it.aws in ['<none>', '', 'false'] ? 'External' :
              it.aws in ['0', 'f', 'F', 'FALSE', 'False'] || !(it.scheme in ['<none>', 'internal']) ? 'Uncertain' :
              'Internal') :
            !(it['class'] in ['<none>', 'service.k8s.aws/nlb', 'eks.amazonaws.com/nlb']) ? 'Uncertain' :
            it.scheme == 'internal' ? 'Internal' :
            it.scheme == 'internet-facing' ? 'External' :
            it.scheme != '<none>' || it['class'] == 'eks.amazonaws.com/nlb' ? 'Uncertain' :
            it.aws in ['1', 't', 'T', 'true', 'TRUE', 'True'] ? 'Internal' :
            it.aws in ['0', 'f', 'F', 'false', 'FALSE', 'False'] ? 'External' : 'Uncertain') :
          variables.platform == 'gcp' && it['class'].matches('^networking[.]gke[.]io/l4-regional-(in|ex)ternal(-legacy)?$') ? (
            it['class'].contains('internal') ? 'Internal' : 'External') :
          it['class'] != '<none>' ? 'Uncertain' :
          variables.platform == 'gcp' ? (
            ![it.gke, it.gcp].exists(value, value in ['Internal', 'internal']) ? 'External' :
            [it.gke, it.gcp].all(value, value in ['Internal', 'internal', '<none>']) ? 'Internal' : 'Uncertain') :
          variables.platform == 'azure' ? (it.azure == 'true' ? 'Internal' : 'External') :
          variables.platform == 'openstack' ? (
            it.openstack != 'true' ? 'External' : it.shared == '<none>' ? 'Internal' : 'Uncertain') :
          variables.platform in ['ibm', 'powervs'] ? (it.ibm == 'private' ? 'Internal' : 'External') :
          'Uncertain')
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
    - name: changes
      expression: |-
        variables.scopes[0] == 'None' || (oldObject != null && variables.settings[0] == variables.settings[1]) ? [] : [{
          'scope': variables.scopes[0],
          'before': variables.scopes[?1].orValue('None'),
          'doubt': variables.scopes[0] == 'Unknown' ? 'on this platform only its IP address will tell' : '',
          'advice': variables.platform in variables.advice
            ? 'annotate it ' + variables.advice[variables.platform] + ', with no unknown loadBalancerClass'
            : 'no annotation is known to make one internal on this platform'
        }]
    - name: owner
      expression: object.metadata.?labels[?'lbsteward.io/ingresscontroller'].orValue('')
    - name: gateway
      expression: object.metadata.?labels[?'gateway.networking.k8s.io/gateway-name'].orValue('')
    - name: names
      expression: |-
        [string(object.metadata.name)] +
        (object.metadata.name.startsWith(variables.owner + '-lb') ? [string(variables.owner)] : []) +
        (('-' + object.metadata.name + '-').contains('-' + variables.gateway + '-') ? [string(variables.gateway)] : [])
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
