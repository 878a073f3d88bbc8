image:
  # The repository to which you pushed the image.
  repository: lbsteward
  # Defaults to the chart's appVersion.
  tag: ""
  # An image digest (sha256:...). If set, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # Installs the CRDs. Helm upgrades them with the release, and keeps them when you uninstall it.
  install: true

workloads:
  operator:
    enabled: true
    replicas: 2
    # Additional flags for `lbsteward run`, such as --audit-only.
    args: []
    # Environment variables as a map of name to value, such as AWS_REGION or HTTPS_PROXY.
    env: {}
    serviceAccountAnnotations: {}
    podAnnotations: {}
    # Additional pod labels, such as azure.workload.identity/use: "true".
    podLabels: {}
    # The next three lists have the same format as in a pod spec. Use them to pass credentials from
    # a Secret.
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []
    # resources and nodeSelector are merged over the chart's defaults.
    resources: {}
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""
  # The optional node metadata controller. It has a separate ServiceAccount, which may patch Nodes
  # and read the Secrets in the release's namespace. Its values work like the operator's.
  nodes:
    enabled: false
    replicas: 2
    args: []
    env: {}
    serviceAccountAnnotations: {}
    podAnnotations: {}
    podLabels: {}
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []
    resources: {}
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""

webhook:
  # Installs the admission webhook, which tags other teams' Services and Ingresses at creation.
  enabled: false
  # The issuer of the webhook's serving certificate: cert-manager or openshift.
  issuer: cert-manager

admission:
  # Installs the admission policy, with which the API server rejects objects that violate an
  # ExposurePolicy that has onViolation: Block.
  enabled: false

policyReports:
  # Makes the operator publish its findings as PolicyReports. The chart does not install the
  # PolicyReport CRD.
  enabled: false

monitoring:
  # Installs a ServiceMonitor, alerts and a Grafana dashboard. Needs the Prometheus operator's CRDs.
  enabled: false
  # Labels for those objects, so that your Prometheus selects them. For example,
  # `release: kube-prometheus-stack`.
  labels: {}
