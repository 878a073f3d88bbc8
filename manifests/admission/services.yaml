# The admission policy for Services. This file derives the scope (internal or public), ports and
# allowed sources of a Service's load balancer. It mirrors each platform's `certain_scope` and
# `service_access` in core/src/platform/, and a property test compares the two implementations.
#
# kustomize prepends the variables from common.yaml, and appends verdict.yaml, which checks the
# result against the ExposurePolicies.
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
    # The fields and annotations that affect the scope. The AWS Load Balancer Controller acts on its
    # annotations regardless of the Service's type.
    - name: settings
      expression: |-
        variables.objects.map(it, {
          'builds': it.spec.?type.orValue('') == 'LoadBalancer' || (variables.platform == 'aws' && (
            it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('') == 'nlb-ip' ||
            (it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('') == 'external' &&
              it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-nlb-target-type'].orValue('') in ['ip', 'instance'])
          )) ? 'one' : 'nothing',
          'class': string(it.spec.?loadBalancerClass.orValue('<none>')),
          'type': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-type'].orValue('<none>')),
          'scheme': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-scheme'].orValue('<none>')),
          'aws': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-internal'].orValue('<none>')),
          'addressType': string(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-ip-address-type'].orValue('')),
          'ipv6': it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-attributes'].orValue('')
            .matches(variables.opensIpv6) ? 'open' : 'closed',
          'azure': string(it.metadata.?annotations[?'service.beta.kubernetes.io/azure-load-balancer-internal'].orValue('<none>')),
          'gke': string(it.metadata.?annotations[?'networking.gke.io/load-balancer-type'].orValue('<none>')),
          'gcp': string(it.metadata.?annotations[?'cloud.google.com/load-balancer-type'].orValue('<none>')),
          'openstack': string(it.metadata.?annotations[?'service.beta.kubernetes.io/openstack-internal-load-balancer'].orValue('<none>')),
          'shared': string(it.metadata.?annotations[?'loadbalancer.openstack.org/load-balancer-id'].orValue('<none>')),
          'ibm': string(it.metadata.?annotations[?'service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type'].orValue('<none>'))
        })
    # The scope of the new and the old Service, or None if there is no load balancer. verdict.yaml
    # lists the possible values.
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
            it.ipv6 == 'open' && it.addressType.startsWith('dualstack') ? 'External' :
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
    # For each platform, the annotations that make a load balancer internal.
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
    # On AWS, what creates the load balancer: the cloud controller manager (classic or nlb), the AWS
    # Load Balancer Controller (lbc), EKS Auto Mode (auto) or an unknown controller (other). On
    # other platforms, the name of the platform.
    - name: builders
      expression: |-
        variables.settings.map(it,
          variables.platform != 'aws' ? variables.platform :
          it['class'] == '<none>' ? (it['type'] in ['external', 'nlb-ip'] ? 'lbc' : it['type'] == 'nlb' ? 'nlb' : 'classic') :
          {'service.k8s.aws/nlb': 'lbc', 'eks.amazonaws.com/nlb': 'auto'}[?it['class']].orValue('other'))
    # The annotations that control who can connect, each split into its items. Annotations that
    # belong to another platform give an empty list.
    - name: lists
      expression: |-
        variables.each.map(at, [
          'load-balancer-source-ranges',
          'aws-load-balancer-security-groups',
          variables.builders[at] in ['classic', 'nlb'] ? 'aws-load-balancer-extra-security-groups' : 'aws-load-balancer-security-group-prefix-lists',
          'aws-load-balancer-disable-nlb-sg',
          'aws-load-balancer-inbound-sg-rules-on-private-link-traffic',
          'azure-allowed-ip-ranges',
          'azure-allowed-service-tags',
          'azure-deny-all-except-load-balancer-source-ranges',
          'azure-pls-create',
          'azure-pls-visibility',
          'azure-pls-auto-approval'
        ].map(key, !(key.split('-')[0] in ['load', variables.platform]) ? [] :
          string(variables.objects[at].metadata.?annotations[?('service.beta.kubernetes.io/' + key)].orValue('')).findAll(variables.item)
        )).map(it, {
          'ranges': it[0], 'ownGroups': it[1], 'addedGroups': it[2], 'withoutGroup': it[3], 'privateLinkRules': it[4],
          'azureRanges': it[5], 'tags': it[6], 'denyOthers': it[7], 'linkService': it[8], 'linkVisibility': it[9], 'linkApproval': it[10]
        })
    - name: specs
      expression: |-
        variables.objects.map(it, {
          'ranges': dyn(it.spec.?loadBalancerSourceRanges.orValue([]).map(text, text.trim())),
          'ports': dyn(it.spec.?ports.orValue([])),
          'isDualStack': dyn(it.spec.?ipFamilyPolicy.orValue('').endsWith('DualStack')),
          'preservesClients': dyn(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-target-group-attributes']
            .orValue('').find('preserve_client_ip[.]enabled[^,=]*=[^,]*')),
          'targetType': dyn(it.metadata.?annotations[?'service.beta.kubernetes.io/aws-load-balancer-nlb-target-type'].orValue('<none>')),
          'globalAccess': dyn(it.metadata.?annotations[?'networking.gke.io/internal-load-balancer-allow-global-access'].orValue(''))
        })
    - name: ranges
      expression: |-
        variables.each.map(at,
          (size(variables.specs[at].ranges) > 0 ? variables.specs[at].ranges : variables.lists[at].ranges) + variables.lists[at].azureRanges)
    # Whether the targets see the NLB's address in place of the client's. That is the default for IP
    # targets, which are in turn the default on EKS Auto Mode.
    - name: hidesClients
      expression: |-
        variables.each.map(at,
          variables.specs[at].ports.exists(it, it.?protocol.orValue('TCP') == 'TCP') && (
            variables.specs[at].preservesClients != '' ? variables.specs[at].preservesClients.matches('=.*[0fF]') :
            variables.builders[at] in ['lbc', 'auto'] && (variables.settings[at]['type'] == 'nlb-ip' || variables.specs[at].targetType == 'ip' ||
              (variables.builders[at] == 'auto' && variables.specs[at].targetType == '<none>'))))
    # Whether every address can connect, either because the Service sets no restriction or because
    # its controller would not apply the source ranges.
    - name: isOpen
      expression: |-
        variables.each.map(at, size(variables.lists[at].ownGroups) == 0 && (
          size(variables.ranges[at]) == 0
            ? size(variables.lists[at].tags) == 0 && !(variables.builders[at] in ['lbc', 'auto'] && size(variables.lists[at].addedGroups) > 0)
            : (variables.builders[at] == 'auto' && size(variables.specs[at].ranges) == 0) || (variables.hidesClients[at] &&
                (variables.builders[at] == 'nlb' || variables.lists[at].withoutGroup.exists(it, it in variables.goTrue)))))
    # The IP families that are open to every address. Most controllers filter the two families of a
    # dual-stack Service separately.
    - name: openFamilies
      expression: |-
        variables.each.map(at,
          (variables.builders[at] in ['lbc', 'auto'] ? variables.settings[at].addressType.startsWith('dualstack') :
            variables.builders[at] != 'classic' && variables.specs[at].isDualStack)
          ? ['0.0.0.0/0', '::/0'].filter(family, variables.isOpen[at] || (
              !(variables.builders[at] in ['lbc', 'auto', 'azure']) && size(variables.lists[at].ownGroups) == 0 &&
              variables.ranges[at].all(it, it.contains(':') != family.contains(':'))))
          : variables.isOpen[at] ? ['0.0.0.0/0'] : [])
    # The ports and settings that allow clients to connect. The settings mirror `restrictions` and
    # `allowances` in core/src/platform/. A restriction is listed when it is turned off.
    - name: openings
      expression: |-
        variables.each.map(at, [variables.lists[at]].map(it,
          variables.specs[at].ports.map(port, string(port.port) + '/' + port.?protocol.orValue('TCP')) +
          (size(it.ownGroups) == 0 ? [variables.controllersGroup] : []) +
          (it.withoutGroup.exists(value, value in variables.goTrue) ? ['no security group'] : []) +
          (it.privateLinkRules.exists(value, value != 'on') ? ['PrivateLink'] : []) +
          (it.denyOthers.exists(value, value.lowerAscii() == 'true') ? [] : ['the virtual network']) +
          (it.linkService.exists(value, value.lowerAscii() == 'true')
            ? ['Private Link'] + it.linkVisibility.map(value, 'visible to ' + value) + it.linkApproval.map(value, 'approved for ' + value) : []) +
          (variables.platform == 'gcp' && variables.specs[at].globalAccess in variables.goTrue ? ['other regions'] : [])
        )[0])
    - name: isUntouched
      expression: |-
        variables.scopes[0] == 'None' || (oldObject != null && object.spec == oldObject.spec &&
          object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}))
    # The description of the load balancer. verdict.yaml explains its fields.
    - name: balancers
      expression: |-
        [variables.each.map(at, {
          'scope': dyn(variables.scopes[at]),
          'basis': dyn(variables.settings[at]),
          'doubt': dyn(variables.scopes[at] == 'Unknown' ? 'on this platform only its IP address will tell' : ''),
          'advice': dyn(
            variables.settings[at].ipv6 == 'open' && variables.builders[at] in ['lbc', 'auto'] ? variables.closeIpv6 :
            variables.platform in variables.advice ? 'annotate it ' + variables.advice[variables.platform] + ', with no unknown loadBalancerClass' :
            'no annotation is known to make a load balancer internal on this platform'),
          'ports': dyn(variables.builders[at] == 'other' ? [] : variables.specs[at].ports.map(it, string(it.port))),
          'ranges': dyn(variables.ranges[at] + variables.openFamilies[at]),
          'groups': dyn(variables.lists[at].ownGroups + variables.lists[at].addedGroups + variables.lists[at].tags),
          'openings': dyn(variables.openings[at]),
          'unseen': dyn(variables.builders[at] == 'other' ? 'lbsteward does not know the controller of its loadBalancerClass' : '')
        })]
    - name: owner
      expression: string(object.metadata.?labels[?'lbsteward.io/ingresscontroller'].orValue(''))
    - name: gateway
      expression: string(object.metadata.?labels[?'gateway.networking.k8s.io/gateway-name'].orValue(''))
    - name: names
      expression: |-
        [['Service', string(object.metadata.name)]] +
        (object.metadata.name.startsWith(variables.owner + '-lb') ? [['IngressController', variables.owner]] : []) +
        (variables.gateway != '' && ('-' + object.metadata.name + '-').contains('-' + variables.gateway + '-') ? [['Gateway', variables.gateway]] : [])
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
    # Deny would also reject objects that have no load balancer, because the API server looks up
    # parameters before it evaluates matchConditions.
    parameterNotFoundAction: Allow
