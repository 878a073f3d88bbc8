# A kustomize patch that puts shared variables at the start of the ValidatingAdmissionPolicies in
# services.yaml and ingresses.yaml.
#
# `rules` holds the annotations into which the operator compiles the ExposurePolicies and classes.
# core/src/admission/mod.rs describes their format.
- op: add
  path: /spec/variables/0
  value:
    name: rules
    expression: params.metadata.?annotations.orValue({})
- op: add
  path: /spec/variables/1
  value:
    name: platform
    expression: string(variables.rules[?'admission.lbsteward.io/platform'].orValue(''))
# The new object, followed in an update by the old object. Most lists in both policies are parallel
# to this one: index 0 is for the new object, and index 1 for the old one.
- op: add
  path: /spec/variables/2
  value:
    name: objects
    expression: "oldObject != null ? [dyn(object), dyn(oldObject)] : [dyn(object)]"
- op: add
  path: /spec/variables/3
  value:
    name: each
    expression: "oldObject != null ? [0, 1] : [0]"
# The spellings of true that the controllers accept, as in Go's strconv.ParseBool.
- op: add
  path: /spec/variables/4
  value:
    name: goTrue
    expression: "['1', 't', 'T', 'true', 'TRUE', 'True']"
# Matches one item of a comma-separated list, without the spaces around it.
- op: add
  path: /spec/variables/5
  value:
    name: item
    expression: r'[^,\pZ\pC]+'
# Matches ipv6.deny_all_igw_traffic=false, which lets the internet reach an internal load balancer.
# Among Go's spellings of a boolean, only those of false contain 0, f or F.
- op: add
  path: /spec/variables/6
  value:
    name: opensIpv6
    expression: r'ipv6[.]deny_all_igw_traffic[^,=]*=[^,]*[0fF]'
- op: add
  path: /spec/variables/7
  value:
    name: closeIpv6
    expression: "'drop the attribute ipv6.deny_all_igw_traffic=false, as it lets the internet in over IPv6'"
# The entry in `openings` (see verdict.yaml) for a load balancer that specifies no security groups
# and so gets its controller's. Source ranges take effect only on such a load balancer.
- op: add
  path: /spec/variables/8
  value:
    name: controllersGroup
    expression: "'the security group of its controller'"
