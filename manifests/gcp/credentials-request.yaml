# Asks OpenShift's cloud credential operator for a Secret with the permissions of role.yaml.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: lbsteward-gcp
  namespace: openshift-cloud-credential-operator
spec:
  secretRef: {name: lbsteward-gcp, namespace: lbsteward-system}
  serviceAccountNames: [lbsteward]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: GCPProviderSpec
    permissions:
      - compute.forwardingRules.get
      - compute.forwardingRules.list
      - compute.forwardingRules.setLabels
      - compute.regionOperations.get
