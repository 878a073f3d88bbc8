apiVersion: lbsteward.io/v1
kind: IngressController
metadata: {name: classic}
spec:
  selector: {app: router}
  tags: {environment: prod, owner: devops}
  endpointPublishingStrategy:
    type: LoadBalancerService
    loadBalancer: {scope: External, allowedSourceRanges: [203.0.113.0/24]}
---
apiVersion: lbsteward.io/v1
kind: IngressController
metadata: {name: nlb}
spec:
  selector: {app: router}
  tags: {environment: prod, owner: devops}
  endpointPublishingStrategy:
    type: LoadBalancerService
    loadBalancer:
      scope: Internal
      providerParameters: {type: AWS, aws: {type: NLB}}
