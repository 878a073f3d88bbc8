# Makes every new load balancer on AWS internal, unless its team writes a scope of its own. It also
# gives each one a tag from its creation on.
#
# It needs the webhook (docs/guides/webhook.md). A load balancer keeps its scope for life, so the
# annotations have to be on a Service or an Ingress when it is created. If the webhook is down at
# that moment, a Service comes up public. To have such a Service refused, add an ExposurePolicy with
# `onViolation: Block` (docs/guides/exposure-policy.md).
#
# A load balancer that is public already stays public, and gets only the tag. The policy's status
# reports it as AnnotationHeldBack, until its team writes the scope that it wants. An
# IngressController is also offered a replacement, which a person has to approve.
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
      # The cloud controller reads only the first, and EKS Auto Mode only the second.
      service.beta.kubernetes.io/aws-load-balancer-internal: "true"
      service.beta.kubernetes.io/aws-load-balancer-scheme: internal
      alb.ingress.kubernetes.io/scheme: internal
