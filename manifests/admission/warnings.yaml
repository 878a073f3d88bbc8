# These policies warn when it cannot be determined whether a load balancer violates an
# ExposurePolicy. They are separate from the policies that reject requests, because one binding
# cannot both deny and warn. kustomize copies their match rules and variables from the corresponding
# policies in services.yaml and ingresses.yaml.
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
