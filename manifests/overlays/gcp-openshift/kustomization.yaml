# The base installation, with access to the Google Cloud API. The credentials come from the Secret
# that manifests/gcp/credentials-request.yaml requests.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: lbsteward, namespace: lbsteward-system}
      spec:
        template:
          spec:
            containers:
              - name: lbsteward
                env:
                  - {name: LBSTEWARD_CLOUD_API, value: "true"}
                  - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /etc/lbsteward/gcp/service_account.json}
                volumeMounts:
                  - {name: gcp-credentials, mountPath: /etc/lbsteward/gcp, readOnly: true}
            volumes:
              - name: gcp-credentials
                secret: {secretName: lbsteward-gcp}
