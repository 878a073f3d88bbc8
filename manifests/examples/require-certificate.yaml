# Reports each Service and Ingress on AWS that specifies no ACM certificate, in the namespaces that
# have the label example.com/tls=required. The policy writes nothing, and needs no webhook.
#
# The policy checks only the annotation. So it also reports an Ingress whose controller discovers a
# certificate by host name, and a Service whose pods terminate TLS themselves.
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata:
  name: require-certificate
spec:
  namespaceSelector:
    matchLabels:
      example.com/tls: required
  annotations:
    required:
      # The first key is checked only on Services, and the second only on Ingresses.
      - key: service.beta.kubernetes.io/aws-load-balancer-ssl-cert
        pattern: "arn:aws[a-z-]*:acm:.+"
      - key: alb.ingress.kubernetes.io/certificate-arn
        pattern: "arn:aws[a-z-]*:acm:.+"
