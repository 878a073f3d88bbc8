# This ClusterRole grants nothing and is bound to nobody. It is the parameter of the admission policies:
# the operator compiles the Block policies into its annotations. It is a ClusterRole because the API server
# always watches that kind. Its watch on ConfigMaps stops for good when their last admission policy is deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lbsteward-admission-rules
  labels: {admission.lbsteward.io/rules: "true"}
