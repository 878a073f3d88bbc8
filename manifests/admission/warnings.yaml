# A binding either refuses or warns, so the warnings need policies of their own.
# kustomize copies into each what its namesake in services.yaml or ingresses.yaml matches and computes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure-warnings
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  validations:
    - expression: size(variables.scopeDoubts) == 0
      message: an ExposurePolicy cannot tell whether this gets a public load balancer
      messageExpression: string(variables.scopeDoubts[0])
    - expression: size(variables.listenerDoubts) == 0
      message: an ExposurePolicy cannot tell whether it allows the ports and sources of this load balancer
      messageExpression: string(variables.listenerDoubts[0])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbsteward-exposure-warnings
spec:
  policyName: lbsteward-exposure-warnings
  validationActions: [Warn]
  paramRef:
    selector:
      matchLabels: {admission.lbsteward.io/rules: "true"}
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lbsteward-exposure-ingresses-warnings
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  validations:
    - expression: size(variables.scopeDoubts) == 0
      message: an ExposurePolicy cannot tell whether this gets a public load balancer
      messageExpression: string(variables.scopeDoubts[0])
    - expression: size(variables.listenerDoubts) == 0
      message: an ExposurePolicy cannot tell whether it allows the ports and sources of this load balancer
      messageExpression: string(variables.listenerDoubts[0])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lbsteward-exposure-ingresses-warnings
spec:
  policyName: lbsteward-exposure-ingresses-warnings
  validationActions: [Warn]
  paramRef:
    selector:
      matchLabels: {admission.lbsteward.io/rules: "true"}
    parameterNotFoundAction: Allow
