# The sample objects that OpenShift's console offers, one for each CRD that the bundle owns.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: public
spec:
  selector: {app: router}
  tags: {environment: prod, owner: devops}
---
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata:
  name: finance
spec:
  defaults: {environment: dev}
  required:
    - key: owner
---
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata:
  name: private-by-default
spec:
  allowedScopes: [Internal]
  exceptions:
    - {namespace: openshift-ingress, reason: the public routers}
