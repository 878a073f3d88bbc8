# Tags the load balancer of OpenShift's default router. OpenShift's ingress operator manages that
# Service's tags annotation, so lbsteward writes the tags only through the AWS API.
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: default
  namespace: openshift-ingress
spec:
  existingService:
    name: router-default
  tags:
    environment: prod
    owner: devops
