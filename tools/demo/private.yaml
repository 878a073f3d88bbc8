apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata: {name: private-by-default}
spec:
  allowedScopes: [Internal]
  exceptions:
    - {namespace: default, name: classic, reason: the public router}
  onViolation: Block
