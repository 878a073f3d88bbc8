# All that `lbsteward audit` and `diff` read. Bind the role to a person, or run a job under this account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-audit
rules:
  - apiGroups: [lbsteward.io]
    resources: [exposurepolicies, ingresscontrollers, tagpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # Labels, for policies.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # For --platform auto and the cluster's ID.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    resourceNames: [cluster]
    verbs: [get]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbsteward-audit
  namespace: lbsteward-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbsteward-audit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbsteward-audit}
subjects:
  - {kind: ServiceAccount, name: lbsteward-audit, namespace: lbsteward-system}
