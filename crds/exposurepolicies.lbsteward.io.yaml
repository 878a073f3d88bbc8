---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  name: exposurepolicies.lbsteward.io
spec:
  group: lbsteward.io
  names:
    categories:
    - lbsteward
    kind: ExposurePolicy
    plural: exposurepolicies
    shortNames:
    - lbep
    singular: exposurepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
          States which load balancers may be public and who may connect to them, whoever
          owns them, and reports those that break the rule.
        properties:
          spec:
            description: The namespaces that the policy covers, and what their load balancers may let in.
            properties:
              allowedScopes:
                default:
                - Internal
                description: The scopes that a load balancer may have.
                items:
                  enum:
                  - External
                  - Internal
                  type: string
                maxItems: 2
                minItems: 1
                type: array
              exceptions:
                description: >-
                  Load balancers that may have any scope, and that may have other ports or
                  sources.
                items:
                  properties:
                    approvedBy:
                      description: Who approved it. Reports show this beside the reason.
                      maxLength: 256
                      nullable: true
                      type: string
                    expires:
                      description: "From then on the load balancer is reported, and under `Block` not created again. Default: never."
                      format: date-time
                      nullable: true
                      type: string
                    kind:
                      description: "The kind of object that it holds for. Default: every kind."
                      enum:
                      - IngressController
                      - Service
                      - Ingress
                      - Gateway
                      - MultiClusterIngress
                      - GlobalAccelerator
                      - null
                      nullable: true
                      type: string
                    name:
                      description: |-
                        The Service, Ingress or Gateway, or the IngressController that owns the Service. Default: all
                        in the namespace.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The namespace that it holds for.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    ports:
                      description: The only ports that the load balancer may listen on, in place of the policy's.
                      items:
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        type: integer
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                    reason:
                      description: Why, for whoever reads the policy.
                      maxLength: 1024
                      nullable: true
                      type: string
                    sourceRanges:
                      description: The ranges that its sources have to lie in, in place of the policy's.
                      items:
                        maxLength: 49
                        pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                  required:
                  - namespace
                  type: object
                maxItems: 500
                type: array
              external:
                description: The rules for every public load balancer, also for one that has an exception.
                nullable: true
                properties:
                  minTLS:
                    description: |-
                      The oldest TLS version that a listener may accept. A listener for plain HTTP then has to redirect to HTTPS.
                      TCP that is passed through is not judged.
                    enum:
                    - "1.0"
                    - "1.1"
                    - "1.2"
                    - "1.3"
                    - null
                    nullable: true
                    type: string
                  ports:
                    description: "The only ports that a load balancer may listen on. Default: all."
                    items:
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    maxItems: 256
                    minItems: 1
                    nullable: true
                    type: array
                  require:
                    description: >-
                      Settings that have to be on. A setting that a type of load balancer lacks is
                      not judged.
                    items:
                      enum:
                      - AccessLogs
                      - DeletionProtection
                      type: string
                    maxItems: 2
                    type: array
                  sourceRanges:
                    description: "Every source that a listener lets in has to lie inside these ranges, in CIDR notation. Default: all."
                    items:
                      maxLength: 49
                      pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                      type: string
                    maxItems: 256
                    minItems: 1
                    nullable: true
                    type: array
                type: object
              internal:
                description: The rules for every internal load balancer.
                nullable: true
                properties:
                  minTLS:
                    description: |-
                      The oldest TLS version that a listener may accept. A listener for plain HTTP then has to redirect to HTTPS.
                      TCP that is passed through is not judged.
                    enum:
                    - "1.0"
                    - "1.1"
                    - "1.2"
                    - "1.3"
                    - null
                    nullable: true
                    type: string
                  ports:
                    description: "The only ports that a load balancer may listen on. Default: all."
                    items:
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    maxItems: 256
                    minItems: 1
                    nullable: true
                    type: array
                  require:
                    description: >-
                      Settings that have to be on. A setting that a type of load balancer lacks is
                      not judged.
                    items:
                      enum:
                      - AccessLogs
                      - DeletionProtection
                      type: string
                    maxItems: 2
                    type: array
                  sourceRanges:
                    description: "Every source that a listener lets in has to lie inside these ranges, in CIDR notation. Default: all."
                    items:
                      maxLength: 49
                      pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                      type: string
                    maxItems: 256
                    minItems: 1
                    nullable: true
                    type: array
                type: object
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
                description: |-
                  `Report` only shows a violation. Under `Block` none is created, and none widened in place; a
                  live load balancer is never withdrawn.
                enum:
                - Report
                - Block
                type: string
            type: object
          status:
            description: How the load balancers fare, and the facts by which they were judged.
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
              exceptions:
                description: The exceptions that have not expired.
                items:
                  properties:
                    approvedBy:
                      description: Who approved it. Reports show this beside the reason.
                      maxLength: 256
                      nullable: true
                      type: string
                    expires:
                      description: "From then on the load balancer is reported, and under `Block` not created again. Default: never."
                      format: date-time
                      nullable: true
                      type: string
                    kind:
                      description: "The kind of object that it holds for. Default: every kind."
                      enum:
                      - IngressController
                      - Service
                      - Ingress
                      - Gateway
                      - MultiClusterIngress
                      - GlobalAccelerator
                      - null
                      nullable: true
                      type: string
                    name:
                      description: |-
                        The Service, Ingress or Gateway, or the IngressController that owns the Service. Default: all
                        in the namespace.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The namespace that it holds for.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    ports:
                      description: The only ports that the load balancer may listen on, in place of the policy's.
                      items:
                        format: int32
                        maximum: 65535.0
                        minimum: 1.0
                        type: integer
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                    reason:
                      description: Why, for whoever reads the policy.
                      maxLength: 1024
                      nullable: true
                      type: string
                    sourceRanges:
                      description: The ranges that its sources have to lie in, in place of the policy's.
                      items:
                        maxLength: 49
                        pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                        type: string
                      maxItems: 256
                      minItems: 1
                      nullable: true
                      type: array
                  required:
                  - namespace
                  type: object
                type: array
              ingressClasses:
                description: The IngressClasses, and whether each builds load balancers.
                items:
                  properties:
                    hasLoadBalancer:
                      description: >-
                        Its Ingresses get a load balancer from their controller, and not through a
                        Service.
                      type: boolean
                    name:
                      description: The class's name.
                      type: string
                    scope:
                      description: The scope that its parameters set, whatever an Ingress says.
                      enum:
                      - External
                      - Internal
                      - null
                      nullable: true
                      type: string
                  required:
                  - hasLoadBalancer
                  - name
                  type: object
                type: array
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
              platform:
                description: The platform whose annotations count.
                nullable: true
                type: string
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
              warnings:
                description: The exceptions that need attention. It lists the 20 most urgent.
                items:
                  properties:
                    message:
                      description: It names the exception, and says what to do.
                      type: string
                    reason:
                      description: >-
                        The exception names a namespace that does not exist, expires within 14 days, or
                        has expired.
                      enum:
                      - NamespaceNotFound
                      - ExpiresSoon
                      - Expired
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ExposurePolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
