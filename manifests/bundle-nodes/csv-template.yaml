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
    description: Keeps Node labels, annotations and taints in sync with the infrastructure
    capabilities: Basic Install
    categories: Cloud Provider
    operatorframework.io/suggested-namespace: lbsteward-nodes
    # Disconnected installs need an image digest, and by default the bundle uses a tag.
    features.operators.openshift.io/disconnected: "false"
    features.operators.openshift.io/fips-compliant: "false"
    features.operators.openshift.io/proxy-aware: "true"
    features.operators.openshift.io/tls-profiles: "false"
    features.operators.openshift.io/token-auth-aws: "false"
    features.operators.openshift.io/token-auth-azure: "false"
    features.operators.openshift.io/token-auth-gcp: "false"
spec:
  displayName: lbsteward nodes
  description: |
    Copies facts from Cluster API, OpenStack or vSphere onto each Node, such as its hypervisor,
    so that routers can be spread across failure domains. A **NodeMetadata** declares what to copy.

    The controller can patch every Node, and read all Secrets in its own namespace. Install it in a
    dedicated namespace, and keep the OpenStack or vSphere credentials there.
  keywords: [nodes, labels, cluster-api, openstack, vsphere]
  maturity: alpha
  provider: {name: lbsteward}
  minKubeVersion: 1.31.0
  # In any other install mode, OLM would let the controller read Secrets in other namespaces too.
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: false}
