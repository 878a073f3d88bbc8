# An OpenShift router shard for Routes labelled audience=staff. vSphere has no built-in load
# balancer, so the scope has no effect there. Instead, an annotation selects an address pool of the
# load balancer that you installed, here MetalLB.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: staff
  namespace: openshift-ingress
spec:
  domain: staff.example.com
  replicas: 2
  routeSelector:
    matchLabels: {audience: staff}
  endpointPublishingStrategy:
    type: LoadBalancerService
    loadBalancer:
      scope: Internal
      dnsManagementPolicy: Unmanaged # OpenShift manages no DNS zone on vSphere
  service:
    annotations:
      metallb.io/address-pool: office
