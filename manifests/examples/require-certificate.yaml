# Reports each Service and Ingress on AWS that names no ACM certificate, in the namespaces that have
# the label example.com/tls=required. It writes nothing, and needs no webhook.
#
# It judges the annotation alone. So it also reports an Ingress whose controller finds a certificate
# by the host name, and a Service whose pods end TLS themselves.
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
      # The first is judged only on Services, and the second only on Ingresses.
      - key: service.beta.kubernetes.io/aws-load-balancer-ssl-cert
        pattern: "arn:aws[a-z-]*:acm:.+"
      - key: alb.ingress.kubernetes.io/certificate-arn
        pattern: "arn:aws[a-z-]*:acm:.+"
