{{- if (.Values.workloads.nodes).enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbsteward-nodes
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.workloads.nodes.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
