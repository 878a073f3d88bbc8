# Tags the load balancer of the Gateway istio-ingress/public, whose class is istio. Istio names a
# Gateway's Service <gateway>-<class>, here public-istio. docs/guides/existing-services.md covers
# other Gateway API implementations.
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
