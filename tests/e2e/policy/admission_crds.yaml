# Stand-in CRDs for the kinds that are always public. They accept any content.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: multiclusteringresses.networking.gke.io}
spec:
  group: networking.gke.io
  names: {kind: MultiClusterIngress, plural: multiclusteringresses}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: globalaccelerators.aga.k8s.aws}
spec:
  group: aga.k8s.aws
  names: {kind: GlobalAccelerator, plural: globalaccelerators}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
