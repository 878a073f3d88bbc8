{{- if (.Values.workloads.nodes).enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbsteward-nodes
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
{{- end }}
