{{- if (.Values.workloads.operator).enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.workloads.operator.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
