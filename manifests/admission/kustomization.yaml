# Makes the API server refuse what an ExposurePolicy with onViolation: Block forbids.
# docs/internals/admission.md explains how the parts work together.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rules.yaml
  - ingresses.yaml
  - services.yaml
