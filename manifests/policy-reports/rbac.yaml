# The additional permissions that `lbsteward run --policy-reports` needs. If you installed with OLM,
# apply this file directly.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-policy-reports
rules:
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbsteward-policy-reports
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbsteward-policy-reports}
subjects:
  - {kind: ServiceAccount, name: lbsteward, namespace: lbsteward-system}
