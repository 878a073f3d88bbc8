# What the ClusterServiceVersion says of itself. `make manifests` adds the version, icon, examples,
# owned CRDs, permissions and Deployments.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  # Without these, OpenShift's console offers it on amd64 only.
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
  annotations:
    description: Keeps Node labels, annotations and taints true to the infrastructure
    capabilities: Basic Install
    categories: Cloud Provider
    operatorframework.io/suggested-namespace: lbsteward-nodes
    # The image is named by tag, unless the bundle is generated for a digest.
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
    Copies what Cluster API, OpenStack or vSphere knows of each Node onto it, such as its hypervisor,
    so that routers can be spread across failure domains. A **NodeMetadata** declares what to copy.

    It can patch every Node, and read the Secrets of the namespace it is installed in. Give it a
    namespace of its own, and keep the sources' credentials there.
  keywords: [nodes, labels, cluster-api, openstack, vsphere]
  maturity: alpha
  provider: {name: lbsteward}
  minKubeVersion: 1.31.0
  # In any other mode OLM would copy its right to read Secrets to further namespaces.
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: false}
