# Makes the API server refuse what an ExposurePolicy with onViolation: Block forbids.
# Apply it after the CRDs, and delete it before them: without its CRD it refuses every Service and Ingress.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ingresses.yaml
  - services.yaml
