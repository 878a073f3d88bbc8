---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  name: tagpolicies.lbsteward.io
spec:
  group: lbsteward.io
  names:
    categories:
    - lbsteward
    kind: TagPolicy
    plural: tagpolicies
    shortNames:
    - lbtp
    singular: tagpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.onViolation
      name: OnViolation
      type: string
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.compliant
      name: Compliant
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A TagPolicy defines in one place which tags and annotations load balancers get,
          and which ones they must have. It reports the load balancers that violate its
          rules.
        properties:
          spec:
            description: The load balancers that the policy covers, and its rules for them.
            properties:
              annotations:
                description: |-
                  Annotations for the Services and Ingresses that the policy covers. Defaults, enforced values
                  and requirements work as they do for tags. If a change would recreate an existing load
                  balancer, interrupt its traffic or open it to more clients, lbsteward does not apply the
                  change, and reports `AnnotationHeldBack`.
                nullable: true
                properties:
                  defaults:
                    additionalProperties:
                      maxLength: 16384
                      type: string
                    description: |-
                      Default annotations. The owner of an object can override them by setting another value for
                      the same key. If an annotation is a list of AWS attributes, lbsteward merges it with the
                      owner's list, attribute by attribute.
                    maxProperties: 50
                    type: object
                    x-kubernetes-validations:
                    - message: annotations that start with lbsteward.io/ are lbsteward's own
                      rule: "!self.exists(k, k.startsWith('lbsteward.io/'))"
                    - message: >-
                        a tags annotation cannot be set here; put the tags in spec.defaults or
                        spec.enforced
                      rule: "!self.exists(k, k.endsWith('/aws-load-balancer-additional-resource-tags') || k.endsWith('alb.ingress.kubernetes.io/tags') || k.endsWith('/frontend-nlb-tags') || k.endsWith('/azure-pip-tags') || k.endsWith('/load-balancer-resource-labels'))"
                  enforced:
                    additionalProperties:
                      maxLength: 16384
                      type: string
                    description: |-
                      Enforced annotations. They override any value that the owner of an object sets for the same
                      key.
                    maxProperties: 50
                    type: object
                    x-kubernetes-validations:
                    - message: annotations that start with lbsteward.io/ are lbsteward's own
                      rule: "!self.exists(k, k.startsWith('lbsteward.io/'))"
                    - message: >-
                        a tags annotation cannot be set here; put the tags in spec.defaults or
                        spec.enforced
                      rule: "!self.exists(k, k.endsWith('/aws-load-balancer-additional-resource-tags') || k.endsWith('alb.ingress.kubernetes.io/tags') || k.endsWith('/frontend-nlb-tags') || k.endsWith('/azure-pip-tags') || k.endsWith('/load-balancer-resource-labels'))"
                  required:
                    description: |-
                      The annotations that an object must have. It does not matter whether the object's owner or a
                      policy sets them.
                    items:
                      description: An annotation that an object must have, and the values that are allowed for it.
                      properties:
                        key:
                          description: The key of the annotation.
                          maxLength: 317
                          minLength: 1
                          type: string
                        optional:
                          description: >-
                            If true, the annotation may be absent. If it is present, its value is still
                            checked.
                          type: boolean
                        pattern:
                          description: |-
                            A regular expression for values that are allowed in addition to `values`. It must match the
                            whole value. The syntax is close to RE2, and has no look-around or backreferences.
                          maxLength: 4096
                          minLength: 1
                          nullable: true
                          type: string
                        values:
                          description: |-
                            The allowed values. If you set neither `values` nor `pattern`, any value that is not empty
                            is allowed.
                          items:
                            maxLength: 4096
                            type: string
                          maxItems: 500
                          type: array
                      required:
                      - key
                      type: object
                    maxItems: 50
                    type: array
                type: object
              defaults:
                additionalProperties:
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: "lbsteward does not allow a character of this value, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @"
                    messageExpression: "'lbsteward does not allow \"%s\" in a value, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @'.format([self.find(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]')])"
                    rule: "!self.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]')"
                  - message: the value has a leading or trailing space; remove it
                    rule: "!self.matches(r'^\\p{Z}|\\p{Z}$')"
                description: |-
                  Default tags. The owner of a load balancer can override them by setting another value for
                  the same key.
                maxProperties: 50
                type: object
                x-kubernetes-validations:
                - message: "a tag key is refused: a key has 1 to 128 characters"
                  messageExpression: "'tag \"%s\": a key has 1 to 128 characters'.format([self.filter(k, size(k) == 0 || size(k) > 128)[0]])"
                  rule: "!self.exists(k, size(k) == 0 || size(k) > 128)"
                - message: "a tag key is refused: lbsteward does not allow a character of this key, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @"
                  messageExpression: "'tag \"%s\": lbsteward does not allow a character of this key, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @'.format([self.filter(k, k.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]'))[0]])"
                  rule: "!self.exists(k, k.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]'))"
                - message: "a tag key is refused: the key has a leading or trailing space"
                  messageExpression: "'tag \"%s\": the key has a leading or trailing space'.format([self.filter(k, k.matches(r'^\\p{Z}|\\p{Z}$'))[0]])"
                  rule: "!self.exists(k, k.matches(r'^\\p{Z}|\\p{Z}$'))"
                - message: "a tag key is refused: the key is reserved for AWS and its controllers, on every platform"
                  messageExpression: "'tag \"%s\": the key is reserved for AWS and its controllers, on every platform'.format([self.filter(k, k.matches(r'^((?i)aws:|kubernetes\\.io/|elbv2\\.k8s\\.aws/|service\\.k8s\\.aws/)|^KubernetesCluster$'))[0]])"
                  rule: "!self.exists(k, k.matches(r'^((?i)aws:|kubernetes\\.io/|elbv2\\.k8s\\.aws/|service\\.k8s\\.aws/)|^KubernetesCluster$'))"
              deletionPolicy:
                default: Retain
                description: |-
                  What happens to the policy's tags and annotations when you delete the policy, or when it no
                  longer selects a load balancer. With `Retain`, they stay. With `Delete`, lbsteward removes
                  them and restores any values that they overwrote.
                enum:
                - Retain
                - Delete
                type: string
              deniedAnnotations:
                description: |-
                  The keys of annotations that an IngressController may not set in `spec.service.annotations`.
                  In a key, `*` matches any text. lbsteward does not write a denied annotation. If the Service
                  already has the annotation, it stays unchanged.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 50
                type: array
              enforced:
                additionalProperties:
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: "lbsteward does not allow a character of this value, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @"
                    messageExpression: "'lbsteward does not allow \"%s\" in a value, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @'.format([self.find(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]')])"
                    rule: "!self.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]')"
                  - message: the value has a leading or trailing space; remove it
                    rule: "!self.matches(r'^\\p{Z}|\\p{Z}$')"
                description: |-
                  Enforced tags. They override any value that the owner of a load balancer sets for the same
                  key.
                maxProperties: 50
                type: object
                x-kubernetes-validations:
                - message: "a tag key is refused: a key has 1 to 128 characters"
                  messageExpression: "'tag \"%s\": a key has 1 to 128 characters'.format([self.filter(k, size(k) == 0 || size(k) > 128)[0]])"
                  rule: "!self.exists(k, size(k) == 0 || size(k) > 128)"
                - message: "a tag key is refused: lbsteward does not allow a character of this key, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @"
                  messageExpression: "'tag \"%s\": lbsteward does not allow a character of this key, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @'.format([self.filter(k, k.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]'))[0]])"
                  rule: "!self.exists(k, k.matches(r'[^\\p{L}\\p{N}\\p{Z}_.:/=+@-]'))"
                - message: "a tag key is refused: the key has a leading or trailing space"
                  messageExpression: "'tag \"%s\": the key has a leading or trailing space'.format([self.filter(k, k.matches(r'^\\p{Z}|\\p{Z}$'))[0]])"
                  rule: "!self.exists(k, k.matches(r'^\\p{Z}|\\p{Z}$'))"
                - message: "a tag key is refused: the key is reserved for AWS and its controllers, on every platform"
                  messageExpression: "'tag \"%s\": the key is reserved for AWS and its controllers, on every platform'.format([self.filter(k, k.matches(r'^((?i)aws:|kubernetes\\.io/|elbv2\\.k8s\\.aws/|service\\.k8s\\.aws/)|^KubernetesCluster$'))[0]])"
                  rule: "!self.exists(k, k.matches(r'^((?i)aws:|kubernetes\\.io/|elbv2\\.k8s\\.aws/|service\\.k8s\\.aws/)|^KubernetesCluster$'))"
              fromNamespaceAnnotations:
                additionalProperties:
                  type: string
                description: |-
                  Enforced tags that take their values from annotations of the namespace. Each entry maps a
                  tag key to an annotation key. Use this for values that a label cannot hold, such as an
                  e-mail address.
                maxProperties: 50
                type: object
              fromNamespaceLabels:
                additionalProperties:
                  type: string
                description: |-
                  Enforced tags that take their values from labels of the namespace. Each entry maps a tag key
                  to a label key, such as `team: example.com/team`. If a namespace lacks the label, its load
                  balancers do not get the tag.
                maxProperties: 50
                type: object
              kinds:
                description: |-
                  The kinds of object that the policy writes to and checks. `Ingress` and `Gateway` cover
                  every Ingress or Gateway that has its own load balancer. If you omit this field, the policy
                  writes to Services, and checks only its `required` rules on Ingresses and Gateways.
                items:
                  description: A kind of object that can have a load balancer.
                  enum:
                  - Service
                  - Ingress
                  - Gateway
                  type: string
                maxItems: 3
                minItems: 1
                type: array
              mode:
                default: Enforce
                description: |-
                  Whether the policy takes effect. With `Enforce`, it does. With `Audit`, the policy writes
                  and blocks nothing, and only reports in its own status what it would change.
                enum:
                - Enforce
                - Audit
                type: string
              namespaceSelector:
                description: |-
                  Selects the namespaces that the policy covers, by label. By default, it covers all
                  namespaces.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              onViolation:
                default: Report
                description: |-
                  What happens on a violation. With `Report`, lbsteward only reports it. With `Block`,
                  lbsteward also refuses to create a Service for an IngressController that violates the
                  policy. An existing Service is never deleted.
                enum:
                - Report
                - Block
                type: string
              priority:
                default: 0
                description: |-
                  Decides which policy wins when several set the same key: the one with the higher priority.
                  If policies with equal priority set different values, lbsteward reports a `PolicyConflict`.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              required:
                description: |-
                  The tags that a load balancer must have. It does not matter who sets them: the load
                  balancer's owner, this policy or another source.
                items:
                  description: A tag that a load balancer must have, and the values that are allowed for it.
                  properties:
                    key:
                      description: The key of the tag.
                      maxLength: 128
                      minLength: 1
                      type: string
                    optional:
                      description: If true, the tag may be absent. If it is present, its value is still checked.
                      type: boolean
                    pattern:
                      description: |-
                        A regular expression for values that are allowed in addition to `values`. It must match the
                        whole value. The syntax is close to RE2, and has no look-around or backreferences.
                      maxLength: 4096
                      minLength: 1
                      nullable: true
                      type: string
                    values:
                      description: |-
                        The allowed values. If you set neither `values` nor `pattern`, any value that is not empty
                        is allowed.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 500
                      type: array
                  required:
                  - key
                  type: object
                maxItems: 50
                type: array
              selector:
                description: |-
                  Selects the objects that the policy covers, by their labels. A Service that belongs to an
                  IngressController is selected by the labels of the IngressController. Any other Service,
                  Ingress or Gateway is selected by its own labels. By default, all objects are selected.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              services:
                default: Managed
                description: |-
                  Which Services the policy writes its tags and annotations to. With `Managed`, it writes to
                  the Services of IngressControllers, and checks only its `required` rules on other Services.
                  With `ManagedOnly`, it writes to the Services of IngressControllers and ignores other
                  Services. With `All`, it writes to every LoadBalancer Service.
                enum:
                - Managed
                - ManagedOnly
                - All
                type: string
            type: object
          status:
            description: >-
              How many of the objects that the policy covers comply with it, and which ones
              do not.
            nullable: true
            properties:
              compliant:
                default: 0
                description: The number of covered objects that are known to comply with the policy.
                format: int64
                type: integer
              conditions:
                description: |-
                  The conditions of the policy. `Admitted` and `Ready` report whether the policy itself is
                  valid. `PolicyCompliant` reports whether every object that it covers complies.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              matched:
                default: 0
                description: The number of objects that the policy covers.
                format: int64
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              violations:
                default: []
                description: |-
                  The violations of the policy, cut off after 20 entries. Definite violations come first, then
                  the checks whose result is unknown, and last the changes that a policy in `mode: Audit`
                  would make. Run `lbsteward audit` to list them all.
                items:
                  description: One violation of the policy by one object.
                  properties:
                    kind:
                      description: >-
                        The kind of the object, such as `IngressController`, `Service`, `Ingress` or
                        `Gateway`.
                      type: string
                    message:
                      description: A message that explains the violation, such as which tag or annotation is wrong.
                      type: string
                    name:
                      description: The name of the object.
                      type: string
                    namespace:
                      description: The namespace of the object that violates the policy.
                      type: string
                    reason:
                      description: |-
                        The type of violation, such as `MissingRequiredTag`. These are the same reasons as in the
                        conditions of an IngressController.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - namespace
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        title: TagPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
