# Labels each Node with its ESXi host, and spreads two routers over the hosts. On OpenStack, use the
# source `openstack` and the attribute HostID.
apiVersion: lbsteward.io/v1
kind: NodeMetadata
metadata:
  name: hypervisors
spec:
  vsphere:
    server: https://vcenter.example.com
    credentialsSecret: {namespace: lbsteward-system, name: vsphere}
    labels:
      example.com/hypervisor: Host
---
# A placeholder for your router's Deployment. Copy topologySpreadConstraints into your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels: {app: router}
  template:
    metadata:
      labels: {app: router}
    spec:
      topologySpreadConstraints:
        - topologyKey: example.com/hypervisor
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: router}
          matchLabelKeys: [pod-template-hash] # a rollout's old pods do not count
      containers:
        - name: router
          image: registry.example.com/router:1.0
