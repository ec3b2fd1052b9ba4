Pulled: registry.example/charts/disks:1.0.0
Digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
---
# Source: disks/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {WORKERS: "3"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {key: aHVudGVyMi1rZXk=}
---
# Source: disks/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  labels:
    app: disks
    app: disks
spec:
  template:
    metadata:
      labels: {app: disks}
    spec:
      serviceAccountName: attacher
      containers:
        - name: driver
          image: registry.example/disks:1.0.0
          args: [--timeout, 1h]
        - name: csi-attacher
          image: registry.example/csi-attacher:v1.0.0
          args:
            - --csi-address=$(ADDRESS)
            - --timeout
            - 6m
            - --leader-election
            - --leader-election-namespace=$(NAMESPACE)
          envFrom:
            - configMapRef: {name: settings}
          env:
            - {name: ADDRESS, value: /csi/csi.sock}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: CLOUD_KEY
              valueFrom:
                secretKeyRef: {name: login, key: key}
            - {name: HTTPS_PROXY, value: "http://proxy.example:3128"}
