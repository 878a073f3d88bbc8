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
          An ExposurePolicy defines which load balancers may be public and who may
          connect to them. It covers every load balancer in the selected namespaces, whoever
          created it, and reports those that violate its rules.
        properties:
          spec:
            description: >-
              The namespaces that the policy covers, and the rules for the load balancers in
              them.
            properties:
              allowedScopes:
                default:
                - Internal
                description: |-
                  The scopes that a load balancer may have. `External` means public, and `Internal` means
                  reachable only from a private network.
                items:
                  description: |-
                    Whether a load balancer is public (`External`) or reachable only from a private network
                    (`Internal`).
                  enum:
                  - External
                  - Internal
                  type: string
                maxItems: 2
                minItems: 1
                type: array
              exceptions:
                description: |-
                  The load balancers that are exempt from `allowedScopes`. An exception can also replace the
                  allowed ports and source ranges. It never lifts `minTLS` or `require`.
                items:
                  description: >-
                    An exception to the policy, for one object or for several objects in one
                    namespace.
                  properties:
                    approvedBy:
                      description: >-
                        Who approved the exception. lbsteward shows this text in reports, and does not
                        verify it.
                      maxLength: 256
                      nullable: true
                      type: string
                    expires:
                      description: |-
                        The time at which the exception ends. From then on, the load balancer keeps running but is
                        reported as a violation. With `onViolation: Block`, it also cannot be created again once it
                        is deleted. By default, the exception never ends.
                      format: date-time
                      nullable: true
                      type: string
                    kind:
                      description: >-
                        The kind of object that the exception applies to. By default, it applies to
                        every kind.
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
                        The name of the object that the exception applies to. For a Service that an
                        IngressController owns, you can give the name of the IngressController. By default, the
                        exception applies to every name in the namespace.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The namespace that the exception applies to.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    ports:
                      description: >-
                        The ports that the load balancer may listen on. This list replaces the policy's
                        `ports`.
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
                      description: >-
                        Why the exception exists, such as a ticket number. lbsteward shows this text in
                        reports.
                      maxLength: 1024
                      nullable: true
                      type: string
                    sourceRanges:
                      description: |-
                        The address ranges from which the load balancer may accept traffic, in CIDR notation. This
                        list replaces the policy's `sourceRanges`.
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
                description: |-
                  The rules for the ports, sources, TLS version and settings of every public load balancer.
                  They also apply to a load balancer that is public because of an exception. If the exception
                  sets `ports` or `sourceRanges`, that list replaces the one of the same name here, and the
                  other rules still apply.
                nullable: true
                properties:
                  minTLS:
                    description: |-
                      The oldest TLS version that a listener may accept. If you set this field, a plain HTTP
                      listener must redirect to HTTPS. A listener that only passes TCP through is not checked.
                    enum:
                    - "1.0"
                    - "1.1"
                    - "1.2"
                    - "1.3"
                    - null
                    nullable: true
                    type: string
                  ports:
                    description: The ports that a load balancer may listen on. By default, all ports are allowed.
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
                    description: |-
                      The load balancer settings that must be turned on. A setting is not checked on a type of
                      load balancer that lacks it, such as `DeletionProtection` on an AWS Classic load balancer.
                    items:
                      description: A load balancer setting that a policy can require.
                      enum:
                      - AccessLogs
                      - DeletionProtection
                      type: string
                    maxItems: 2
                    type: array
                  sourceRanges:
                    description: |-
                      The address ranges from which a load balancer may accept traffic, in CIDR notation. Every
                      source that a listener allows must be inside these ranges. By default, all sources are
                      allowed.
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
                description: >-
                  The rules for the ports, sources, TLS version and settings of every internal
                  load balancer.
                nullable: true
                properties:
                  minTLS:
                    description: |-
                      The oldest TLS version that a listener may accept. If you set this field, a plain HTTP
                      listener must redirect to HTTPS. A listener that only passes TCP through is not checked.
                    enum:
                    - "1.0"
                    - "1.1"
                    - "1.2"
                    - "1.3"
                    - null
                    nullable: true
                    type: string
                  ports:
                    description: The ports that a load balancer may listen on. By default, all ports are allowed.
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
                    description: |-
                      The load balancer settings that must be turned on. A setting is not checked on a type of
                      load balancer that lacks it, such as `DeletionProtection` on an AWS Classic load balancer.
                    items:
                      description: A load balancer setting that a policy can require.
                      enum:
                      - AccessLogs
                      - DeletionProtection
                      type: string
                    maxItems: 2
                    type: array
                  sourceRanges:
                    description: |-
                      The address ranges from which a load balancer may accept traffic, in CIDR notation. Every
                      source that a listener allows must be inside these ranges. By default, all sources are
                      allowed.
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
                  lbsteward also refuses to create a load balancer that violates the policy, or to open such a
                  load balancer to more clients. An existing load balancer is never deleted.

                  To block objects other than the Services of IngressControllers, install lbsteward's
                  admission policy too.
                enum:
                - Report
                - Block
                type: string
            type: object
          status:
            description: >-
              How many load balancers comply with the policy, and the facts that lbsteward
              used to check them.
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
              exceptions:
                description: The exceptions that have not expired.
                items:
                  description: >-
                    An exception to the policy, for one object or for several objects in one
                    namespace.
                  properties:
                    approvedBy:
                      description: >-
                        Who approved the exception. lbsteward shows this text in reports, and does not
                        verify it.
                      maxLength: 256
                      nullable: true
                      type: string
                    expires:
                      description: |-
                        The time at which the exception ends. From then on, the load balancer keeps running but is
                        reported as a violation. With `onViolation: Block`, it also cannot be created again once it
                        is deleted. By default, the exception never ends.
                      format: date-time
                      nullable: true
                      type: string
                    kind:
                      description: >-
                        The kind of object that the exception applies to. By default, it applies to
                        every kind.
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
                        The name of the object that the exception applies to. For a Service that an
                        IngressController owns, you can give the name of the IngressController. By default, the
                        exception applies to every name in the namespace.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The namespace that the exception applies to.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    ports:
                      description: >-
                        The ports that the load balancer may listen on. This list replaces the policy's
                        `ports`.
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
                      description: >-
                        Why the exception exists, such as a ticket number. lbsteward shows this text in
                        reports.
                      maxLength: 1024
                      nullable: true
                      type: string
                    sourceRanges:
                      description: |-
                        The address ranges from which the load balancer may accept traffic, in CIDR notation. This
                        list replaces the policy's `sourceRanges`.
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
                description: The cluster's IngressClasses, and whether each one creates load balancers.
                items:
                  description: What lbsteward knows about one IngressClass.
                  properties:
                    hasLoadBalancer:
                      description: |-
                        True if the class's controller creates load balancers for Ingresses directly, and not
                        through a Service.
                      type: boolean
                    name:
                      description: The name of the IngressClass.
                      type: string
                    scope:
                      description: |-
                        The scope that the class or its parameters set for all its Ingresses. It overrides what an
                        Ingress specifies.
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
                description: The number of objects that the policy covers.
                format: int64
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              platform:
                description: |-
                  The platform that lbsteward runs for, such as `aws`. It determines which annotations make a
                  load balancer internal.
                nullable: true
                type: string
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
              warnings:
                description: |-
                  Warnings about exceptions that need your attention. At most 20 are listed, with the most
                  urgent first.
                items:
                  description: A warning about one exception.
                  properties:
                    message:
                      description: A message that identifies the exception and explains what to do.
                      type: string
                    reason:
                      description: |-
                        Why the exception needs attention. Its namespace does not exist (`NamespaceNotFound`), it
                        expires within 14 days (`ExpiresSoon`), or it has expired (`Expired`).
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
