# The mock driver and an attacher in one pod, and what that attacher may do.
apiVersion: v1
kind: Namespace
metadata:
  name: csi-conformance
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: attacher
  namespace: csi-conformance
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csi-conformance-attacher
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments/status]
    verbs: [patch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: csi-conformance-attacher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-conformance-attacher}
subjects:
  - {kind: ServiceAccount, name: attacher, namespace: csi-conformance}
---
# Some cases give their volumes a Secret, in the namespace of the suite's context.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: attacher
  namespace: csi-conformance
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: attacher
  namespace: csi-conformance
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: attacher}
subjects:
  - {kind: ServiceAccount, name: attacher, namespace: csi-conformance}
---
apiVersion: v1
kind: Pod
metadata:
  name: mock
  namespace: csi-conformance
spec:
  serviceAccountName: attacher
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: mock
      image: csi-conformance:dev
      imagePullPolicy: IfNotPresent
      # The pod's loopback is out of other pods' reach, and within that of `kubectl port-forward`.
      command: [csi-mockdriver, serve, --endpoint=/csi/csi.sock, "--control=127.0.0.1:9099"]
      volumeMounts:
        - {name: socket, mountPath: /csi}
      securityContext: &unprivileged
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    - name: attacher
      image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
      args: [--csi-address=/csi/csi.sock]
      volumeMounts:
        - {name: socket, mountPath: /csi}
      securityContext: *unprivileged
  volumes:
    - name: socket
      emptyDir: {}
