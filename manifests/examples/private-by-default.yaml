# Makes every new load balancer on AWS internal, unless its team sets a scope explicitly. It also
# tags each load balancer at creation.
#
# It needs the webhook (docs/guides/webhook.md). The scope cannot be changed after creation, so the
# annotations have to be on a Service or an Ingress when it is created. If the webhook is down at
# that moment, a Service comes up public. To have such a Service refused, add an ExposurePolicy with
# `onViolation: Block` (docs/guides/exposure-policy.md).
#
# A load balancer that is public already stays public, and gets only the tag. The policy's status
# reports it as AnnotationHeldBack until its team sets a scope explicitly. For an IngressController,
# lbsteward also proposes a replacement load balancer, which a person has to approve.
#
# A team asks for a public load balancer with one of these:
#   Service:           service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
#   Ingress:           alb.ingress.kubernetes.io/scheme: internet-facing
#   IngressController: scope: External
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata:
  name: private-by-default
spec:
  services: All
  kinds: [Service, Ingress]
  defaults:
    cost-center: shared
  annotations:
    defaults:
      # Services need both keys. The cloud controller reads only aws-load-balancer-internal, and EKS
      # Auto Mode reads only aws-load-balancer-scheme.
      service.beta.kubernetes.io/aws-load-balancer-internal: "true"
      service.beta.kubernetes.io/aws-load-balancer-scheme: internal
      alb.ingress.kubernetes.io/scheme: internal
