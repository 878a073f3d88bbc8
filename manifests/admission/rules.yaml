# This ClusterRole grants nothing and has no bindings. It is the parameter object of the admission
# policies: the operator compiles the ExposurePolicies with onViolation: Block into its annotations.
#
# It is a ClusterRole because the API server always watches that kind. A ConfigMap would not work:
# when the last admission policy with a ConfigMap parameter is deleted, the API server stops
# watching ConfigMaps until it is restarted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-admission-rules
  labels: {admission.lbsteward.io/rules: "true"}
