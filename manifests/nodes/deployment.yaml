# The node metadata controller. Its pods have a different name label from the operator's pods, so
# that the operator's Services and PodDisruptionBudget do not select them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-system
  labels: {app.kubernetes.io/name: lbsteward-nodes}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lbsteward-nodes}
    spec:
      serviceAccountName: lbsteward-nodes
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
            matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
      containers:
        - name: lbsteward
          image: lbsteward:0.3.0
          args: [nodes, --leader-elect]
          env:
            - {name: LBSTEWARD_METRICS_ADDR, value: ":8080"}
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
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lbsteward-nodes
  namespace: lbsteward-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: lbsteward-nodes}
---
apiVersion: v1
kind: Service
metadata:
  name: lbsteward-nodes-metrics
  namespace: lbsteward-system
  labels: {app.kubernetes.io/name: lbsteward-nodes}
spec:
  selector: {app.kubernetes.io/name: lbsteward-nodes}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
