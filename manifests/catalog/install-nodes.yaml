# Installs the optional node metadata controller with OLM. The controller cannot share the
# operator's namespace, because OLM allows only one OperatorGroup in a namespace, and the operator's
# OperatorGroup targets the whole cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: lbsteward-nodes
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/audit: restricted
    pod-security.kubernetes.io/warn: restricted
---
# A second CatalogSource for lbsteward's catalog. A Subscription can use only the CatalogSources in
# its own namespace and the global ones.
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: lbsteward
  namespace: lbsteward-nodes
spec:
  displayName: lbsteward
  sourceType: grpc
  image: lbsteward-catalog:latest
  grpcPodConfig: {securityContextConfig: restricted}
  updateStrategy:
    registryPoll: {interval: 30m}
---
# Targets only this namespace, so that the controller cannot read Secrets in any other.
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-nodes
spec:
  targetNamespaces: [lbsteward-nodes]
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-nodes
spec:
  name: lbsteward-nodes
  channel: alpha
  source: lbsteward
  sourceNamespace: lbsteward-nodes
