---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  name: nodemetadata.lbsteward.io
spec:
  group: lbsteward.io
  names:
    categories:
    - lbsteward
    kind: NodeMetadata
    plural: nodemetadata
    shortNames:
    - lbnm
    singular: nodemetadata
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.synced
      name: Synced
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A NodeMetadata keeps the labels, annotations and taints of Nodes in sync with
          Cluster API, OpenStack or vSphere. It takes effect only while the separate
          controller `lbsteward nodes` is running.
        properties:
          spec:
            description: The Nodes to manage, and the sources of their labels, annotations and taints.
            properties:
              machines:
                description: Copies labels, annotations and taints from each Node's Cluster API Machine.
                nullable: true
                properties:
                  annotations:
                    description: >-
                      The keys of the Machine's annotations to copy to the Node. In a key, `*`
                      matches any text.
                    items:
                      maxLength: 317
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  kubeconfigSecret:
                    description: |-
                      The Secret with a kubeconfig for the management cluster that holds the Machines. The
                      kubeconfig must be under the key `value` or `kubeconfig`. By default, lbsteward reads the
                      Machines from this cluster.
                    nullable: true
                    properties:
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. With the default RBAC rules, `lbsteward nodes` can read only
                          the Secrets in its own namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  labels:
                    description: >-
                      The keys of the Machine's labels to copy to the Node. In a key, `*` matches any
                      text.
                    items:
                      maxLength: 317
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  namespace:
                    description: The namespace of the Machines. By default, lbsteward searches all namespaces.
                    maxLength: 63
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  taints:
                    default: false
                    description: |-
                      If true, lbsteward copies the taints in the Machine's `spec.taints` and in the Machine's
                      annotation `lbsteward.io/taints` to the Node.
                    type: boolean
                type: object
              nodeSelector:
                description: Selects the Nodes to manage, by label. By default, all Nodes are selected.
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
              openstack:
                description: Sets labels from the attributes of each Node's OpenStack server.
                nullable: true
                properties:
                  cloud:
                    description: |-
                      The name of the entry in `clouds.yaml` to use. If the file has only one entry, that entry is
                      the default. Otherwise the default is `openstack`.
                    nullable: true
                    type: string
                  credentialsSecret:
                    description: |-
                      The Secret with the OpenStack credentials. It must have the key `clouds.yaml`, and may have
                      a CA certificate under `ca.crt`.
                    properties:
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. With the default RBAC rules, `lbsteward nodes` can read only
                          the Secrets in its own namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: |-
                      The labels to set on the Node. Each entry maps a label key to an attribute of the server:
                      `HostID`, `HostName`, `AvailabilityZone`, `Region`, `Flavor` or `Metadata:KEY`.
                    maxProperties: 50
                    type: object
                  providerID:
                    default: Keep
                    description: |-
                      The providerID to set on a Node that has none. `Regional` sets `openstack://REGION/ID`,
                      `Legacy` sets `openstack:///ID`, and `Keep` sets nothing. lbsteward never changes an
                      existing providerID.
                    enum:
                    - Keep
                    - Regional
                    - Legacy
                    type: string
                required:
                - credentialsSecret
                type: object
              vsphere:
                description: Sets labels from the attributes of each Node's vSphere virtual machine.
                nullable: true
                properties:
                  credentialsSecret:
                    description: |-
                      The Secret with the vCenter credentials. It must have the keys `username` and `password`,
                      and may have a CA certificate under `ca.crt`.
                    properties:
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. With the default RBAC rules, `lbsteward nodes` can read only
                          the Secrets in its own namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: |-
                      The labels to set on the Node. Each entry maps a label key to an attribute of the virtual
                      machine: `Host`, `Cluster`, `Datacenter`, `Datastore`, `ResourcePool`, `HostGroup` or
                      `Tag:CATEGORY`.
                    maxProperties: 50
                    type: object
                  server:
                    description: The URL of the vCenter server, such as `https://vcenter.example.com`.
                    maxLength: 300
                    pattern: ^https?://[^@]+$
                    type: string
                required:
                - credentialsSecret
                - server
                type: object
            type: object
          status:
            description: >-
              How many of the selected Nodes are in sync with their sources, and which ones
              have problems.
            nullable: true
            properties:
              conditions:
                description: |-
                  The conditions of this object. `Admitted` reports whether the spec is valid,
                  `SourcesReachable` whether the sources can be read, and `NodesSynced` whether all selected
                  Nodes are in sync. `Ready` summarizes the other three.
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
                description: The number of selected Nodes.
                format: int64
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              problems:
                default: []
                description: The first 20 problems with individual Nodes.
                items:
                  description: A problem with one Node.
                  properties:
                    message:
                      description: A message that explains the problem.
                      type: string
                    node:
                      description: The name of the Node.
                      type: string
                    reason:
                      description: |-
                        The type of problem, such as `InstanceNotFound`. These are the same reasons as in the
                        condition `NodesSynced`.
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  type: object
                type: array
              synced:
                default: 0
                description: The number of selected Nodes that are in sync with every source.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: NodeMetadata
        type: object
    served: true
    storage: true
    subresources:
      status: {}
