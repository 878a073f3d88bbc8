# The optional node metadata controller. Add it to your kustomization together with ../base, which
# provides its namespace and CRD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
