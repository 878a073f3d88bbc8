apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-nodes
rules:
  - apiGroups: [lbsteward.io]
    resources: [nodemetadata]
    verbs: [list, watch]
  - apiGroups: [lbsteward.io]
    resources: [nodemetadata/status]
    verbs: [patch]
  # The controller reads its CRD to distinguish the deletion of one NodeMetadata from the
  # uninstallation of lbsteward.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodemetadata.lbsteward.io]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbsteward-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbsteward-nodes}
subjects:
  - {kind: ServiceAccount, name: lbsteward-nodes, namespace: lbsteward-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
  # To read the OpenStack or vSphere credentials, in this namespace only.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbsteward-nodes}
subjects:
  - {kind: ServiceAccount, name: lbsteward-nodes, namespace: lbsteward-system}
