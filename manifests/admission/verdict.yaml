# A kustomize patch that completes the admission policies in services.yaml and ingresses.yaml. It
# checks the load balancers that they describe against the ExposurePolicies with onViolation: Block,
# and rejects the request if needed. Both files provide these three variables:
#
# names        The [kind, name] pairs by which a policy's exception may refer to the object.
# isUntouched  True if the request clearly changes no load balancer. The checks are then skipped.
# balancers    One list for each load balancer that the object can have. Index 0 describes the load
#              balancer after the request and, in an update, index 1 describes it before. The
#              fields of a description are:
#              scope     Internal, External, Uncertain (treated as public), Unknown (may be either),
#                        or None (there is no load balancer).
#              basis     The settings that determine the scope.
#              doubt     The reason why the scope is unknown, or empty.
#              advice    How the user can make the load balancer internal.
#              ports     The ports to check. For a LoadBalancerConfiguration, "any" represents the
#                        ports of its Gateways.
#              ranges    The allowed source ranges, as CIDRs.
#              groups    The names of other allowed sources whose addresses are unknown, such as
#                        security groups.
#              openings  One text for each listener, and for each setting that allows more clients.
#                        An edit that adds an entry widens access.
#              unseen    The reason why there may be other listeners, or empty.
#
# CEL has no local variables here, so `[value].map(name, ...)[0]` is used to bind a value to a name.
# containsCIDR is avoided, because in Kubernetes 1.31 it wrongly reports that 10.0.0.0/8 does not
# contain 10.1.0.0/16.
#
# `changes` holds the load balancers that the request adds or changes.
- op: add
  path: /spec/variables/-
  value:
    name: changes
    expression: |-
      variables.isUntouched ? [] : variables.balancers.filter(it, it[0].scope != 'None' && (size(it) == 1 || it[0] != it[1]))
# Whether no change can be rejected, because each has an unknown scope and no ports. This is checked
# first, so that damaged rules cannot block an object that may have no load balancer.
- op: add
  path: /spec/variables/-
  value:
    name: isHarmless
    expression: |-
      variables.changes.all(it, it[0].scope == 'Unknown' && size(it[0].ports) == 0)
- op: add
  path: /spec/variables/-
  value:
    name: eachChange
    expression: |-
      [0, 1].filter(at, at < size(variables.changes))
# The source ranges, parsed. Some controllers accept a range that the API server cannot parse, such
# as one with leading zeros. Such a range is treated as allowing every address.
- op: add
  path: /spec/variables/-
  value:
    name: networks
    expression: |-
      variables.changes.map(pair, pair.map(it, it.?ranges.orValue([]).map(text,
        cidr(isCIDR(text) ? text : text.contains(':') ? '::/0' : '0.0.0.0/0'))))
- op: add
  path: /spec/variables/-
  value:
    name: widths
    expression: |-
      {'Internal': 0, 'Uncertain': 1, 'Unknown': 1, 'External': 2}
# For each change, whether it widens access: a client that was blocked may be able to connect.
- op: add
  path: /spec/variables/-
  value:
    name: widens
    expression: |-
      variables.eachChange.map(at, [variables.changes[at]].exists(it,
        it[?1].?scope.orValue('None') == 'None' ||
        variables.widths[it[0].scope] > variables.widths[it[1].scope] ||
        !it[0].openings.all(opening, opening in it[1].openings) ||
        !(it[0].groups.all(group, group in it[1].groups) || ('0.0.0.0/0' in it[1].ranges && variables.controllersGroup in it[1].openings)) ||
        (it[0].ranges != it[1].ranges && [variables.networks[at][1]].exists(before,
          !variables.networks[at][0].all(range, range in before ||
            before.exists(old, old.containsIP(range.ip()) && old.prefixLength() <= range.prefixLength()))))))
- op: add
  path: /spec/variables/-
  value:
    name: isRescoped
    expression: |-
      variables.changes.map(it, it[?1].?scope.orValue('None') == 'None' || it[0].basis != it[1].basis)
- op: add
  path: /spec/variables/-
  value:
    name: labels
    expression: |-
      namespaceObject.metadata.?labels.orValue({})
# The ExposurePolicies to enforce, found through the owner references of the parameter object. The
# garbage collector removes the reference to a deleted policy, even while the operator is down.
- op: add
  path: /spec/variables/-
  value:
    name: policies
    expression: |-
      params.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'ExposurePolicy').map(owner, {
        'name': string(owner.name),
        'scopes': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.scopes')].orValue('Internal')),
        'selector': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.selector')].orValue('')),
        'Internal': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.internal')].orValue('- -')),
        'External': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.external')].orValue('- -')),
        'exceptions': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.exceptions')].orValue(''))
      })
