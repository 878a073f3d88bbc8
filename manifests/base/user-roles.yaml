apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [lbsteward.io]
    resources: [exposurepolicies, ingresscontrollers, nodemetadata, tagpolicies]
    verbs: [get, list, watch]
---
# Namespace editors may write only IngressControllers. Policies restrict what teams can do, and a
# NodeMetadata changes Nodes, so those kinds are left to cluster admins.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-editor
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [lbsteward.io]
    resources: [ingresscontrollers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
