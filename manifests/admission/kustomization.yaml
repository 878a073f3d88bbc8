# Installs the admission policies with which the API server rejects load balancers that violate an
# ExposurePolicy with onViolation: Block. docs/internals/admission.md explains how the files work
# together.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rules.yaml
  - ingresses.yaml
  - services.yaml
  - warnings.yaml
patches:
  - path: common.yaml
    target: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure|lbsteward-exposure-ingresses}
  - path: verdict.yaml
    target: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure|lbsteward-exposure-ingresses}
replacements:
  - source: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure, fieldPath: spec.matchConstraints}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-warnings}
        fieldPaths: [spec.matchConstraints]
        options: {create: true}
  - source: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure, fieldPath: spec.matchConditions}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-warnings}
        fieldPaths: [spec.matchConditions]
        options: {create: true}
  - source: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure, fieldPath: spec.variables}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-warnings}
        fieldPaths: [spec.variables]
        options: {create: true}
  - source: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-ingresses, fieldPath: spec.matchConstraints}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-ingresses-warnings}
        fieldPaths: [spec.matchConstraints]
        options: {create: true}
  - source: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-ingresses, fieldPath: spec.variables}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: lbsteward-exposure-ingresses-warnings}
        fieldPaths: [spec.variables]
        options: {create: true}
