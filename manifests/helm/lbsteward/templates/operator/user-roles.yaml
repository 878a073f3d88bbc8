{{- if (.Values.workloads.operator).enabled }}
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
# A policy binds the teams and a NodeMetadata changes Nodes, so only cluster admins write them.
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
{{- end }}
