# Tags the load balancer of the Gateway API Gateway istio-ingress/public, of class istio. Istio names
# its Service GATEWAY-CLASS; docs/guides/existing-services.md covers other implementations.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: public
  namespace: istio-ingress
spec:
  existingService:
    name: public-istio
  tags:
    environment: prod
    owner: devops
