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
  # operator-controller requires this field before version 1.11, and ignores it from 1.11 on.
  # installer-v1.yaml defines the ServiceAccount.
  serviceAccount: {name: lbsteward-installer}
  source:
    sourceType: Catalog
    catalog:
      packageName: lbsteward
      channels: [alpha]
