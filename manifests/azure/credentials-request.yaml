# Asks OpenShift's cloud credential operator for a Secret with the actions of role.json.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: lbsteward-azure
  namespace: openshift-cloud-credential-operator
spec:
  secretRef: {name: lbsteward-azure, namespace: lbsteward-system}
  serviceAccountNames: [lbsteward]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AzureProviderSpec
    permissions:
      - Microsoft.Network/loadBalancers/read
      - Microsoft.Network/publicIPAddresses/read
      - Microsoft.Resources/tags/write
