# The base installation, with access to the Azure API. The credentials come from the Secret that
# manifests/azure/credentials-request.yaml requests.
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
                  - name: AZURE_TENANT_ID
                    valueFrom:
                      secretKeyRef: {name: lbsteward-azure, key: azure_tenant_id}
                  - name: AZURE_CLIENT_ID
                    valueFrom:
                      secretKeyRef: {name: lbsteward-azure, key: azure_client_id}
                  - name: AZURE_SUBSCRIPTION_ID
                    valueFrom:
                      secretKeyRef: {name: lbsteward-azure, key: azure_subscription_id}
                  - name: AZURE_CLIENT_SECRET
                    valueFrom:
                      secretKeyRef: {name: lbsteward-azure, key: azure_client_secret, optional: true}
                  - name: AZURE_FEDERATED_TOKEN_FILE
                    valueFrom:
                      secretKeyRef: {name: lbsteward-azure, key: azure_federated_token_file, optional: true}
