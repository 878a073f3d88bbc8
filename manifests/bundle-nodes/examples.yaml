# The sample objects that OpenShift's console offers, one for each CRD that the bundle owns.
apiVersion: lbsteward.io/v1
kind: NodeMetadata
metadata:
  name: hypervisors
spec:
  openstack:
    credentialsSecret: {namespace: lbsteward-nodes, name: openstack}
    labels: {example.com/hypervisor: HostID}
