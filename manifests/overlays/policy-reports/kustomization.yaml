# The base installation, with the operator publishing its findings as PolicyReports.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../policy-reports
