# The end of both services.yaml and ingresses.yaml, as a patch. It holds the Block policies against two of their variables:
#
# names    The names by which an exception may refer to the object.
# changes  One item for each load balancer that the request adds or changes. Nothing here is evaluated if there is none.
#          scope   Internal or External. Uncertain counts as public. Unknown is never refused.
#          before  The same of the live load balancer, or None.
#          doubt   The text of a warning, or empty.
#          advice  How to make it internal.
- op: add
  path: /spec/variables/-
  value:
    name: labels
    expression: namespaceObject.metadata.?labels.orValue({})
# The garbage collector removes the owner reference of a deleted policy, also while the operator is down.
- op: add
  path: /spec/variables/-
  value:
    name: policies
    expression: |-
      params.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'ExposurePolicy').map(owner, {
        'name': string(owner.name),
        'scopes': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.scopes')].orValue('Internal')),
        'selector': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.selector')].orValue('')),
        'exceptions': string(variables.rules[?('admission.lbsteward.io/' + owner.uid + '.exceptions')].orValue(''))
      })
# The policies that select the namespace and forbid a scope.
- op: add
  path: /spec/variables/-
  value:
    name: covering
    expression: |-
      variables.policies.filter(policy,
        !['Internal', 'External'].all(scope, scope in policy.scopes.split(' ')) &&
        policy.selector.split('\n').filter(line, line != '').map(line, line.split(' ')).all(words,
          (words[1] in ['In', 'Exists']) == (words[0] in variables.labels &&
            (words[1] in ['Exists', 'DoesNotExist'] || variables.labels[words[0]] in words[2].split(',')))))
# The names of those that have no exception for the object. The operator removes an exception when it expires. A new
# object's creationTimestamp is the present, so for a new object an exception also expires while the operator is down.
# A fourth word is the hashed part in the names of the Services of the IngressController that it names.
- op: add
  path: /spec/variables/-
  value:
    name: enforcing
    expression: |-
      variables.covering.filter(policy,
        !policy.exceptions.split('\n').filter(line, line.startsWith(request.namespace + ' ')).map(line, line.split(' ')).exists(words,
          (words[1] == '*' || words[1] in variables.names ||
            (request.kind.kind == 'Service' && size(words) > 3 && object.metadata.name.contains(words[3]))) &&
          (words[2] == 'never' || request.operation != 'CREATE' ||
            timestamp(object.metadata.creationTimestamp) < timestamp(words[2])))
      ).map(policy, policy.name)
# For each change that is refused, a message from each policy that refuses it.
# A policy that the live load balancer certainly violates already does not refuse an edit, which can make it no worse.
- op: add
  path: /spec/variables/-
  value:
    name: refusals
    expression: |-
      variables.changes.filter(it, it.scope != 'Unknown').map(it,
        variables.covering.filter(policy,
          !(it.scope in policy.scopes.split(' ')) &&
          !(it.before in ['Internal', 'External'] && !(it.before in policy.scopes.split(' '))) &&
          policy.name in variables.enforcing
        ).map(policy, 'ExposurePolicy ' + policy.name + ' does not allow ' + (
          !('Internal' in policy.scopes.split(' ')) ? 'a load balancer here that is not certainly public; make it public' :
          it.scope == 'External' ? 'a public load balancer here; ' + it.advice :
          'a load balancer that may be public here; ' + it.advice))
      ).filter(messages, size(messages) > 0)
- op: add
  path: /spec/validations
  value:
    - expression: variables.platform != '' || variables.changes.all(it, it.scope == 'Unknown')
      reason: Forbidden
      message: >-
        ScopeNotAllowed: no load balancer is admitted until lbsteward has written its rules to
        the ClusterRole lbsteward-admission-rules; start or upgrade lbsteward, and read its log
    - expression: size(variables.refusals) == 0
      reason: Forbidden
      message: an ExposurePolicy does not allow this load balancer
      messageExpression: "'ScopeNotAllowed: ' + variables.refusals[0][0] + ', or ask for an exception'"
