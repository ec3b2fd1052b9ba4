# All that `csi-conformance diagnose` needs. Only VolumeAttachments are a must.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csi-conformance-diagnose
rules:
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments, csinodes, csidrivers]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims, nodes, pods]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
