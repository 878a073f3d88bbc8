{{- if (.Values.workloads.nodes).enabled }}
{{- $values := .Values.workloads.nodes }}
{{- $env := default dict $values.env }}
# The node metadata controller. Its pods have a different name label from the operator's pods, so
# that the operator's Services and PodDisruptionBudget do not select them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbsteward-nodes
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: lbsteward-nodes}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "lbsteward-nodes") (default dict $values.podLabels) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: lbsteward-nodes
      # Service links would add variables named LBSTEWARD_*, which could clash with the variables
      # that set lbsteward's flags.
      enableServiceLinks: false
      nodeSelector:
        {{- mergeOverwrite (dict "kubernetes.io/os" "linux") (default dict $values.nodeSelector) | toYaml | nindent 8 }}
      {{- with $values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      # No runAsUser: OpenShift assigns a user ID, and elsewhere the image's non-root user applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
      containers:
        - name: lbsteward
          image: {{ include "lbsteward.image" . }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - nodes
            - --leader-elect
            {{- range $values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- if not (hasKey $env "LBSTEWARD_METRICS_ADDR") }}
            - {name: LBSTEWARD_METRICS_ADDR, value: ":8080"}
            {{- end }}
            {{- range $name, $value := $env }}
            - name: {{ quote $name }}
              value: {{ toString $value | quote }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          envFrom:
            - configMapRef: {name: lbsteward-nodes-env, optional: true}
          ports:
            - {name: metrics, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          # No memory limit: the caches grow with the cluster.
          resources:
            {{- mergeOverwrite (dict "requests" (dict "cpu" "10m" "memory" "64Mi")) (default dict $values.resources) | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
