{{- if (.Values.workloads.operator).enabled }}
{{- $values := .Values.workloads.operator }}
{{- $env := default dict $values.env }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbsteward
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: lbsteward}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "lbsteward") (default dict $values.podLabels) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: lbsteward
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
            matchLabels: {app.kubernetes.io/name: lbsteward}
      containers:
        - name: lbsteward
          image: {{ include "lbsteward.image" . }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - run
            - --leader-elect
            {{- range $values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- if not (hasKey $env "LBSTEWARD_METRICS_ADDR") }}
            - {name: LBSTEWARD_METRICS_ADDR, value: ":8080"}
            {{- end }}
            {{- if not (hasKey $env "AWS_SHARED_CREDENTIALS_FILE") }}
            # The Secret lbsteward-aws provides this file. If the Secret does not exist, the AWS SDK
            # falls back to its other credential sources.
            - {name: AWS_SHARED_CREDENTIALS_FILE, value: /etc/lbsteward/aws/credentials}
            {{- end }}
            {{- if and .Values.webhook.enabled (not (hasKey $env "LBSTEWARD_WEBHOOK_ADDR")) }}
            - {name: LBSTEWARD_WEBHOOK_ADDR, value: ":9443"}
            {{- end }}
            {{- if and (.Values.policyReports).enabled (not (hasKey $env "LBSTEWARD_POLICY_REPORTS")) }}
            - {name: LBSTEWARD_POLICY_REPORTS, value: "true"}
            {{- end }}
            {{- range $name, $value := $env }}
            - name: {{ quote $name }}
              value: {{ toString $value | quote }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          envFrom:
            - configMapRef: {name: lbsteward-env, optional: true}
          ports:
            - {name: metrics, containerPort: 8080, protocol: TCP}
            {{- if .Values.webhook.enabled }}
            - {name: webhook, containerPort: 9443, protocol: TCP}
            {{- end }}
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
          volumeMounts:
            - {name: aws-credentials, mountPath: /etc/lbsteward/aws, readOnly: true}
            - {name: ca-bundle, mountPath: /etc/lbsteward/ca, readOnly: true}
            - {name: sts-token, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
            {{- if .Values.webhook.enabled }}
            - {name: webhook-cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - name: aws-credentials
          secret: {secretName: lbsteward-aws, optional: true}
        - name: ca-bundle
          configMap: {name: lbsteward-ca-bundle, optional: true}
        - name: sts-token
          projected:
            sources:
              - serviceAccountToken: {audience: openshift, path: token}
        {{- if .Values.webhook.enabled }}
        - name: webhook-cert
          secret: {secretName: lbsteward-webhook}
        {{- end }}
{{- end }}
