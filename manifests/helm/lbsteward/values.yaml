image:
  # Where you pushed the image.
  repository: lbsteward
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # They are upgraded with the release, and stay when it is deleted.
  install: true

workloads:
  operator:
    enabled: true
    replicas: 2
    # Further flags, such as --audit-only.
    args: []
    # Variables by name, such as AWS_REGION or HTTPS_PROXY.
    env: {}
    serviceAccountAnnotations: {}
    podAnnotations: {}
    # Such as azure.workload.identity/use: "true".
    podLabels: {}
    # As in a pod's spec, for credentials from a Secret.
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []
    # These two are merged over the built-in ones.
    resources: {}
    nodeSelector: {}
    tolerations: []
    priorityClassName: ""
  # The node metadata controller. Its own account may patch Nodes and read this namespace's Secrets.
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
  enabled: false
  # Who issues its certificate: cert-manager or openshift.
  issuer: cert-manager

admission:
  # The API server then refuses what an ExposurePolicy with onViolation: Block forbids.
  enabled: false

policyReports:
  # The operator then publishes its findings as PolicyReports. The chart does not install their CRD.
  enabled: false

monitoring:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  # For the selectors of your Prometheus, such as release: kube-prometheus-stack.
  labels: {}
