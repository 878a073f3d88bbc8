{{- if (.Values.workloads.operator).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward
rules:
  # patch is for lbsteward's finalizer and annotation; the spec is never written.
  - apiGroups: [lbsteward.io]
    resources: [ingresscontrollers]
    verbs: [list, watch, patch]
  - apiGroups: [lbsteward.io]
    resources: [exposurepolicies, tagpolicies]
    verbs: [list, watch]
  - apiGroups: [lbsteward.io]
    resources: [exposurepolicies/status, ingresscontrollers/status, tagpolicies/status]
    verbs: [patch]
  # The operator reads its CRDs to distinguish the deletion of one object from the uninstallation of
  # lbsteward.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ingresscontrollers.lbsteward.io, tagpolicies.lbsteward.io]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # patch is for the tags annotation, which the operator writes if a TagPolicy has kinds: [Ingress].
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways]
    verbs: [list, watch]
  - apiGroups: [elbv2.k8s.aws, eks.amazonaws.com]
    resources: [ingressclassparams]
    verbs: [list, watch]
  - apiGroups: [gateway.k8s.aws]
    resources: [loadbalancerconfigurations]
    verbs: [list, watch, patch]
  - apiGroups: [aga.k8s.aws]
    resources: [globalaccelerators]
    verbs: [list, watch]
  - apiGroups: [networking.gke.io]
    resources: [multiclusteringresses]
    verbs: [list, watch]
  # Policies select namespaces by label, and can copy namespace labels to tags.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The operator stores the rules for the admission policy on this ClusterRole, which grants no
  # permissions. The operator never deletes it, but OpenShift requires the delete permission to
  # change an object's owner references.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [lbsteward-admission-rules]
    verbs: [list, watch, patch, delete]
  # The operator records Events, and reads the cloud controller's Events about Services.
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch, create]
  # Read once at startup, to detect the platform (--platform auto) and the cluster's ID.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [list, watch]
  # To read the cluster's base domain, and the default load balancer type for a new router shard.
  - apiGroups: [config.openshift.io]
    resources: [dnses, ingresses]
    resourceNames: [cluster]
    verbs: [get]
  - apiGroups: [operator.openshift.io]
    resources: [ingresscontrollers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ingress.operator.openshift.io]
    resources: [dnsrecords]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lbsteward
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lbsteward}
subjects:
  - {kind: ServiceAccount, name: lbsteward, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lbsteward}
subjects:
  - {kind: ServiceAccount, name: lbsteward, namespace: {{ quote .Release.Namespace }}}
{{- end }}
