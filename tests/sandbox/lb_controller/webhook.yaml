# The webhook from the AWS Load Balancer Controller's Helm chart, limited to the namespaces that opt
# in with a label.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: aws-load-balancer-webhook}
webhooks:
  - name: mservice.elbv2.k8s.aws
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      url: https://127.0.0.1:$port/mutate-v1-service
      caBundle: $authority
    namespaceSelector:
      matchLabels: {example.com/lb-controller-webhook: "on"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}
---
# The sandbox creates a Service here as a dry run, to check that the webhook is being called.
apiVersion: v1
kind: Namespace
metadata:
  name: $probe_namespace
  labels: {example.com/lb-controller-webhook: "on"}
