# Makes the operator publish PolicyReports. List this folder under `components` in a kustomization
# that uses the base or any overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: lbsteward
        namespace: lbsteward-system
      spec:
        template:
          spec:
            containers:
              - name: lbsteward
                env:
                  - {name: LBSTEWARD_POLICY_REPORTS, value: "true"}
