apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbsteward
  namespace: lbsteward-system
  labels: {app.kubernetes.io/name: lbsteward}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lbsteward}
    spec:
      serviceAccountName: lbsteward
      # Service links would add variables named LBSTEWARD_*, which could clash with the variables
      # that set lbsteward's flags.
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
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
          image: lbsteward:0.3.0
          args: [run, --leader-elect]
          env:
            - {name: LBSTEWARD_METRICS_ADDR, value: ":8080"}
            # The Secret lbsteward-aws provides this file. If the Secret does not exist, the AWS SDK
            # falls back to its other credential sources.
            - {name: AWS_SHARED_CREDENTIALS_FILE, value: /etc/lbsteward/aws/credentials}
          envFrom:
            - configMapRef: {name: lbsteward-env, optional: true}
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
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: aws-credentials, mountPath: /etc/lbsteward/aws, readOnly: true}
            - {name: ca-bundle, mountPath: /etc/lbsteward/ca, readOnly: true}
            - {name: sts-token, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
      volumes:
        - name: aws-credentials
          secret: {secretName: lbsteward-aws, optional: true}
        - name: ca-bundle
          configMap: {name: lbsteward-ca-bundle, optional: true}
        - name: sts-token
          projected:
            sources:
              - serviceAccountToken: {audience: openshift, path: token}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbsteward
  namespace: lbsteward-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward}
---
apiVersion: v1
kind: Service
metadata:
  name: lbsteward-metrics
  namespace: lbsteward-system
  labels: {app.kubernetes.io/name: lbsteward}
spec:
  selector: {app.kubernetes.io/name: lbsteward}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
