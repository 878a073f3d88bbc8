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
          Keeps the LoadBalancer Service of an ingress router, and the cloud load
          balancer behind it, tagged and scoped as declared.
        properties:
          spec:
            description: The router, and the load balancer wanted in front of it.
            properties:
              adoptService:
                description: |-
                  Beside `selector`: a hand-made Service in this namespace that lbsteward takes over, with its
                  node ports and its load balancer, in place of creating one. `lbsteward import service` prints
                  a spec that changes nothing.
                nullable: true
                properties:
                  name:
                    description: The Service's name.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              clientTLS:
                description: "For a shard, as on OpenShift's IngressController: client certificates."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              closedClientConnectionPolicy:
                description: "For a shard, as on OpenShift's IngressController: what happens when a client closes early."
                nullable: true
                type: string
              defaultCertificate:
                description: "For a shard, as on OpenShift's IngressController: the Secret with its default certificate."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                default: Delete
                description: |-
                  With `Delete`, the operator deletes the Service, and so the load balancer, when this object is
                  deleted. With `Retain`, the Service stays. Deleting the CRD keeps the Service in both cases.
                enum:
                - Delete
                - Retain
                type: string
              domain:
                description: |-
                  `*.<domain>` is pointed at the load balancer: by a DNSRecord on OpenShift, by external-dns
                  elsewhere. A shard serves Routes under it.
                maxLength: 251
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              endpointPublishingStrategy:
                description: The kind of load balancer, spelled as on OpenShift's IngressController.
                nullable: true
                properties:
                  loadBalancer:
                    description: Settings of the load balancer.
                    nullable: true
                    properties:
                      allowedSourceRanges:
                        description: "The only address ranges that may connect, in CIDR notation. Default: all."
                        items:
                          maxLength: 49
                          pattern: ^[0-9a-fA-F:.]+/[0-9]+$
                          type: string
                        maxItems: 256
                        type: array
                      dnsManagementPolicy:
                        description: "`Unmanaged` leaves the DNS of `spec.domain` to you. Default: `Managed`."
                        enum:
                        - Managed
                        - Unmanaged
                        - null
                        nullable: true
                        type: string
                      providerParameters:
                        description: Settings for one platform.
                        nullable: true
                        properties:
                          aws:
                            description: Settings for AWS.
                            nullable: true
                            properties:
                              classicLoadBalancer:
                                description: Settings that apply while the type is `Classic`.
                                nullable: true
                                properties:
                                  connectionIdleTimeout:
                                    description: "How long a connection may be idle, such as `2m`; at most 4000s. Default, or `0s`: AWS's own."
                                    maxLength: 32
                                    nullable: true
                                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                                    type: string
                                  protocol:
                                    description: "`PROXY` if the router expects the PROXY protocol. Default: `PROXY` for a shard, else `TCP`."
                                    enum:
                                    - TCP
                                    - PROXY
                                    - ""
                                    - null
                                    nullable: true
                                    type: string
                                  subnets:
                                    description: |-
                                      Where the load balancer stands. Default: found by the cloud controller. A change needs a new
                                      load balancer.
                                    nullable: true
                                    properties:
                                      ids:
                                        description: Subnets by ID. With `names`, at most 10.
                                        items:
                                          maxLength: 64
                                          pattern: ^subnet-[0-9a-zA-Z]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                      names:
                                        description: Subnets by their `Name` tag.
                                        items:
                                          maxLength: 256
                                          pattern: ^[^,]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                    type: object
                                type: object
                              networkLoadBalancer:
                                description: Settings that apply while the type is `NLB`.
                                nullable: true
                                properties:
                                  eipAllocations:
                                    description: >-
                                      Elastic IPs, one for each subnet; not with scope `Internal`. A change needs a
                                      new load balancer.
                                    items:
                                      maxLength: 64
                                      pattern: ^eipalloc-[0-9a-zA-Z]+$
                                      type: string
                                    maxItems: 10
                                    type: array
                                  protocol:
                                    description: |-
                                      `PROXY` sends the PROXY protocol, and `TCP` keeps the client's address instead. Default: the
                                      target groups are left as their controller makes them, or as OpenShift would make a new shard's.
                                    enum:
                                    - TCP
                                    - PROXY
                                    - ""
                                    - null
                                    nullable: true
                                    type: string
                                  subnets:
                                    description: |-
                                      Where the load balancer stands. Default: found by the cloud controller. A change needs a new
                                      load balancer.
                                    nullable: true
                                    properties:
                                      ids:
                                        description: Subnets by ID. With `names`, at most 10.
                                        items:
                                          maxLength: 64
                                          pattern: ^subnet-[0-9a-zA-Z]+$
                                          type: string
                                        maxItems: 10
                                        type: array
                                      names:
                                        description: Subnets by their `Name` tag.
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
                                  The kind of load balancer. Default: what `service.annotations` say, else what OpenShift would
                                  give a new shard, else `Classic`. A change needs a new load balancer.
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
                                description: "With scope `Internal`: `Global` admits clients from every region, `Local` from its own."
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
                                description: "`PROXY` if the router expects the PROXY protocol. Default: `TCP`."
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
                                description: >-
                                  The floating IP to use; not with scope `Internal`. A change needs a new load
                                  balancer.
                                maxLength: 45
                                nullable: true
                                type: string
                            type: object
                          type:
                            description: The platform that these settings are for. It must be the cluster's.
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
                          `Internal` is reachable only from the cluster's private network. Default: what
                          `service.annotations` say, else `External`; that default never makes an internal load balancer
                          public without an approval. Most platforms need a new load balancer to change it.
                        enum:
                        - External
                        - Internal
                        - null
                        nullable: true
                        type: string
                    type: object
                  type:
                    default: LoadBalancerService
                    description: >-
                      How the router is published. Only `LoadBalancerService` involves a load
                      balancer.
                    enum:
                    - LoadBalancerService
                    type: string
                type: object
              existingService:
                description: |-
                  In place of `selector`: a Service in this namespace that someone else owns. lbsteward adds
                  annotations, labels and tags, and never creates, deletes, replaces or re-scopes it.
                nullable: true
                properties:
                  name:
                    description: The Service's name.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              haproxyVersion:
                description: "For a shard, as on OpenShift's IngressController: the version of HAProxy."
                nullable: true
                type: string
              httpCompression:
                description: "For a shard, as on OpenShift's IngressController: compression."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              httpEmptyRequestsPolicy:
                description: "For a shard, as on OpenShift's IngressController: what happens to empty requests."
                nullable: true
                type: string
              httpErrorCodePages:
                description: "For a shard, as on OpenShift's IngressController: error pages."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              httpHeaders:
                description: "For a shard, as on OpenShift's IngressController: HTTP headers."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              idleConnectionTerminationPolicy:
                description: "For a shard, as on OpenShift's IngressController: when idle connections end."
                nullable: true
                type: string
              logging:
                description: "For a shard, as on OpenShift's IngressController: access logs."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              namespaceSelector:
                description: "For a shard, as on OpenShift's IngressController: the namespaces whose Routes it serves."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nodePlacement:
                description: "For a shard, as on OpenShift's IngressController: where the routers run."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                default: false
                description: >-
                  While true, lbsteward reports on the Service and the load balancer but writes
                  to neither.
                type: boolean
              ports:
                description: "Ports of the load balancer. Default: `http` 80 and `https` 443, to the pod ports of those names."
                items:
                  properties:
                    appProtocol:
                      description: The application protocol, as on a Service port.
                      maxLength: 317
                      minLength: 1
                      nullable: true
                      type: string
                    name:
                      description: Name of the port; needed when there are several.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodePort:
                      description: "A fixed node port. Default: Kubernetes picks one, which then stays."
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
                      description: The IP protocol.
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                    targetPort:
                      description: "Number or name of the port on the router's pods. Default: the same as `port`."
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
                - message: each port and protocol may stand once
                  rule: self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))
                - message: each of several ports needs a name of its own
                  rule: >-
                    size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) &&
                    a.name == b.name))
              replacement:
                description: What happens when an edit needs a new load balancer.
                nullable: true
                properties:
                  approval:
                    default: Manual
                    description: |-
                      `Manual` waits until the annotation `lbsteward.io/approve-replacement` holds
                      `status.pendingReplacement.id`. `Automatic` goes ahead at once with what an edit says, but
                      not with a dropped `scope: Internal`, a change that was aborted, or one to an adopted Service.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                  drain:
                    default: 5m
                    description: How long the old load balancer stays after DNS has moved to the new one.
                    maxLength: 32
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  strategy:
                    default: BlueGreen
                    description: |-
                      `BlueGreen` builds the new load balancer before it removes the old one. `Recreate` removes the
                      old one first, and drops traffic in between.
                    enum:
                    - BlueGreen
                    - Recreate
                    type: string
                type: object
              replicas:
                description: "For a shard: how many routers run."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              routeAdmission:
                description: "For a shard, as on OpenShift's IngressController: which Routes are admitted."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              routeSelector:
                description: "For a shard, as on OpenShift's IngressController: the Routes that it serves."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selector:
                additionalProperties:
                  maxLength: 63
                  pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                  type: string
                description: |-
                  Labels of the router's pods. lbsteward owns a Service named `<name>-lb` in front of them.
                  Without it, in OpenShift's namespace `openshift-ingress` or `openshift-ingress-operator`, this object
                  is a router shard.
                maxProperties: 64
                minProperties: 1
                type: object
              service:
                description: Metadata and settings that go to the Service as they are.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: |-
                      Annotations for the Service, copied byte for byte. Tags in the platform's tags annotation
                      are merged with the other tags.
                    maxProperties: 256
                    type: object
                  externalTrafficPolicy:
                    description: |-
                      `Local` sends traffic only to nodes that run a router pod. Default: `Local`; on IBM Cloud and
                      PowerVS, `Cluster`.
                    enum:
                    - Local
                    - Cluster
                    - null
                    nullable: true
                    type: string
                  ipFamilyPolicy:
                    description: >-
                      Whether the Service is single-stack or dual-stack. Dropping this field leaves
                      the Service as it is.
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
                    description: Labels for the Service. The labels of this object are not copied.
                    maxProperties: 64
                    type: object
                  loadBalancerClass:
                    description: >-
                      The controller that is to build the load balancer. A change needs a new load
                      balancer.
                    maxLength: 317
                    minLength: 1
                    nullable: true
                    type: string
                  loadBalancerIP:
                    description: The address to ask for, on platforms that take one.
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
                  Tags for the load balancer and its parts. Keys have 1 to 128 characters and values up to 256,
                  from letters, digits, spaces and `_ . : / = + - @`. Quote values such as `"true"` and `"0123"`.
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
                description: "For a shard, as on OpenShift's IngressController: TLS versions and ciphers."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tuningOptions:
                description: "For a shard, as on OpenShift's IngressController: time-outs and limits."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              unsupportedConfigOverrides:
                description: "For a shard, as on OpenShift's IngressController: unsupported settings."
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
                  `Admitted`, `PolicyCompliant`, `LoadBalancerReady`, `TagsSynced`, `UpToDate`; on OpenShift
                  `RouterReady` and `DnsPublished`; and `Ready`, which sums them up.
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
                  lbsteward's copy of the Service as last admitted, from which it creates a deleted one again
                  while the spec is refused or would make it public by default. Its content is no contract.
                nullable: true
                type: string
              loadBalancer:
                description: The load balancer behind that Service.
                nullable: true
                properties:
                  address:
                    description: Host name or IP address.
                    nullable: true
                    type: string
                  id:
                    description: >-
                      The cloud's name for it, where that is read. On AWS, the name of a Classic load
                      balancer or the ARN of an NLB.
                    nullable: true
                    type: string
                  listeners:
                    description: Each port, with who can connect to it.
                    items:
                      properties:
                        basis:
                          description: "`ReadBack` if this was read from the cloud, and `Declared` if it is only asked for."
                          enum:
                          - Declared
                          - ReadBack
                          type: string
                        clusterSources:
                          description: >-
                            The controllers' health checks and the cluster's own groups and subnets. They
                            get in too, and break no rule.
                          items:
                            type: string
                          type: array
                        minTLS:
                          description: >-
                            The oldest TLS version that it accepts, or `unknown`. It is absent if the
                            listener does not end TLS.
                          nullable: true
                          type: string
                        note:
                          description: Why something is `unknown`.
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
                          description: True if it answers plain HTTP only with a redirect to HTTPS.
                          type: boolean
                        sources:
                          description: "Who can connect: CIDRs, and the ids of security groups. The entry `unknown` says that further sources may get in."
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
                    description: >-
                      The scope as read back, or where the cloud is not read, what the address shows
                      or the Service asks for.
                    enum:
                    - External
                    - Internal
                    - null
                    nullable: true
                    type: string
                  type:
                    description: "On AWS, the kind of load balancer, as read back: `Classic` or `NLB`."
                    nullable: true
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              pendingReplacement:
                description: A change that needs a new load balancer.
                nullable: true
                properties:
                  becomesPublic:
                    description: True if the change makes the load balancer public.
                    type: boolean
                  changes:
                    description: "What differs, such as `scope: External to Internal`."
                    items:
                      type: string
                    type: array
                  id:
                    description: Identifies exactly this change to exactly this Service.
                    type: string
                  method:
                    description: |-
                      How the change is carried out. `InPlace` edits the Service. `BesideExisting` builds a new load
                      balancer and leaves the `existingService` alone. The others are as in `spec.replacement.strategy`.
                    enum:
                    - InPlace
                    - BesideExisting
                    - BlueGreen
                    - Recreate
                    - null
                    nullable: true
                    type: string
                  note:
                    description: >-
                      What to know before approving, such as why the change came without an edit that
                      asked for it.
                    nullable: true
                    type: string
                  request:
                    description: >-
                      What is to be approved, in words. It is present only while an approval is all
                      that the change waits for.
                    nullable: true
                    type: string
                required:
                - changes
                - id
                type: object
              replacement:
                description: Where a replacement stands.
                nullable: true
                properties:
                  drainUntil:
                    description: When the old Service has drained.
                    format: date-time
                    nullable: true
                    type: string
                  from:
                    description: The Service that is being replaced.
                    properties:
                      address:
                        description: Host name or IP address of its load balancer.
                        nullable: true
                        type: string
                      serviceName:
                        description: The Service's name.
                        type: string
                    required:
                    - serviceName
                    type: object
                  phase:
                    description: The step that it is at. `Recreate` has only `AwaitingApproval` and `Removing`.
                    enum:
                    - AwaitingApproval
                    - Building
                    - Switching
                    - Draining
                    - Removing
                    type: string
                  to:
                    description: The Service that takes its place, once there is one.
                    nullable: true
                    properties:
                      address:
                        description: Host name or IP address of its load balancer.
                        nullable: true
                        type: string
                      serviceName:
                        description: The Service's name.
                        type: string
                    required:
                    - serviceName
                    type: object
                  waitingFor:
                    description: The gates that are still shut.
                    items:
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
                  `Verified` if `loadBalancer.scope` was read back from the cloud, `Address` if the IP address shows it, and
                  `Declared` if it is only asked for.
                enum:
                - Verified
                - Declared
                - Address
                - null
                nullable: true
                type: string
              serviceName:
                description: The Service that carries the traffic.
                nullable: true
                type: string
              tags:
                description: >-
                  The tags that lbsteward keeps on the load balancer. `TagsSynced` says whether
                  they are there.
                items:
                  properties:
                    afterCreation:
                      description: |-
                        True when the tags annotation cannot carry this tag, so that a new load balancer gets it
                        just after its creation.
                      type: boolean
                    key:
                      description: The tag's key.
                      type: string
                    source:
                      description: Where the winning value was declared.
                      type: string
                    value:
                      description: The tag's value.
                      type: string
                  required:
                  - key
                  - source
                  - value
                  type: object
                type: array
              warnings:
                description: Settings of the live load balancer for which a new one would be refused.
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