# The policies that select the object's namespace, each with the ports and ranges of the exceptions
# that match the object.
#
# The operator removes expired exceptions. On CREATE, the object's creationTimestamp supplies the
# current time, so expiry is enforced even while the operator is down.
#
# The optional seventh word of an exception is the hash in the names of an IngressController's
# Services.
- op: add
  path: /spec/variables/-
  value:
    name: covering
    expression: |-
      variables.policies.filter(policy,
        policy.selector.split('\n').filter(line, line != '').map(line, line.split(' ')).all(words,
          (words[1] in ['In', 'Exists']) == (words[0] in variables.labels &&
            (words[1] in ['Exists', 'DoesNotExist'] || variables.labels[words[0]] in words[2].split(','))))
      ).map(policy, {
        'name': dyn(policy.name),
        'scopes': dyn(policy.scopes.split(' ')),
        'Internal': dyn(policy.Internal.split(' ').map(list, list.split(','))),
        'External': dyn(policy.External.split(' ').map(list, list.split(','))),
        'isTruncated': dyn(policy.exceptions == 'truncated'),
        'exceptions': dyn(
          policy.exceptions.split('\n').filter(line, line.startsWith(request.namespace + ' ')).map(line, line.split(' ')).filter(words,
            (variables.names.exists(it, words[1] in ['*', it[0]] && words[2] in ['*', it[1]]) ||
              (request.kind.kind == 'Service' && size(words) > 6 && object.metadata.name.contains(words[6]))) &&
            (words[3] == 'never' || request.operation != 'CREATE' || timestamp(object.metadata.creationTimestamp) < timestamp(words[3]))
          ).map(words, [words[4], words[5]]))
      })
# One case for each pair of a change and a policy. `rules` lists the scopes whose port and source
# rules apply: the load balancer's scope, or both if that is Unknown. `needsException` is true if
# the policy forbids some scope and has no exception for the object.
- op: add
  path: /spec/variables/-
  value:
    name: cases
    expression: |-
      [variables.eachChange.map(at, variables.covering.map(policy, [variables.changes[at][0]].map(it, {
        'at': dyn(at),
        'balancer': dyn(it),
        'policy': dyn(policy),
        'rules': dyn(it.scope == 'Unknown' ? ['Internal', 'External'] : it.scope == 'Internal' ? ['Internal'] : ['External']),
        'needsException': dyn(size(policy.exceptions) == 0 && !['Internal', 'External'].all(scope, scope in policy.scopes))
      })[0]))].map(lists, lists[?0].orValue([]) + lists[?1].orValue([]))[0]
# For each scope in a case's `rules`, lists the allowances, as `allowances` in
# core/src/policy/rules/listeners.rs does. An allowance comes from the policy or from one of its
# exceptions. It holds the allowed source ranges, and the load balancer's ports that it allows.
#
# In a policy, "-" allows everything. In an exception, "-" means the policy's own list. All
# allowances that use the policy's ranges are merged, so that those ranges are compared only once.
- op: add
  path: /spec/variables/-
  value:
    name: allowed
    expression: |-
      variables.cases.map(it, {'case': dyn(it), 'rules': dyn(it.rules.map(scope,
        [(size(it.policy.exceptions) == 0 || (scope == 'Internal' && scope in it.policy.scopes) ? [['-', '-']] : []) + it.policy.exceptions].map(all,
          [all.filter(lists, lists[1] == '-').map(lists, lists[0])].filter(ports, size(ports) > 0).map(ports, [ports.join(','), '-']) +
          all.filter(lists, lists[1] != '-')
        )[0].map(lists, [lists[0].split(',')].map(ports, {
          'ports': dyn(it.balancer.ports.filter(port, port == 'any' || port in ports ||
            ('-' in ports && (it.policy[scope][0] == ['-'] || port in it.policy[scope][0])))),
          'ranges': dyn(lists[1] == '-' ? it.policy[scope][1] : lists[1].split(',')),
          'limitsPorts': dyn(!('-' in ports) || it.policy[scope][0] != ['-'])
        })[0])
      ))})
# For each allowance, finds the load balancer's source ranges that lie outside the allowed ones.
# This step accounts for nearly all of the CEL cost.
- op: add
  path: /spec/variables/-
  value:
    name: compared
    expression: |-
      variables.allowed.map(it, {'case': dyn(it.case), 'rules': dyn(it.rules.map(allowances,
        allowances.filter(allowance, size(allowance.ports) > 0).map(allowance, {
          'ports': dyn(allowance.ports),
          'outside': dyn(allowance.ranges == ['-'] ? [] : [allowance.ranges.filter(text, isCIDR(text)).map(text, cidr(text))].map(limits,
            variables.networks[it.case.at][0].filter(range, !(range in limits) &&
              !limits.exists(limit, limit.containsIP(range.ip()) && limit.prefixLength() <= range.prefixLength())))[0])
        })
      ))})
# The violations for each scope in a case's `rules`. Each one is a list of three texts: the reason,
# what is not allowed, and a remedy.
- op: add
  path: /spec/variables/-
  value:
    name: judged
    expression: |-
      variables.compared.map(it, {'case': dyn(it.case), 'faults': dyn(it.rules.map(allowances,
        it.case.balancer.ports.filter(port, !allowances.exists(allowance, port in allowance.ports)).map(port,
          ['PortNotAllowed', 'port ' + port + ' here', 'close that port']) +
        it.case.balancer.ports.map(port, allowances.filter(allowance, port in allowance.ports).map(allowance, allowance.outside))
          .filter(lists, size(lists) > 0 && lists.all(list, size(list) > 0))
          .map(lists, size(lists) == 1 ? lists[0] : lists[0].filter(range, lists.all(list, range in list)))
          .filter(ranges, size(ranges) > 0)
          .map(ranges, ['SourceNotAllowed', 'clients from ' + string(ranges[0]) + ' here', 'list only source ranges that the policy allows'])
      ))})
