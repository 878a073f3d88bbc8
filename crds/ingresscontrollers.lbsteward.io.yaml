---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  name: ingresscontrollers.lbsteward.io
spec:
  group: lbsteward.io
  names:
    categories:
    - lbsteward
    kind: IngressController
    plural: ingresscontrollers
    shortNames:
    - lbic
    singular: ingresscontroller
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.loadBalancer.scope
      name: Scope
      type: string
    - jsonPath: .status.loadBalancer.address
      name: Address
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.serviceName
      name: Service
      priority: 1
      type: string
    - jsonPath: .status.scopeSource
      name: Scope-Source
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          An IngressController manages the LoadBalancer Service of an ingress router.
          lbsteward keeps the tags and the scope (internal or public) of that Service's cloud
          load balancer as you declare them.
        properties:
          spec:
            description: The ingress router, and the load balancer that you want in front of it.
            properties:
              adoptService:
                description: |-
                  A Service in this namespace that was created by hand, and that lbsteward takes over instead
                  of creating a new one. The Service keeps its node ports and its load balancer. This field
                  requires `selector`. Run `lbsteward import service` to print a spec that matches the Service
                  as it is.
                nullable: true
                properties:
                  name:
                    description: The name of the Service.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              clientTLS:
                description: |-
                  How the router verifies client certificates. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              closedClientConnectionPolicy:
                description: |-
                  What the router does when a client closes its connection early. This field applies only to
                  an OpenShift router shard, and has the same format as on OpenShift's IngressController.
                nullable: true
                type: string
              defaultCertificate:
                description: |-
                  The Secret that holds the router's default certificate. This field applies only to an
                  OpenShift router shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                default: Delete
                description: |-
                  What happens to the Service when you delete this IngressController. With `Delete`, lbsteward
                  deletes the Service, which also deletes the load balancer. With `Retain`, the Service stays.
                  If you delete the CRD itself, the Service stays in both cases.
                enum:
                - Delete
                - Retain
                type: string
              domain:
                description: |-
                  The router's DNS domain. lbsteward points the wildcard name `*.<domain>` at the load
                  balancer, with a DNSRecord on OpenShift and with external-dns annotations elsewhere. An
                  OpenShift router shard requires this field, and serves its Routes under this domain.
                maxLength: 251
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              endpointPublishingStrategy:
                description: |-
                  The scope, type and other settings of the load balancer. This field has the same format as
                  on OpenShift's IngressController.
                nullable: true
                properties:
                  loadBalancer:
                    description: The settings of the load balancer.
                    nullable: true
                    properties:
                      allowedSourceRanges:
                        description: |-
                          The address ranges that may connect to the load balancer, in CIDR notation. By default,
                          every address may connect.
                        items:
                          maxLength: 49
                          pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                          type: string
                        maxItems: 256
                        type: array
                      dnsManagementPolicy:
                        description: |-
                          Who maintains the DNS record for `spec.domain`. With `Managed`, which is the default,
                          lbsteward points the record at the load balancer. With `Unmanaged`, you do that yourself.
                        enum:
                        - Managed
                        - Unmanaged
                        - null
                        nullable: true
                        type: string
                      providerParameters:
                        description: Settings that are specific to one platform.
                        nullable: true
                        properties:
                          aws:
                            description: Settings for AWS.
                            nullable: true
                            properties:
                              classicLoadBalancer:
                                description: Settings that apply only if the type is `Classic`.
                                nullable: true
                                properties:
                                  connectionIdleTimeout:
                                    description: |-
                                      How long a connection may be idle before the load balancer closes it, such as `2m`. The
                                      maximum is `4000s`. If you omit this field or set it to `0s`, AWS's default applies.
                                    maxLength: 32
                                    nullable: true
                                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                                    type: string
                                  protocol:
                                    description: |-
                                      The protocol between the load balancer and the router. Set it to `PROXY` if the router
                                      expects the PROXY protocol. The default is `PROXY` for an OpenShift router shard, and `TCP`
                                      for any other router.
                                    enum:
                                    - TCP
                                    - PROXY
                                    - ""
                                    - null
                                    nullable: true
                                    type: string
                                  subnets:
                                    description: |-
                                      The subnets in which the load balancer is placed. By default, the controller that creates
                                      the load balancer chooses them. Changing them requires a new load balancer.
                                    nullable: true
                                    properties:
                                      ids:
                                        description: The IDs of the subnets. `ids` and `names` together may have at most 10 entries.
                                        items:
                                          maxLength: 64
                                          pattern: ^subnet-[0-9a-zA-Z]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                      names:
                                        description: The names of the subnets, as given by their `Name` tag.
                                        items:
                                          maxLength: 256
                                          pattern: ^[^,]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                    type: object
                                type: object
                              networkLoadBalancer:
                                description: Settings that apply only if the type is `NLB`.
                                nullable: true
                                properties:
                                  eipAllocations:
                                    description: |-
                                      The allocation IDs of the load balancer's Elastic IPs, one for each subnet. You cannot use
                                      them with the scope `Internal`. Changing them requires a new load balancer.
                                    items:
                                      maxLength: 64
                                      pattern: ^eipalloc-[0-9a-zA-Z]+$
                                      type: string
                                    maxItems: 10
                                    type: array
                                  protocol:
                                    description: |-
                                      How the router learns the client's address. With `PROXY`, the NLB sends the PROXY protocol.
                                      With `TCP`, the NLB preserves the client's IP address as the source address.

                                      If you omit this field, the target groups keep the defaults of the controller that creates
                                      them. A new OpenShift router shard gets the protocol that OpenShift would choose.
                                    enum:
                                    - TCP
                                    - PROXY
                                    - ""
                                    - null
                                    nullable: true
                                    type: string
                                  subnets:
                                    description: |-
                                      The subnets in which the load balancer is placed. By default, the controller that creates
                                      the load balancer chooses them. Changing them requires a new load balancer.
                                    nullable: true
                                    properties:
                                      ids:
                                        description: The IDs of the subnets. `ids` and `names` together may have at most 10 entries.
                                        items:
                                          maxLength: 64
                                          pattern: ^subnet-[0-9a-zA-Z]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                      names:
                                        description: The names of the subnets, as given by their `Name` tag.
                                        items:
                                          maxLength: 256
                                          pattern: ^[^,]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                    type: object
                                type: object
                              type:
                                description: |-
                                  The type of load balancer. Changing it requires a new load balancer.

                                  If you omit this field, the type comes from `spec.service.annotations`. If those do not set
                                  it, a new OpenShift router shard gets the type that OpenShift would choose, and any other
                                  router gets `Classic`.
                                enum:
                                - Classic
                                - NLB
                                - null
                                nullable: true
                                type: string
                            type: object
                          gcp:
                            description: Settings for Google Cloud.
                            nullable: true
                            properties:
                              clientAccess:
                                description: |-
                                  Which regions can reach an internal load balancer. `Global` allows clients from every
                                  region, and `Local` only from the load balancer's own region. This field is ignored unless
                                  the scope is `Internal`.
                                enum:
                                - Global
                                - Local
                                - null
                                nullable: true
                                type: string
                            type: object
                          ibm:
                            description: Settings for IBM Cloud and PowerVS.
                            nullable: true
                            properties:
                              protocol:
                                description: |-
                                  The protocol between the load balancer and the router. Set it to `PROXY` if the router
                                  expects the PROXY protocol. The default is `TCP`.
                                enum:
                                - TCP
                                - PROXY
                                - ""
                                - null
                                nullable: true
                                type: string
                            type: object
                          openstack:
                            description: Settings for OpenStack.
                            nullable: true
                            properties:
                              floatingIP:
                                description: |-
                                  The floating IP address of the load balancer. You cannot use it with the scope `Internal`.
                                  Changing it requires a new load balancer.
                                maxLength: 45
                                nullable: true
                                type: string
                            type: object
                          type:
                            description: >-
                              The platform that these settings are for. It must be the platform that the
                              cluster runs on.
                            enum:
                            - AWS
                            - Azure
                            - BareMetal
                            - GCP
                            - IBM
                            - Nutanix
                            - OpenStack
                            - VSphere
                            - null
                            nullable: true
                            type: string
                        type: object
                      scope:
                        description: |-
                          Whether the load balancer is public (`External`) or reachable only from the cluster's
                          private network (`Internal`). On most platforms, changing the scope requires a new load
                          balancer.

                          If you omit this field, the scope comes from `spec.service.annotations`, or else is
                          `External`. Removing the field never makes an internal load balancer public without your
                          approval.
                        enum:
                        - External
                        - Internal
                        - null
                        nullable: true
                        type: string
                    type: object
                  type:
                    default: LoadBalancerService
                    description: |-
                      How the router is exposed. lbsteward supports only `LoadBalancerService`, because
                      OpenShift's other strategies use no load balancer.
                    enum:
                    - LoadBalancerService
                    type: string
                type: object
              existingService:
                description: |-
                  A Service in this namespace that another tool or team owns. lbsteward adds annotations,
                  labels and tags to that Service. It never creates, deletes or replaces the Service, and
                  never changes its scope. You cannot combine this field with `selector`.
                nullable: true
                properties:
                  name:
                    description: The name of the Service.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              haproxyVersion:
                description: |-
                  The version of HAProxy that the router runs. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                nullable: true
                type: string
              httpCompression:
                description: |-
                  Which HTTP responses the router compresses. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              httpEmptyRequestsPolicy:
                description: |-
                  What the router does with a connection that sends no request. This field applies only to an
                  OpenShift router shard, and has the same format as on OpenShift's IngressController.
                nullable: true
                type: string
              httpErrorCodePages:
                description: |-
                  The router's custom error pages. This field applies only to an OpenShift router shard, and
                  has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              httpHeaders:
                description: |-
                  How the router handles HTTP headers. This field applies only to an OpenShift router shard,
                  and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              idleConnectionTerminationPolicy:
                description: |-
                  When the router closes idle connections. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                nullable: true
                type: string
              logging:
                description: |-
                  The router's access logs. This field applies only to an OpenShift router shard, and has the
                  same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              namespaceSelector:
                description: |-
                  Selects the namespaces whose Routes the router serves. This field applies only to an
                  OpenShift router shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nodePlacement:
                description: |-
                  The nodes on which the router pods run. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                default: false
                description: |-
                  If true, lbsteward changes neither the Service nor the load balancer. It still reports on
                  both. Deleting a paused IngressController still deletes its Service, unless `deletionPolicy`
                  is `Retain`.
                type: boolean
              ports:
                description: |-
                  The ports of the load balancer. The default is two ports, `http` (80) and `https` (443),
                  which forward to the pod ports with the same names.
                items:
                  description: A port of the load balancer.
                  properties:
                    appProtocol:
                      description: |-
                        The application protocol of the port. lbsteward copies it to `appProtocol` of the Service's
                        port.
                      maxLength: 317
                      minLength: 1
                      nullable: true
                      type: string
                    name:
                      description: The name of the port. It is required if there is more than one port.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodePort:
                      description: |-
                        A fixed node port. If you omit it, Kubernetes picks a node port, and lbsteward keeps that
                        one.
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    port:
                      description: The port that the load balancer listens on.
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    protocol:
                      default: TCP
                      description: The IP protocol of the port.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                    targetPort:
                      description: >-
                        The number or name of the port on the router's pods. The default is the value
                        of `port`.
                      maxLength: 15
                      maximum: 65535.0
                      minLength: 1
                      minimum: 1.0
                      nullable: true
                      x-kubernetes-int-or-string: true
                  required:
                  - port
                  type: object
                maxItems: 50
                minItems: 1
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: each combination of port and protocol may appear only once
                  rule: self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))
                - message: each of several ports needs a name of its own
                  rule: >-
                    size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) &&
                    a.name == b.name))
              replacement:
                description: |-
                  How lbsteward replaces the load balancer when a change cannot be applied to the existing
                  one, such as a change of scope on AWS.
                nullable: true
                properties:
                  approval:
                    default: Manual
                    description: |-
                      Whether a replacement waits for your approval. With `Manual`, it waits until you run
                      `lbsteward approve`, or set the annotation `lbsteward.io/approve-replacement` to the value
                      of `status.pendingReplacement.id`. With `Automatic`, a replacement that an edit of the spec
                      asks for starts at once.

                      Even with `Automatic`, a replacement needs your approval in five cases: you removed
                      `scope: Internal` instead of changing it to `External`; you aborted the change before; the
                      Service was adopted; the change comes from a TagPolicy's annotation; or the real load
                      balancer has another scope or type than its Service asked for.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                  drain:
                    default: 5m
                    description: |-
                      How long the old load balancer keeps running after DNS has moved to the new one, such as
                      `15m`. Make it longer than your DNS TTL and your longest connection.
                    maxLength: 32
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  strategy:
                    default: BlueGreen
                    description: |-
                      The order of the steps. `BlueGreen` creates the new load balancer before it deletes the old
                      one. `Recreate` deletes the old one first, so traffic is dropped until the new one is ready.
                    enum:
                    - BlueGreen
                    - Recreate
                    type: string
                type: object
              replicas:
                description: The number of router pods. This field applies only to an OpenShift router shard.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              routeAdmission:
                description: |-
                  The rules by which the router admits Routes. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              routeSelector:
                description: |-
                  Selects the Routes that the router serves. This field applies only to an OpenShift router
                  shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selector:
                additionalProperties:
                  maxLength: 63
                  pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                  type: string
                description: |-
                  The labels of the router's pods. lbsteward creates and manages a Service named `<name>-lb`
                  that selects these pods.

                  On OpenShift, an IngressController that has neither `selector` nor `existingService`
                  declares a router shard, and OpenShift runs the router pods for it. Such an
                  IngressController must be in the namespace `openshift-ingress` or
                  `openshift-ingress-operator`.
                maxProperties: 64
                minProperties: 1
                type: object
              service:
                description: Annotations, labels and settings that lbsteward copies to the Service.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: |-
                      Annotations for the Service. lbsteward copies them unchanged, with one exception: if you set
                      the platform's tags annotation here, its tags are merged with the tags from other sources.
                    maxProperties: 256
                    type: object
                  externalTrafficPolicy:
                    description: |-
                      The Service's `externalTrafficPolicy`. `Local` sends traffic only to nodes that run a router
                      pod, and `Cluster` sends it to all nodes. The default is `Cluster` on IBM Cloud and PowerVS,
                      and `Local` everywhere else.
                    enum:
                    - Local
                    - Cluster
                    - null
                    nullable: true
                    type: string
                  ipFamilyPolicy:
                    description: |-
                      Whether the Service is single-stack or dual-stack. If you remove this field later, the
                      Service keeps its current setting.
                    enum:
                    - SingleStack
                    - PreferDualStack
                    - RequireDualStack
                    - null
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                      type: string
                    description: >-
                      Labels for the Service. The IngressController's own labels are not copied to
                      the Service.
                    maxProperties: 64
                    type: object
                  loadBalancerClass:
                    description: |-
                      The Service's `loadBalancerClass`, which selects the controller that creates the load
                      balancer. Changing it requires a new load balancer.
                    maxLength: 317
                    minLength: 1
                    nullable: true
                    type: string
                  loadBalancerIP:
                    description: The IP address to request for the load balancer, on platforms that support this.
                    maxLength: 45
                    minLength: 2
                    nullable: true
                    type: string
                type: object
              tags:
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
                  The cloud tags for the load balancer and for its listeners, target groups and security
                  groups. A key has 1 to 128 characters, and a value has at most 256. Both may contain
                  letters, digits, spaces and `_ . : / = + - @`. Values are strings, so quote values such as
                  `"true"` and `"0123"`.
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
              tlsSecurityProfile:
                description: |-
                  The TLS versions and ciphers that the router accepts. This field applies only to an
                  OpenShift router shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tuningOptions:
                description: |-
                  The router's timeouts and limits. This field applies only to an OpenShift router shard, and
                  has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              unsupportedConfigOverrides:
                description: |-
                  Router settings that OpenShift does not support officially. This field applies only to an
                  OpenShift router shard, and has the same format as on OpenShift's IngressController.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: give selector or existingService, not both
              rule: "!has(self.selector) || !has(self.existingService)"
            - message: adoptService needs a selector; lbsteward import service prints both
              rule: "!has(self.adoptService) || has(self.selector)"
          status:
            description: What lbsteward last read from the Service and the cloud.
            nullable: true
            properties:
              conditions:
                description: |-
                  The conditions of this object. `Admitted` reports whether the spec is accepted, and
                  `PolicyCompliant` whether all policies are met. `LoadBalancerReady` reports whether the load
                  balancer is provisioned, `TagsSynced` whether it has its tags, and `UpToDate` whether the
                  spec is fully applied. On OpenShift, there are also `RouterReady` and `DnsPublished`.
                  `Ready` summarizes all the others.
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
              lastAdmitted:
                description: |-
                  lbsteward's internal copy of the Service, as of the last spec that it accepted. lbsteward
                  recreates a deleted Service from this copy if the current spec is invalid. It also does so
                  if the load balancer was internal and the spec no longer sets a scope, because the default
                  scope would make it public. The format can change, so do not rely on it.
                nullable: true
                type: string
              loadBalancer:
                description: The load balancer of the Service in `serviceName`.
                nullable: true
                properties:
                  address:
                    description: The host name or IP address of the load balancer.
                    nullable: true
                    type: string
                  id:
                    description: |-
                      The cloud's identifier for the load balancer. It is present only on platforms where
                      lbsteward reads the cloud's API. On AWS, it is the name of a Classic load balancer or the
                      ARN of an NLB.
                    nullable: true
                    type: string
                  listeners:
                    description: The ports that the load balancer listens on, and who can connect to each.
                    items:
                      description: One port of a load balancer, and who can connect to it.
                      properties:
                        basis:
                          description: |-
                            Where this information comes from. `ReadBack` means that lbsteward read it from the cloud.
                            `Declared` means that the Service requests it, and lbsteward has not confirmed it.
                          enum:
                          - Declared
                          - ReadBack
                          type: string
                        clusterSources:
                          description: |-
                            Sources that belong to the cluster itself: the controllers' health checks, and the cluster's
                            own security groups and subnets. They can connect too, but never count as a policy
                            violation.
                          items:
                            type: string
                          type: array
                        minTLS:
                          description: |-
                            The oldest TLS version that the listener accepts, or `unknown`. This field is absent if the
                            listener does not terminate TLS.
                          nullable: true
                          type: string
                        note:
                          description: An explanation of why `sources` or `minTLS` is `unknown`.
                          nullable: true
                          type: string
                        port:
                          description: The port that clients connect to.
                          format: int32
                          type: integer
                        protocol:
                          description: The listener's protocol, such as `TCP`, `TLS` or `HTTPS`.
                          type: string
                        redirects:
                          description: True if the listener answers plain HTTP only with a redirect to HTTPS.
                          type: boolean
                        sources:
                          description: |-
                            The CIDR ranges and the IDs of the security groups that can connect. The entry `unknown`
                            means that lbsteward could not determine all sources, so others may be able to connect too.
                          items:
                            type: string
                          type: array
                      required:
                      - basis
                      - port
                      - protocol
                      - redirects
                      - sources
                      type: object
                    type: array
                  scope:
                    description: |-
                      Whether the load balancer is public (`External`) or private (`Internal`).
                      `status.scopeSource` shows whether this value comes from the cloud, from the IP address or
                      from the Service.
                    enum:
                    - External
                    - Internal
                    - null
                    nullable: true
                    type: string
                  type:
                    description: |-
                      The type of the load balancer as read from AWS: `Classic` or `NLB`. It is absent on other
                      platforms.
                    nullable: true
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              pendingReplacement:
                description: |-
                  A requested change that requires a new load balancer or an approval, and that is not
                  complete yet.
                nullable: true
                properties:
                  becomesPublic:
                    description: True if the change makes the load balancer public.
                    type: boolean
                  changes:
                    description: "The properties that change, such as `scope: External to Internal`."
                    items:
                      type: string
                    type: array
                  id:
                    description: |-
                      An ID that is valid only for this change to this Service. To approve the change, pass the ID
                      to `lbsteward approve --id`, or put it in the annotation `lbsteward.io/approve-replacement`.
                    type: string
                  method:
                    description: |-
                      How lbsteward applies the change. `BlueGreen` and `Recreate` are described under
                      `spec.replacement.strategy`. `InPlace` edits the current Service. `BesideExisting` is used
                      when you replace `spec.existingService` with `spec.selector`. It creates a second load
                      balancer, and leaves the existing Service untouched.
                    enum:
                    - InPlace
                    - BesideExisting
                    - BlueGreen
                    - Recreate
                    - null
                    nullable: true
                    type: string
                  note:
                    description: |-
                      Additional information to read before you approve, such as why the change is needed although
                      nobody edited the spec.
                    nullable: true
                    type: string
                  request:
                    description: |-
                      A description of what you are asked to approve. It is present only while the change waits
                      for nothing but your approval.
                    nullable: true
                    type: string
                required:
                - changes
                - id
                type: object
              replacement:
                description: The progress of the load balancer's replacement.
                nullable: true
                properties:
                  drainUntil:
                    description: |-
                      The time at which the drain period ends. lbsteward does not delete the old Service before
                      then.
                    format: date-time
                    nullable: true
                    type: string
                  from:
                    description: The old Service, which is being replaced.
                    properties:
                      address:
                        description: The host name or IP address of the Service's load balancer.
                        nullable: true
                        type: string
                      serviceName:
                        description: The name of the Service.
                        type: string
                    required:
                    - serviceName
                    type: object
                  phase:
                    description: |-
                      The current step. The strategy `BlueGreen` goes through `AwaitingApproval`, `Building` (the
                      new load balancer is created and checked), `Switching` (DNS moves to it), `Draining` (the
                      old one serves its remaining clients) and `Removing` (the old Service is deleted). The
                      strategy `Recreate` has only `AwaitingApproval` and `Removing`.
                    enum:
                    - AwaitingApproval
                    - Building
                    - Switching
                    - Draining
                    - Removing
                    type: string
                  to:
                    description: The new Service. It is absent until that Service has been created.
                    nullable: true
                    properties:
                      address:
                        description: The host name or IP address of the Service's load balancer.
                        nullable: true
                        type: string
                      serviceName:
                        description: The name of the Service.
                        type: string
                    required:
                    - serviceName
                    type: object
                  waitingFor:
                    description: |-
                      The checks (gates) that the new load balancer has not passed yet. It needs an address
                      (`Address`), and must be active in the cloud (`Active`). It must have the requested scope
                      (`Scope`), its tags (`Tags`) and healthy targets (`HealthyTargets`). On OpenShift, its DNS
                      record must be published (`DnsPublished`).
                    items:
                      description: A check that the new load balancer must pass during a replacement.
                      enum:
                      - Address
                      - Active
                      - Scope
                      - Tags
                      - HealthyTargets
                      - DnsPublished
                      type: string
                    type: array
                required:
                - from
                - phase
                type: object
              scopeSource:
                description: |-
                  How lbsteward determined `loadBalancer.scope`. `Verified` means that it read the scope from
                  the cloud. `Address` means that it derived the scope from the load balancer's IP address.
                  `Declared` means that the Service requests this scope, and lbsteward has not confirmed it.
                enum:
                - Verified
                - Declared
                - Address
                - null
                nullable: true
                type: string
              serviceName:
                description: |-
                  The name of the Service that carries the traffic. The name can change when the load balancer
                  is replaced.
                nullable: true
                type: string
              tags:
                description: |-
                  The tags that lbsteward maintains on the load balancer. The condition `TagsSynced` reports
                  whether the load balancer really has them.
                items:
                  description: A tag that lbsteward maintains on the load balancer.
                  properties:
                    afterCreation:
                      description: |-
                        True if the Service's tags annotation cannot express this tag. A new load balancer is then
                        created without the tag, and lbsteward adds it through the cloud's API right afterwards.
                      type: boolean
                    key:
                      description: The key of the tag.
                      type: string
                    source:
                      description: |-
                        Where the value comes from, such as `spec.tags` or `TagPolicy/NAME:enforced`. `Retained`
                        means that a policy no longer sets the tag, and lbsteward keeps its last value.
                      type: string
                    value:
                      description: The value of the tag.
                      type: string
                  required:
                  - key
                  - source
                  - value
                  type: object
                type: array
              warnings:
                description: |-
                  Warnings about the running load balancer. They list settings that lbsteward would refuse for
                  a new load balancer.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: IngressController
        type: object
    served: true
    storage: true
    subresources:
      status: {}
