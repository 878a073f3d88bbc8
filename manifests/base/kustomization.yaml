# The default installation of the operator. `make manifests` generates the OLM bundle from it, and a
# test checks that the Helm chart renders the same objects.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../../crds
  - rbac.yaml
  - user-roles.yaml
  - deployment.yaml