# The cases that are rejected because the policy forbids the scope. A request that widens access is
# always rejected. An edit of the settings that determine the scope is rejected too, unless the old
# scope certainly violated the policy already, in which case the edit cannot make things worse.
- op: add
  path: /spec/variables/-
  value:
    name: scopeRefusals
    expression: |-
      variables.cases.filter(it,
        it.needsException && it.balancer.scope != 'Unknown' && !(it.balancer.scope in it.policy.scopes) && (variables.widens[it.at] || (
          variables.isRescoped[it.at] &&
          ![variables.changes[it.at][1].scope].exists(before, before in ['Internal', 'External'] && !(before in it.policy.scopes))))
      ).map(it, {'case': dyn(it), 'fault': dyn(['ScopeNotAllowed'] + (
        !('Internal' in it.policy.scopes) ? ['a load balancer here that is not certainly public', 'make it public'] :
        [it.balancer.scope == 'External' ? 'a public load balancer here' : 'a load balancer that may be public here', string(it.balancer.advice)]))})
- op: add
  path: /spec/variables/-
  value:
    name: listenerRefusals
    expression: |-
      variables.judged.filter(it, it.faults.all(faults, size(faults) > 0) && variables.widens[it.case.at]).map(it,
        {'case': dyn(it.case), 'fault': dyn(it.faults[0][0])})
- op: add
  path: /spec/variables/-
  value:
    name: refusal
    expression: |-
      (size(variables.scopeRefusals) > 0 ? variables.scopeRefusals : variables.listenerRefusals).map(it,
        it.fault[0] + ': ExposurePolicy ' + it.case.policy.name + ' does not allow ' + it.fault[1] +
        (oldObject != null && variables.widens[it.case.at] ? ', and this edit lets more clients in' : '') + '; ' + it.fault[2] +
        (it.case.policy.isTruncated ? '; its exceptions do not count, because they are too large for the admission policy' : ', or ask for an exception'))[0]
# `scopeDoubts` and `listenerDoubts` hold the messages for warnings.yaml. They report what cannot be
# determined about the scope, the listeners and their sources.
- op: add
  path: /spec/variables/-
  value:
    name: scopeDoubts
    expression: |-
      variables.cases.filter(it, it.needsException && it.balancer.doubt != '' && (variables.isRescoped[it.at] || variables.widens[it.at])).map(it,
        'ExposurePolicy ' + it.policy.name + ' cannot tell whether this gets a public load balancer: ' + it.balancer.doubt)
- op: add
  path: /spec/variables/-
  value:
    name: listenerDoubts
    expression: |-
      !variables.widens.exists(it, it) ? [] : (
        variables.allowed.filter(it, it.case.balancer.unseen != '' &&
          it.rules.exists(allowances, allowances.all(allowance, allowance.limitsPorts || allowance.ranges != ['-']))
        ).map(it, [it.case.policy.name, it.case.balancer.unseen]) +
        variables.allowed.filter(it, size(it.case.balancer.groups) > 0 && it.rules.exists(allowances, it.case.balancer.ports.exists(port,
          !allowances.exists(allowance, port in allowance.ports && ('-' in allowance.ranges || '0.0.0.0/0' in allowance.ranges))))
        ).map(it, [it.case.policy.name, dyn('the addresses that ' + it.case.balancer.groups[0] + ' allows are not known')]) +
        (!variables.changes.exists(it, it[0].scope == 'Unknown') ? [] : variables.judged.filter(it, it.faults.exists(faults, size(faults) > 0))
        ).map(it, [it.case.policy.name, dyn('its scope is not known, and it breaks the rules of one scope')])
      ).map(it, 'ExposurePolicy ' + it[0] + ' cannot tell whether it allows the ports and sources of this load balancer: ' + it[1])
# In CEL, `true || error` is true in either order. So a comparison that exceeds the cost limit
# rejects the request only if the result depends on it. An edit that does not widen access is still
# admitted, and so is a load balancer that violates no rule.
- op: add
  path: /spec/validations
  value:
    - expression: |-
        variables.platform != '' ||
        variables.eachChange.all(at, variables.changes[at][0].scope == 'Unknown' || !(variables.isRescoped[at] || variables.widens[at]))
      reason: Forbidden
      message: >-
        ScopeNotAllowed: no load balancer is admitted until lbsteward has written its rules to
        the ClusterRole lbsteward-admission-rules; start or upgrade lbsteward, and read its log
    - expression: |-
        variables.isHarmless || (size(variables.scopeRefusals) == 0 &&
          (size(variables.cases) == 0 || !variables.widens.exists(it, it) || size(variables.listenerRefusals) == 0))
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: string(variables.refusal)
