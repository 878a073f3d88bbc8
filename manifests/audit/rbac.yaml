# The read-only permissions that `lbsteward audit`, `diff` and `import` need. Bind the ClusterRole
# to a person, or run a Job under the ServiceAccount below.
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
  # For `audit --all`, and for policies that cover Ingresses or Gateways.
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways]
    verbs: [list]
  - apiGroups: [elbv2.k8s.aws, eks.amazonaws.com]
    resources: [ingressclassparams]
    verbs: [list]
  - apiGroups: [gateway.k8s.aws]
    resources: [loadbalancerconfigurations]
    verbs: [list]
  - apiGroups: [aga.k8s.aws]
    resources: [globalaccelerators]
    verbs: [list]
  - apiGroups: [networking.gke.io]
    resources: [multiclusteringresses]
    verbs: [list]
  # For `import cluster`, which reads the parameters of GatewayClasses, and looks for a webhook that
  # sets loadBalancerClass on new Services.
  - apiGroups: [gateway.envoyproxy.io]
    resources: [envoyproxies]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  # Load balancer controllers use Events to report an edit that they could not apply.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Policies select namespaces by label, and can copy namespace labels to tags.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # To detect the platform (--platform auto) and the cluster's ID.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures, ingresses]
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
