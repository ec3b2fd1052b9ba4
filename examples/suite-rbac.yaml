# What the suite needs in a cluster. Apply mock-and-attacher.yaml first, for the namespace.
# Only --command and --image need `update`, and `get` on secrets: that attacher acts as this user.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: suite
  namespace: csi-conformance
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csi-conformance-suite
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [create, get, list, watch, patch, update, delete]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes]
    verbs: [create, get, list, watch, patch, update, delete]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments/status]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: csi-conformance-suite
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-conformance-suite}
subjects:
  - {kind: ServiceAccount, name: suite, namespace: csi-conformance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: suite
  namespace: csi-conformance
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, list, delete]
  # Optional: the report then names the image of the attacher that runs beside the mock.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: suite
  namespace: csi-conformance
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: suite}
subjects:
  - {kind: ServiceAccount, name: suite, namespace: csi-conformance}
