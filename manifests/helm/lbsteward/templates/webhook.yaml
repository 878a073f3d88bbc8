{{- if .Values.webhook.enabled }}
# Adds tags to LoadBalancer Services and Ingresses that other tools or teams create, so that their
# load balancers are tagged at creation.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: lbsteward
  annotations:
    {{- if eq .Values.webhook.issuer "openshift" }}
    service.beta.openshift.io/inject-cabundle: "true"
    {{- else }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/lbsteward-webhook
    {{- end }}
webhooks:
  - name: services.lbsteward.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: lbsteward-webhook
        namespace: {{ quote .Release.Namespace }}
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
        namespace: {{ quote .Release.Namespace }}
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
---
apiVersion: v1
kind: Service
metadata:
  name: lbsteward-webhook
  namespace: {{ quote .Release.Namespace }}
  {{- if eq .Values.webhook.issuer "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: lbsteward-webhook
  {{- end }}
spec:
  selector: {app.kubernetes.io/name: lbsteward}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- if eq .Values.webhook.issuer "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: lbsteward-webhook
  namespace: {{ quote .Release.Namespace }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: lbsteward-webhook
  namespace: {{ quote .Release.Namespace }}
spec:
  secretName: lbsteward-webhook
  dnsNames: [lbsteward-webhook.{{ .Release.Namespace }}.svc]
  issuerRef: {name: lbsteward-webhook}
{{- end }}
{{- end }}
