{{- if .Values.monitoring.enabled }}
{{- $labels := mergeOverwrite (dict "app.kubernetes.io/name" "lbsteward") (default dict .Values.monitoring.labels) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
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
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lbsteward-dashboard
  namespace: {{ quote .Release.Namespace }}
  # Grafana's sidecar loads the ConfigMaps that have this label.
  labels: {{- mergeOverwrite (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  lbsteward.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
