# The ServiceAccount that OLM v1 (operator-controller before 1.11) uses to install the bundle. It
# can grant any permission, so protect it like a cluster admin's account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbsteward-installer
  namespace: lbsteward-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-installer
rules:
  - apiGroups: [olm.operatorframework.io]
    resources: [clusterextensions/finalizers]
    resourceNames: [lbsteward]
    verbs: [update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [exposurepolicies.lbsteward.io, ingresscontrollers.lbsteward.io, tagpolicies.lbsteward.io]
    verbs: [get, update, patch, delete]
  # OLM generates the names of the roles, so this rule cannot list them. bind and escalate let an
  # upgrade give the operator a new permission.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, list, watch, create, update, patch, delete, bind, escalate]
  # OLM watches each kind that it installs, across all namespaces. Without these permissions, every
  # reconcile fails.
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbsteward-installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbsteward-installer}
subjects:
  - {kind: ServiceAccount, name: lbsteward-installer, namespace: lbsteward-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbsteward-installer
  namespace: lbsteward-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbsteward-installer
  namespace: lbsteward-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbsteward-installer}
subjects:
  - {kind: ServiceAccount, name: lbsteward-installer, namespace: lbsteward-system}
