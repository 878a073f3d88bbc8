# Tags the load balancer of Istio's ingress gateway, as installed by istioctl's default profile.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: istio
  namespace: istio-system
spec:
  existingService:
    name: istio-ingressgateway
  tags:
    environment: prod
    owner: devops
