# Adds tags to LoadBalancer Services and Ingresses that other tools or teams create, so that their
# load balancers are tagged at creation; see docs/guides/webhook.md.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: lbsteward
webhooks:
  - name: services.lbsteward.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: lbsteward-webhook
        namespace: lbsteward-system
        path: /mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: is-load-balancer
        expression: has(object.spec.type) && object.spec.type == 'LoadBalancer'
      - name: was-no-load-balancer
        expression: oldObject == null || oldObject.spec.type != 'LoadBalancer'
    # A webhook outage must never block the cluster. The operator tags any missed object afterwards.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    # A later webhook may add the label that a policy selects, or rewrite the tags annotation.
    reinvocationPolicy: IfNeeded
  - name: ingresses.lbsteward.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: lbsteward-webhook
        namespace: lbsteward-system
        path: /mutate
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [ingresses]
        operations: [CREATE]
        scope: Namespaced
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    reinvocationPolicy: IfNeeded
