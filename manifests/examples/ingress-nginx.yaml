# Tags the load balancer of ingress-nginx. The Service name assumes a Helm release that is called
# ingress-nginx.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: ingress-nginx
  namespace: ingress-nginx
spec:
  existingService:
    name: ingress-nginx-controller
  tags:
    environment: prod
    owner: devops
