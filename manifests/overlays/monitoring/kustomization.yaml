# The base installation, plus a ServiceMonitor, alerts and a Grafana dashboard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../monitoring
