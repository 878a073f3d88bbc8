apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: lbsteward
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lbsteward
  # Sets the label job="lbsteward", which the alerts select on.
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      interval: 30s
      # A metric's namespace label is the namespace of the object that it describes. Without this
      # setting, Prometheus would replace it with the operator's namespace.
      honorLabels: true
