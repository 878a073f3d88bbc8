{{- if (.Values.workloads.nodes).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: lbsteward-nodes-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: lbsteward-nodes}
spec:
  selector: {app.kubernetes.io/name: lbsteward-nodes}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
