# Turns access logs on and sets TLS 1.2 as the oldest version, for Classic load balancers, for the
# NLBs of the cloud controller and of the AWS Load Balancer Controller, and for ALBs. The TagPolicy
# writes the annotations, and the ExposurePolicy verifies the result by reading it from AWS.
#
# Before you apply it, replace example-lb-logs in both places with an S3 bucket of your own. The
# bucket has to be in the cluster's region, and its policy has to let Elastic Load Balancing write
# to it. Otherwise AWS refuses the setting, and the controllers fail on every load balancer.
#
# The webhook is not needed, and existing load balancers are updated in place. Clients limited to
# TLS 1.0 or 1.1 can no longer connect. Run `lbsteward diff -f` on this file to see what it changes.
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata:
  name: aws-baseline
spec:
  services: All
  kinds: [Service, Ingress]
  annotations:
    enforced:
      service.beta.kubernetes.io/aws-load-balancer-access-log-enabled: "true"
      service.beta.kubernetes.io/aws-load-balancer-access-log-s3-bucket-name: example-lb-logs
      # lbsteward merges this annotation attribute by attribute, so an Ingress keeps its other
      # attributes.
      alb.ingress.kubernetes.io/load-balancer-attributes: access_logs.s3.enabled=true,access_logs.s3.bucket=example-lb-logs
    # These are defaults, so that a team can keep a stricter TLS policy. The ExposurePolicy below
    # reports a weaker one.
    defaults:
      # Classic load balancers have no TLS 1.3 policy. This policy exists for both Classic and NLB.
      service.beta.kubernetes.io/aws-load-balancer-ssl-negotiation-policy: ELBSecurityPolicy-TLS-1-2-2017-01
      alb.ingress.kubernetes.io/ssl-policy: ELBSecurityPolicy-TLS13-1-2-2021-06
---
# This policy allows both internal and public load balancers. It reports violations but blocks
# nothing. `minTLS` also reports a plain HTTP listener that does not redirect to HTTPS. It does not
# apply to listeners that pass TCP through.
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata:
  name: aws-baseline
spec:
  allowedScopes: [Internal, External]
  external:
    minTLS: "1.2"
    require: [AccessLogs]
  internal:
    minTLS: "1.2"
    require: [AccessLogs]
