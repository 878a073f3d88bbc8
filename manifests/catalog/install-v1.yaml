# Installs lbsteward with OLM v1. The namespace comes from ../base/namespace.yaml.
# Deleting the ClusterExtension deletes the CRDs, and so the load balancers that are not retained.
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: lbsteward
spec:
  source:
    type: Image
    image:
      ref: lbsteward-catalog:latest
      pollIntervalMinutes: 30
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: lbsteward
spec:
  namespace: lbsteward-system
  # Required before operator-controller 1.11, and ignored since. installer-v1.yaml has the account.
  serviceAccount: {name: lbsteward-installer}
  source:
    sourceType: Catalog
    catalog:
      packageName: lbsteward
      channels: [alpha]
