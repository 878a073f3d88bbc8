# The first variables of both services.yaml and ingresses.yaml, as a patch.
# What the operator compiled; core/src/admission/mod.rs describes the format.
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
# The object as it would be, and as it is. Most lists in both policies have one item for each of these.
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
# The controllers read a boolean as Go does.
- op: add
  path: /spec/variables/4
  value:
    name: goTrue
    expression: "['1', 't', 'T', 'true', 'TRUE', 'True']"
# Matches one item of a list with commas, without the spaces around it.
- op: add
  path: /spec/variables/5
  value:
    name: item
    expression: r'[^,\pZ\pC]+'
# Matches the attribute that lets the internet reach an internal load balancer. Only Go's spellings of false have 0, f or F.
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
# The opening of a load balancer that names no security groups of its own. Only with it do its source ranges have an effect.
- op: add
  path: /spec/variables/8
  value:
    name: controllersGroup
    expression: "'the security group of its controller'"
