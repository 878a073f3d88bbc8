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
  # Gives job="lbsteward", which the alerts name.
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      interval: 30s
      # Keeps each object's own namespace label, which the operator's would otherwise replace.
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
