# `make manifests` derives the bundle from this, and a test holds the chart to it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../../crds
  - rbac.yaml
  - user-roles.yaml
  - deployment.yaml
