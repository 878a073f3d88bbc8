apiVersion: apps/v1
kind: Deployment
metadata:
  name: lbsteward
  namespace: lbsteward-system
spec:
  template:
    spec:
      containers:
        - name: lbsteward
          env:
            - {name: LBSTEWARD_WEBHOOK_ADDR, value: ":9443"}
          ports:
            - {name: webhook, containerPort: 9443, protocol: TCP}
          volumeMounts:
            - {name: webhook-cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
        - name: webhook-cert
          secret: {secretName: lbsteward-webhook}
