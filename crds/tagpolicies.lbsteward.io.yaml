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
          States once which tags and annotations load balancers get and must have, and
          reports those that break the rule.
        properties:
          spec:
            description: The load balancers that the policy covers, and its rules for them.
            properties:
              annotations:
                description: |-
                  Annotations for the Services and Ingresses that the policy covers. They follow the rules of tags, but one that would
                  rebuild a live load balancer or let more clients in is held back and reported.
                nullable: true
                properties:
                  defaults:
                    additionalProperties:
                      maxLength: 16384
                      type: string
                    description: >-
                      Annotations that a team may override. A list of AWS attributes is merged with
                      the team's, name by name.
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
                    description: Annotations that a team may not override.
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
                    description: Annotations that an object must have, from whatever source.
                    items:
                      properties:
                        key:
                          description: The annotation's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        optional:
                          description: The annotation may be absent; only its value is checked.
                          type: boolean
                        pattern:
                          description: "Further values allowed: a regular expression that must match the whole value, as for a tag."
                          maxLength: 4096
                          minLength: 1
                          nullable: true
                          type: string
                        values:
                          description: "The values allowed. With neither these nor a `pattern`: any but the empty one."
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
                description: Tags that a team may override.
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
                  What happens to the policy's tags and annotations when the policy is deleted or stops selecting a load balancer.
                  With `Retain` they stay. With `Delete` lbsteward removes them, and restores the values that they overwrote.
                enum:
                - Retain
                - Delete
                type: string
              deniedAnnotations:
                description: |-
                  Annotations that `service.annotations` may not set; `*` stands for any text. A denied
                  annotation is not written, and one that is on a live Service already stays as it is.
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
                description: Tags that a team may not override.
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
                  The same from the namespace's annotations, which can hold what a label cannot, such as an
                  e-mail address: tag key to annotation key.
                maxProperties: 50
                type: object
              fromNamespaceLabels:
                additionalProperties:
                  type: string
                description: |-
                  Enforced tags whose values come from the namespace: tag key to label key. A namespace
                  without the label gets no such tag.
                maxProperties: 50
                type: object
              kinds:
                description: |-
                  The kinds that the policy writes to and judges. `Ingress` and `Gateway` stand for all that have a load
                  balancer of their own. With no list, it writes to Services, and checks only `required` on the other two kinds.
                items:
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
                description: "`Audit` reports in this policy's status what it would change, and writes and blocks nothing."
                enum:
                - Enforce
                - Audit
                type: string
              namespaceSelector:
                description: "Selects namespaces by label. Default: all."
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
                description: "`Report` only shows a violation. `Block` also creates no Service; a live one is never withdrawn."
                enum:
                - Report
                - Block
                type: string
              priority:
                default: 0
                description: >-
                  Where policies set one key, the higher priority wins. A tie that differs is a
                  `PolicyConflict`.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              required:
                description: Tags that a load balancer must have, from whatever source.
                items:
                  properties:
                    key:
                      description: The tag's key.
                      maxLength: 128
                      minLength: 1
                      type: string
                    optional:
                      description: The tag may be absent; only its value is checked.
                      type: boolean
                    pattern:
                      description: "Further values allowed: a regular expression, in the syntax of Rust's `regex`, which is close to RE2's, that must match the whole value."
                      maxLength: 4096
                      minLength: 1
                      nullable: true
                      type: string
                    values:
                      description: "The values allowed. With neither these nor a `pattern`: any but the empty one."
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
                  Selects by the labels of the IngressController, of a Service that has none, or of the Ingress or
                  Gateway. Default: all.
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
                  Which Services the policy writes to. `Managed` writes to those of IngressControllers, and checks only
                  `required` on the others. `ManagedOnly` does not look at the others. `All` writes to every LoadBalancer Service.
                enum:
                - Managed
                - ManagedOnly
                - All
                type: string
            type: object
          status:
            description: How the load balancers that the policy covers fare.
            nullable: true
            properties:
              compliant:
                default: 0
                description: How many of them are known to be as the policy asks.
                format: int64
                type: integer
              conditions:
                description: |-
                  `Admitted` and `Ready` say whether the policy itself is sound, and `PolicyCompliant` whether
                  all that it covers complies.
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
                description: How many objects the policy covers.
                format: int64
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              violations:
                default: []
                description: The first 20 violations. `lbsteward audit` lists them all.
                items:
                  properties:
                    kind:
                      description: "`IngressController`, `Service`, `Ingress` or `Gateway`."
                      type: string
                    message:
                      description: The key or annotation at fault.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: The namespace of the object in violation.
                      type: string
                    reason:
                      description: As on the object's own conditions.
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
