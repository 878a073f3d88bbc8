{{- if (.Values.workloads.operator).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: lbsteward-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: lbsteward}
spec:
  selector: {app.kubernetes.io/name: lbsteward}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
