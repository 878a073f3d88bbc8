# The hand-written fields of the ClusterServiceVersion. `make manifests` adds the version, icon,
# examples, owned CRDs, permissions and Deployments.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  # Without these labels, OpenShift's console offers the package on amd64 only.
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
  annotations:
    capabilities: Basic Install
    categories: Networking, Cloud Provider
    operatorframework.io/suggested-namespace: lbsteward-system
    # Disconnected installs need an image digest, and by default the bundle uses a tag.
    features.operators.openshift.io/disconnected: "false"
    features.operators.openshift.io/fips-compliant: "false"
    features.operators.openshift.io/proxy-aware: "true"
    features.operators.openshift.io/tls-profiles: "false"
    features.operators.openshift.io/token-auth-aws: "true"
    features.operators.openshift.io/token-auth-azure: "false"
    features.operators.openshift.io/token-auth-gcp: "false"
spec:
  displayName: lbsteward
  description: |
    lbsteward owns the LoadBalancer Service in front of an ingress router, and keeps the cloud load
    balancer's tags and scope (internal or external) as declared. It reads both back from the cloud.

    An **IngressController** declares one load balancer. A **TagPolicy** sets and requires tags
    across namespaces, and an **ExposurePolicy** specifies which load balancers may be public.

    On AWS, lbsteward needs credentials to read and tag load balancers: a role ARN on a cluster
    with STS, or else the Secret `lbsteward-aws` in its namespace.
  keywords: [load-balancer, ingress, tags, aws]
  maturity: alpha
  provider: {name: lbsteward}
  minKubeVersion: 1.31.0
  installModes:
    - {type: OwnNamespace, supported: false}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: true}
