# The base installation and the admission webhook, with a certificate from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - webhook.yaml
  - service.yaml
  - certificate.yaml
patches:
  - path: deployment-patch.yaml
  - patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        name: lbsteward
        annotations:
          cert-manager.io/inject-ca-from: lbsteward-system/lbsteward-webhook
