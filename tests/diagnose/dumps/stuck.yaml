apiVersion: v1
items:
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:11:42Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-20e8ff3c88a491db164d1833e86c662ec270bb4791f733153b02c5cf8d91c61e
    resourceVersion: "1301"
    uid: 7cc73ca8-499b-46a8-8257-a9554f682c84
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: attach-error
  status:
    attachError:
      errorCode: 8
      message: 'rpc error: code = ResourceExhausted desc = no free slot'
      time: "2027-01-01T12:12:43Z"
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-new
    creationTimestamp: "2027-01-01T12:11:35Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-3a7203d7239d834d0e86a37af3234f0c72fd36db773fe66a39953bf95e7e4d9e
    resourceVersion: "1427"
    uid: 5530db8f-9829-4da3-83c7-eef55941ee84
  spec:
    attacher: disk.csi.example.org
    nodeName: new
    source:
      persistentVolumeName: timeouts
  status:
    attachError:
      errorCode: 9
      message: 'rpc error: code = FailedPrecondition desc = volume vol-timeouts is
        published to node i-old'
      time: "2027-01-01T12:13:40Z"
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-new
    creationTimestamp: "2027-01-01T12:11:30Z"
    finalizers:
    - external-attacher/ebs-csi-aws-com
    name: csi-3d427e77824b61d400cbc0bbd1cc7166d23246bbb7666e9625ade417c4e3783c
    resourceVersion: "1409"
    uid: 129d1b98-45fd-41b4-a0eb-f4b64b592be0
  spec:
    attacher: ebs.csi.aws.com
    nodeName: new
    source:
      inlineVolumeSpec:
        accessModes:
        - ReadWriteOnce
        csi:
          driver: ebs.csi.aws.com
          volumeAttributes:
            partition: "0"
          volumeHandle: vol-0b2
        volumeMode: Filesystem
  status:
    attachError:
      errorCode: 9
      message: 'rpc error: code = FailedPrecondition desc = volume vol-0b2 is published
        to node i-old'
      time: "2027-01-01T12:13:35Z"
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:11:12Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-3f1578a89d04f8dcc900eabe07deca949fe0098f1d76157d3dc4c1a192f41b3e
    resourceVersion: "649"
    uid: e74dd525-5d10-4084-9c0c-dd12da990a1a
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: healthy
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-341655a92f08a113
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:44Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/ebs-csi-aws-com
    name: csi-40356c688b35c23b986a79d9cbb1cdec8ea3bb0edd95a215717b04ec1855e95f
    resourceVersion: "1417"
    uid: 4f4f2a30-d635-4f33-9057-deb2c4fa6fa6
  spec:
    attacher: ebs.csi.aws.com
    nodeName: old
    source:
      inlineVolumeSpec:
        accessModes:
        - ReadWriteOnce
        csi:
          driver: ebs.csi.aws.com
          volumeAttributes:
            partition: "0"
          volumeHandle: vol-0b2
        volumeMode: Filesystem
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-4e2c4fc6b5536c1f
    detachError:
      message: 'rpc error: code = Internal desc = the array is in maintenance'
      time: "2027-01-01T12:13:36Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-dead
    creationTimestamp: "2027-01-01T12:11:12Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-4fce7298d2cde77bbab9ce1e4b57feedfd3271ffba4122b05a468d2e7292a752
    resourceVersion: "647"
    uid: 713c62a9-5934-4042-a23f-eb4175a46f46
  spec:
    attacher: disk.csi.example.org
    nodeName: dead
    source:
      persistentVolumeName: still-in-use
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-31ae85c6f4d7c25b
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    creationTimestamp: "2027-01-01T12:13:29Z"
    name: csi-515e4398c783bdf3bb28a0cffc9b1754bdc6bb5988fb02f288dadd57402b05b7
    resourceVersion: "1395"
    uid: d4cf3954-bf6a-4ac3-86f9-5873d2bdb2df
  spec:
    attacher: no-attacher.csi.example.org
    nodeName: new
    source:
      persistentVolumeName: no-attacher
  status:
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:58Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-548d67a15584bb80bb06144755e527d9d9e1d642a5167dc2eb40d157cc832059
    resourceVersion: "1415"
    uid: a6b05d82-b843-4a0a-95ae-4a3254133977
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: secret-gone
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-2656718917ff5530
    detachError:
      message: 'failed to load secret "default/login": secrets "login" not found'
      time: "2027-01-01T12:13:36Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-new
    creationTimestamp: "2027-01-01T12:11:27Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-62ae18ac9ce3455847f6b261dc714465935dc222444497bb5cec716d050bd6ab
    resourceVersion: "827"
    uid: 2cb574eb-92d9-4e46-9684-db25f1a63d22
  spec:
    attacher: disk.csi.example.org
    nodeName: new
    source:
      persistentVolumeName: fresh
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-fe92b3df1a0d338c
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:57Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-6509b48efc36086414352783468c2d1d1bd1110746fc01a2d978ad91b1f8a8be
    resourceVersion: "1414"
    uid: b18b413f-8c33-45a8-92fe-a28fed3ce34a
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: detach-error
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-d1d42bc44d0f1d1f
    detachError:
      message: 'rpc error: code = Internal desc = the array is in maintenance'
      time: "2027-01-01T12:13:36Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:58Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - backup.example.org/keep
    name: csi-75c7cd80f9195019e7bc69bace93db2e8b37c20ea5031c92ce92928bd5b9e8d8
    resourceVersion: "925"
    uid: a4423ef6-cadd-4816-8300-43b5580ee9f8
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: foreign-finalizer
  status:
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-replaced
    creationTimestamp: "2027-01-01T12:10:57Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-7940975258f0fb62fd89beac0ebfe76dcde95982f748d86a454c37884b2b82ba
    resourceVersion: "1376"
    uid: a4810685-754e-46d3-aea6-6d33fe68c94f
  spec:
    attacher: disk.csi.example.org
    nodeName: replaced
    source:
      persistentVolumeName: node-replaced
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-d792d1c1db8223ac
    detachError:
      message: 'rpc error: code = NotFound desc = node i-replacement does not exist'
      time: "2027-01-01T12:13:20Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-gone
    creationTimestamp: "2027-01-01T12:10:57Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-a70456f2b30a746e2fac15f23d03a5a1c75b5e8483e0c54e5882eede4d6464a8
    resourceVersion: "510"
    uid: c302b977-246f-410b-9355-9b0f5ba76ace
  spec:
    attacher: disk.csi.example.org
    nodeName: gone
    source:
      persistentVolumeName: node-gone
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-7c2024453d34c2d5
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-new
    creationTimestamp: "2027-01-01T12:11:30Z"
    finalizers:
    - external-attacher/ebs-csi-aws-com
    name: csi-afd99e5e872c9158dd6813d655b92db7e5a9ad2190f20cc666842fc863a0a5e9
    resourceVersion: "1408"
    uid: 39ba7ce2-9a00-4349-9c13-ccbe2a5cd449
  spec:
    attacher: ebs.csi.aws.com
    nodeName: new
    source:
      persistentVolumeName: in-tree
  status:
    attachError:
      errorCode: 9
      message: 'rpc error: code = FailedPrecondition desc = volume vol-0a1 is published
        to node i-old'
      time: "2027-01-01T12:13:35Z"
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:11:12Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:43Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-bd52b4b5dbc0c505366a903c0e8b3e7892d04df6a0c136467cad2a7ef803615d
    resourceVersion: "1308"
    uid: 3e64bf3a-891d-425c-ab6d-05396301ad68
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: pv-gone
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-88ba6829c897aa5b
    detachError:
      message: persistentvolume "pv-gone" not found
      time: "2027-01-01T12:12:46Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:58Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/ebs-csi-aws-com
    name: csi-c34d30d8c4b4f84260d385f5b83658fce3d51807c3bcd87908d2fd741d238f55
    resourceVersion: "1416"
    uid: 76ba2439-d459-4091-9d8e-4d1f246c02d4
  spec:
    attacher: ebs.csi.aws.com
    nodeName: old
    source:
      persistentVolumeName: in-tree
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-b0d548d69c207118
    detachError:
      message: 'rpc error: code = Internal desc = the array is in maintenance'
      time: "2027-01-01T12:13:36Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:57Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-c4c4427229bb9a0457639ab5cc1270546d306d2ecaf42d4615aad368094491b8
    resourceVersion: "1350"
    uid: 81853c6e-274a-47ff-bd88-7884e39be404
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: timeouts
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-79ed099732679dac
    detachError:
      message: 'rpc error: code = DeadlineExceeded desc = Deadline Exceeded'
      time: "2027-01-01T12:13:07Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:43Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-c8747eed9c0472ebc9d28dfb3a9babd4381e029344819fbd3f81dea3e069bcbe
    resourceVersion: "1377"
    uid: f1fea390-4260-4c4f-a0f5-2823d217710c
  spec:
    attacher: disk.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: driver-not-found
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-48369a49df5fb9ca
    detachError:
      message: 'rpc error: code = NotFound desc = volume vol-driver-not-found does
        not exist'
      time: "2027-01-01T12:13:20Z"
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:11:12Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/no-attacher-csi-example-org
    name: csi-cbb7132fdc85ac320d0874a9937f4844f0a6f95a32997337871fde95a1e51436
    resourceVersion: "914"
    uid: 1d1867f9-886b-43d0-9f44-95a46477211b
  spec:
    attacher: no-attacher.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: no-attacher
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-20f8fdf35c313036
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    creationTimestamp: "2027-01-01T12:11:30Z"
    name: csi-d0d2b942587ed14ae213d797f39f1622e7a966cc163224221fdcb5d07433a82c
    resourceVersion: "1418"
    uid: 9cd49b3f-c919-4d41-8ff3-1f5d08a62002
  spec:
    attacher: disk.csi.example.org
    nodeName: new
    source:
      persistentVolumeName: secret-gone
  status:
    attachError:
      message: 'failed to load secret "default/login": secrets "login" not found'
      time: "2027-01-01T12:13:37Z"
    attached: false
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-replacement
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-f327aea9c7468fc2ea9741b45017b9beeba3309fa50757deb84612f3c3a9368e
    resourceVersion: "1298"
    uid: a68ed641-9d46-4bd4-842f-0427130a4f38
  spec:
    attacher: disk.csi.example.org
    nodeName: replaced
    source:
      persistentVolumeName: node-replaced-in-use
  status:
    attachError:
      errorCode: 5
      message: 'rpc error: code = NotFound desc = node i-replacement does not exist'
      time: "2027-01-01T12:12:43Z"
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-bc4bffa45b1cde33
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    annotations:
      csi.alpha.kubernetes.io/node-id: i-old
    creationTimestamp: "2027-01-01T12:10:57Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/attach-not-required-csi-example-org
    name: csi-fa622d4c6dfbff0d885ad76cae1f9d3d270d522b340a22e0dfd913a413e5501e
    resourceVersion: "851"
    uid: 564f9e2b-d5af-4955-886a-a04f038ad50e
  spec:
    attacher: attach-not-required.csi.example.org
    nodeName: old
    source:
      persistentVolumeName: attach-not-required
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-2b3f3fc022143f08
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata:
    creationTimestamp: "2027-01-01T12:10:57Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: csi-ff9ffa9ea703202c52cac7dadd0b36ba9416f52464a1dd1e884c0243b34c01f2
    resourceVersion: "1413"
    uid: 2318f84f-1eb5-45c7-94fa-59973bf4fe19
  spec:
    attacher: disk.csi.example.org
    nodeName: unknown
    source:
      persistentVolumeName: node-id-unknown
  status:
    attached: true
    attachmentMetadata:
      devicePath: /dev/disk/by-id/mock-324b811e16a3a472
    detachError:
      message: csinode.storage.k8s.io "unknown" not found
      time: "2027-01-01T12:13:36Z"
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: attach-error
    resourceVersion: "1051"
    uid: bd7018f6-e41e-4ebb-a0e2-f6395bb52cf5
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: attach-error
      namespace: default
      resourceVersion: "845"
      uid: 0ebde2c4-9c68-48ac-8cd4-95551075675b
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-attach-error
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:11:42Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/attach-not-required-csi-example-org
    name: attach-not-required
    resourceVersion: "481"
    uid: f8530c8a-62ce-477a-a470-3ed5f1bf5911
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: attach-not-required
      namespace: default
      resourceVersion: "350"
      uid: 19bf6ccf-91d0-4660-bb5d-778ab33c72a9
    csi:
      driver: attach-not-required.csi.example.org
      volumeHandle: vol-attach-not-required
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:57Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: detach-error
    resourceVersion: "470"
    uid: 482d1751-9291-42a2-bfc1-62d8ed36c0eb
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: detach-error
      namespace: default
      resourceVersion: "338"
      uid: fbf800d4-9b84-44f3-ac7a-f8bcc35ac92f
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-detach-error
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:31Z"
    finalizers:
    - external-attacher/disk-csi-example-org
    name: driver-not-found
    resourceVersion: "962"
    uid: 639883fc-0b33-44e9-9802-de84577734a6
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: driver-not-found
      namespace: default
      resourceVersion: "278"
      uid: c4e252b7-6010-4581-bda4-5fd5b8d44323
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-driver-not-found
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:11:31Z"
    phase: Released
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: foreign-finalizer
    resourceVersion: "539"
    uid: f01115eb-9795-445d-9044-05b1e78a4174
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: foreign-finalizer
      namespace: default
      resourceVersion: "347"
      uid: fee7238d-72b9-430f-974c-464678cbb4f4
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-foreign-finalizer
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:57Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:11:14Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: fresh
    resourceVersion: "808"
    uid: 1b44b6d1-52a1-4408-bd01-821cb882e26e
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: fresh
      namespace: default
      resourceVersion: "748"
      uid: 757331d9-0a4d-4181-8444-5bc9ac38d3e6
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-fresh
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:11:14Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: healthy
    resourceVersion: "643"
    uid: ea1cbd65-3f57-4861-b376-2a672c76001c
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: healthy
      namespace: default
      resourceVersion: "365"
      uid: a4bc3be2-eded-4c09-a577-57f46ed15f3c
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-healthy
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:57Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/ebs-csi-aws-com
    name: in-tree
    resourceVersion: "514"
    uid: b13dd074-749b-48b4-adb2-0763078a1fbe
  spec:
    accessModes:
    - ReadWriteOnce
    awsElasticBlockStore:
      volumeID: aws://zone-a/vol-0a1
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: in-tree
      namespace: default
      resourceVersion: "357"
      uid: e1dd85f1-7724-4550-8255-1a815435e635
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:58Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/no-attacher-csi-example-org
    name: no-attacher
    resourceVersion: "642"
    uid: ab465fcf-49cf-4ed7-a418-7080a3767aec
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: no-attacher
      namespace: default
      resourceVersion: "343"
      uid: 7d4266ad-b3a7-46e1-a469-aa4d2fb78076
    csi:
      driver: no-attacher.csi.example.org
      volumeHandle: vol-no-attacher
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:57Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: node-gone
    resourceVersion: "482"
    uid: 08510986-72d2-4d1c-ab4b-003b394ecf44
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: node-gone
      namespace: default
      resourceVersion: "306"
      uid: 3d925372-c049-47d5-9483-42eef657f105
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-node-gone
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: node-id-unknown
    resourceVersion: "479"
    uid: 0e6bb18b-09dc-4a42-baf5-08453627c6e5
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: node-id-unknown
      namespace: default
      resourceVersion: "315"
      uid: 826c58c4-df0e-4172-bbaa-258bfb7771f7
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-node-id-unknown
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: node-replaced
    resourceVersion: "486"
    uid: c85266e1-8a3f-4b01-9aa8-14ff168b3892
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: node-replaced
      namespace: default
      resourceVersion: "288"
      uid: 256f8a09-9b30-4ee9-9895-01265ca254c7
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-node-replaced
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: node-replaced-in-use
    resourceVersion: "311"
    uid: d9f95615-3409-420a-9b7f-70b2d0cdc16c
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: node-replaced-in-use
      namespace: default
      resourceVersion: "296"
      uid: f26ce9ac-9f7e-4cc9-a58f-4f65891bf878
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-node-replaced-in-use
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2027-01-01T12:11:31Z"
    finalizers:
    - external-attacher/pv-held-csi-example-org
    name: pv-held
    resourceVersion: "960"
    uid: 2958a140-abef-4981-a115-6cfa8068b6d2
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: pv-held
      namespace: default
      resourceVersion: "354"
      uid: 45f364b6-b3d3-405a-8893-c1bc0258fffc
    csi:
      driver: pv-held.csi.example.org
      volumeHandle: vol-pv-held
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:11:31Z"
    phase: Released
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: secret-gone
    resourceVersion: "537"
    uid: c91dc2b2-d7b3-4f0e-b7d7-21d4d997149d
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: secret-gone
      namespace: default
      resourceVersion: "326"
      uid: 5da05fb6-a843-446d-b233-4a9080af5b12
    csi:
      controllerPublishSecretRef:
        name: login
        namespace: default
      driver: disk.csi.example.org
      volumeHandle: vol-secret-gone
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: still-in-use
    resourceVersion: "641"
    uid: 1adb301d-db8f-41b0-b67e-2360a412978b
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: still-in-use
      namespace: default
      resourceVersion: "362"
      uid: a578b45f-b10f-4245-9dc6-00a7a0386714
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-still-in-use
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:58Z"
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pv-protection
    - external-attacher/disk-csi-example-org
    name: timeouts
    resourceVersion: "485"
    uid: ec5e8ea0-48d3-4e4e-be5d-99e3ef5245fb
  spec:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    claimRef:
      apiVersion: v1
      kind: PersistentVolumeClaim
      name: timeouts
      namespace: default
      resourceVersion: "332"
      uid: 1a6a10ab-3d7b-4554-a876-b90ab5015516
    csi:
      driver: disk.csi.example.org
      volumeHandle: vol-timeouts
    persistentVolumeReclaimPolicy: Retain
    volumeMode: Filesystem
  status:
    lastPhaseTransitionTime: "2027-01-01T12:10:43Z"
    phase: Bound
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: dead
    resourceVersion: "1244"
    uid: 08cfd654-5c92-4382-b895-63b0df848017
  spec:
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2027-01-01T12:12:22Z"
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      timeAdded: "2027-01-01T12:12:22Z"
  status:
    conditions:
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:12:22Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:12:22Z"
      message: Kubelet never posted node status.
      reason: NodeStatusNeverUpdated
      status: Unknown
      type: MemoryPressure
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:12:22Z"
      message: Kubelet never posted node status.
      reason: NodeStatusNeverUpdated
      status: Unknown
      type: DiskPressure
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:12:22Z"
      message: Kubelet never posted node status.
      reason: NodeStatusNeverUpdated
      status: Unknown
      type: PIDPressure
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
    volumesAttached:
    - devicePath: ""
      name: kubernetes.io/csi/disk.csi.example.org^vol-still-in-use
    volumesInUse:
    - kubernetes.io/csi/disk.csi.example.org^vol-still-in-use
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: new
    resourceVersion: "891"
    uid: dc74ecd6-7523-4448-889a-f21e74a16534
  spec: {}
  status:
    conditions:
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:10:43Z"
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
    volumesAttached:
    - devicePath: ""
      name: kubernetes.io/csi/disk.csi.example.org^vol-fresh
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: old
    resourceVersion: "1065"
    uid: e5a36ace-9e4f-4519-8994-16d3d0ae70e5
  spec: {}
  status:
    conditions:
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:10:43Z"
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
    volumesAttached:
    - devicePath: ""
      name: kubernetes.io/csi/disk.csi.example.org^vol-healthy
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: replaced
    resourceVersion: "875"
    uid: 449696ab-8169-4f5f-b07e-0f0140049e7a
  spec: {}
  status:
    conditions:
    - lastHeartbeatTime: "2027-01-01T12:10:43Z"
      lastTransitionTime: "2027-01-01T12:10:43Z"
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
    volumesAttached:
    - devicePath: ""
      name: kubernetes.io/csi/disk.csi.example.org^vol-node-replaced-in-use
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    annotations:
      storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: dead
    resourceVersion: "264"
    uid: 252a3761-fcc8-4702-9344-b47cc75bfb26
  spec:
    drivers:
    - name: disk.csi.example.org
      nodeID: i-dead
      topologyKeys: null
    - name: no-attacher.csi.example.org
      nodeID: i-dead
      topologyKeys: null
    - name: attach-not-required.csi.example.org
      nodeID: i-dead
      topologyKeys: null
    - name: pv-held.csi.example.org
      nodeID: i-dead
      topologyKeys: null
    - name: ebs.csi.aws.com
      nodeID: i-dead
      topologyKeys: null
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    annotations:
      storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: new
    resourceVersion: "233"
    uid: f0992c26-5dc2-4c99-825b-554b34812840
  spec:
    drivers:
    - name: disk.csi.example.org
      nodeID: i-new
      topologyKeys: null
    - name: no-attacher.csi.example.org
      nodeID: i-new
      topologyKeys: null
    - name: attach-not-required.csi.example.org
      nodeID: i-new
      topologyKeys: null
    - name: pv-held.csi.example.org
      nodeID: i-new
      topologyKeys: null
    - name: ebs.csi.aws.com
      nodeID: i-new
      topologyKeys: null
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    annotations:
      storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: old
    resourceVersion: "223"
    uid: b69e2e47-4eca-45e1-b6e2-5cfada5d8db1
  spec:
    drivers:
    - name: disk.csi.example.org
      nodeID: i-old
      topologyKeys: null
    - name: no-attacher.csi.example.org
      nodeID: i-old
      topologyKeys: null
    - name: attach-not-required.csi.example.org
      nodeID: i-old
      topologyKeys: null
    - name: pv-held.csi.example.org
      nodeID: i-old
      topologyKeys: null
    - name: ebs.csi.aws.com
      nodeID: i-old
      topologyKeys: null
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata:
    annotations:
      storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs
    creationTimestamp: "2027-01-01T12:11:29Z"
    name: replaced
    resourceVersion: "829"
    uid: 256f682f-b297-4789-888a-3cb9d02723d3
  spec:
    drivers:
    - name: disk.csi.example.org
      nodeID: i-replacement
      topologyKeys: null
    - name: no-attacher.csi.example.org
      nodeID: i-replacement
      topologyKeys: null
    - name: attach-not-required.csi.example.org
      nodeID: i-replacement
      topologyKeys: null
    - name: pv-held.csi.example.org
      nodeID: i-replacement
      topologyKeys: null
    - name: ebs.csi.aws.com
      nodeID: i-replacement
      topologyKeys: null
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    name: attach-not-required.csi.example.org
    resourceVersion: "850"
    uid: cdd882ce-4501-4b6b-a290-ebe6d8e5608e
  spec:
    attachRequired: false
    fsGroupPolicy: ReadWriteOnceWithFSType
    podInfoOnMount: false
    requiresRepublish: false
    seLinuxMount: false
    storageCapacity: false
    volumeLifecycleModes:
    - Persistent
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    creationTimestamp: "2027-01-01T12:10:42Z"
    name: disk.csi.example.org
    resourceVersion: "209"
    uid: 59136a63-d8ff-4af0-b084-22a012b77a01
  spec:
    attachRequired: true
    fsGroupPolicy: ReadWriteOnceWithFSType
    podInfoOnMount: false
    requiresRepublish: false
    seLinuxMount: false
    storageCapacity: false
    volumeLifecycleModes:
    - Persistent
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    creationTimestamp: "2027-01-01T12:10:42Z"
    name: ebs.csi.aws.com
    resourceVersion: "213"
    uid: aa5318fc-2990-4078-a4a9-37f05d053191
  spec:
    attachRequired: true
    fsGroupPolicy: ReadWriteOnceWithFSType
    podInfoOnMount: false
    requiresRepublish: false
    seLinuxMount: false
    storageCapacity: false
    volumeLifecycleModes:
    - Persistent
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    creationTimestamp: "2027-01-01T12:10:42Z"
    name: no-attacher.csi.example.org
    resourceVersion: "210"
    uid: 945b76f2-e351-4f6e-bfa7-f501fe8e1087
  spec:
    attachRequired: true
    fsGroupPolicy: ReadWriteOnceWithFSType
    podInfoOnMount: false
    requiresRepublish: false
    seLinuxMount: false
    storageCapacity: false
    volumeLifecycleModes:
    - Persistent
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata:
    creationTimestamp: "2027-01-01T12:10:42Z"
    name: pv-held.csi.example.org
    resourceVersion: "212"
    uid: 67517ff4-f16c-4860-84fd-41a88ed19625
  spec:
    attachRequired: true
    fsGroupPolicy: ReadWriteOnceWithFSType
    podInfoOnMount: false
    requiresRepublish: false
    seLinuxMount: false
    storageCapacity: false
    volumeLifecycleModes:
    - Persistent
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: external-attacher-leader-attach-not-required-csi-example-org
    namespace: csi-conformance
    resourceVersion: "813"
    uid: 70659ab2-9963-459e-962a-c54b4aa6ce4a
  spec:
    acquireTime: "2027-01-01T12:10:43.066407Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2027-01-01T12:11:28.272370Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: external-attacher-leader-disk-csi-example-org
    namespace: csi-conformance
    resourceVersion: "1422"
    uid: 4fa371a8-f1f8-4616-98e2-40caf710732e
  spec:
    acquireTime: "2027-01-01T12:10:43.010354Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2027-01-01T12:13:38.323537Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: external-attacher-leader-ebs-csi-aws-com
    namespace: csi-conformance
    resourceVersion: "1423"
    uid: c24f7a54-b0ca-453a-b358-8a0dd587c72b
  spec:
    acquireTime: "2027-01-01T12:10:43.137072Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2027-01-01T12:13:38.603166Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: external-attacher-leader-no-attacher-csi-example-org
    namespace: csi-conformance
    resourceVersion: "812"
    uid: a849478c-0c32-4fce-936d-78fc91a3656c
  spec:
    acquireTime: "2027-01-01T12:10:43.055573Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2027-01-01T12:11:28.274792Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: external-attacher-leader-pv-held-csi-example-org
    namespace: csi-conformance
    resourceVersion: "811"
    uid: 3588d117-1888-4a43-bb92-ccc5470f66c9
  spec:
    acquireTime: "2027-01-01T12:10:43.045071Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2027-01-01T12:11:28.271968Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: dead
    namespace: kube-node-lease
    resourceVersion: "826"
    uid: c5a4ccac-d3a4-4ffe-bd3d-b59493105ab9
  spec:
    renewTime: "2027-01-01T12:11:28.840566Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: new
    namespace: kube-node-lease
    resourceVersion: "1432"
    uid: 0770ce8f-34c0-48d0-b3b5-bb51b13399f7
  spec:
    renewTime: "2027-01-01T12:13:42.442151Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: old
    namespace: kube-node-lease
    resourceVersion: "1431"
    uid: acfb2c8b-4b7d-46d4-9dce-6b3a738c49d5
  spec:
    renewTime: "2027-01-01T12:13:42.422167Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    name: replaced
    namespace: kube-node-lease
    resourceVersion: "1433"
    uid: f9b0f269-01ad-49c1-98c5-76a3199393ae
  spec:
    renewTime: "2027-01-01T12:13:42.461589Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2027-01-01T12:10:41Z"
    labels:
      apiserver.kubernetes.io/identity: kube-apiserver
      kubernetes.io/hostname: vm
    name: apiserver-wlv32tlttr4jl3gtroqexyxapa
    namespace: kube-system
    resourceVersion: "1407"
    uid: 3f67ca85-4684-405d-bb6b-b3752c2f0521
  spec:
    holderIdentity: apiserver-wlv32tlttr4jl3gtroqexyxapa_df6033e8-9ccc-4f77-9b3a-d13b8d10867f
    leaseDurationSeconds: 3600
    renewTime: "2027-01-01T12:13:35.257726Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:10:42Z"
    generation: 1
    name: mock
    namespace: csi-conformance
    resourceVersion: "192"
    uid: e9ab6a9d-bace-4274-a101-b1e2b8bb672e
  spec:
    containers:
    - command:
      - csi-mockdriver
      - serve
      - --endpoint=/csi/csi.sock
      - --control=127.0.0.1:9099
      image: csi-conformance:dev
      imagePullPolicy: IfNotPresent
      name: mock
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /csi
        name: socket
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-sf7wf
        readOnly: true
    - args:
      - --csi-address=/csi/csi.sock
      image: registry.k8s.io/sig-storage/csi-attacher:v4.12.0
      imagePullPolicy: IfNotPresent
      name: attacher
      resources: {}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /csi
        name: socket
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-sf7wf
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      seccompProfile:
        type: RuntimeDefault
    serviceAccount: attacher
    serviceAccountName: attacher
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - emptyDir: {}
      name: socket
    - name: kube-api-access-sf7wf
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: attach-error
    namespace: default
    resourceVersion: "846"
    uid: bf0b726c-5a8e-4c26-8829-e2bbd70bbadf
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: old
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: attach-error
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:14Z"
    generation: 1
    name: fresh
    namespace: default
    resourceVersion: "750"
    uid: 6fa46480-8020-4d32-b004-b3e92a3ad1bc
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: fresh
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:10:44Z"
    generation: 1
    name: healthy
    namespace: default
    resourceVersion: "745"
    uid: e85337bc-dfd9-46ed-90cb-12a0744d0ac4
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: old
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: healthy
  status:
    phase: Running
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: in-tree-next
    namespace: default
    resourceVersion: "900"
    uid: 4f083568-1836-430b-9938-91d77f720d6c
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: in-tree
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: inline-next
    namespace: default
    resourceVersion: "903"
    uid: 7a4d846b-540e-4ae5-9c53-47a54f366365
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - awsElasticBlockStore:
        volumeID: vol-0b2
      name: data
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: no-attacher-next
    namespace: default
    resourceVersion: "874"
    uid: c5f7f347-cdc8-42fe-8210-07620cecfc4c
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: no-attacher
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:10:43Z"
    generation: 1
    name: node-replaced-in-use
    namespace: default
    resourceVersion: "558"
    uid: b917f9ca-0424-4da1-a85b-7df72044d2da
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: replaced
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: node-replaced-in-use
  status:
    phase: Running
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: secret-gone-next
    namespace: default
    resourceVersion: "864"
    uid: b72fb312-aa02-4d1b-bb85-b66f3f5e3be8
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: secret-gone
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: still-in-use-next
    namespace: default
    resourceVersion: "906"
    uid: c68c32d9-b705-436c-bfc2-81c833f42b09
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: still-in-use
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T12:11:29Z"
    generation: 1
    name: timeouts-next
    namespace: default
    resourceVersion: "867"
    uid: 507fec35-6b90-45aa-bfa0-4af2a1ccd8aa
  spec:
    automountServiceAccountToken: false
    containers:
    - image: app
      imagePullPolicy: Always
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: new
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: timeouts
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:11:29Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: attach-error
    namespace: default
    resourceVersion: "1049"
    uid: 0ebde2c4-9c68-48ac-8cd4-95551075675b
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: attach-error
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: attach-not-required
    namespace: default
    resourceVersion: "467"
    uid: 19bf6ccf-91d0-4660-bb5d-778ab33c72a9
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: attach-not-required
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: detach-error
    namespace: default
    resourceVersion: "453"
    uid: fbf800d4-9b84-44f3-ac7a-f8bcc35ac92f
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: detach-error
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: foreign-finalizer
    namespace: default
    resourceVersion: "503"
    uid: fee7238d-72b9-430f-974c-464678cbb4f4
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: foreign-finalizer
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:11:14Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: fresh
    namespace: default
    resourceVersion: "806"
    uid: 757331d9-0a4d-4181-8444-5bc9ac38d3e6
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: fresh
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: healthy
    namespace: default
    resourceVersion: "630"
    uid: a4bc3be2-eded-4c09-a577-57f46ed15f3c
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: healthy
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: in-tree
    namespace: default
    resourceVersion: "511"
    uid: e1dd85f1-7724-4550-8255-1a815435e635
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: in-tree
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: no-attacher
    namespace: default
    resourceVersion: "634"
    uid: 7d4266ad-b3a7-46e1-a469-aa4d2fb78076
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: no-attacher
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: node-gone
    namespace: default
    resourceVersion: "459"
    uid: 3d925372-c049-47d5-9483-42eef657f105
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: node-gone
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: node-id-unknown
    namespace: default
    resourceVersion: "461"
    uid: 826c58c4-df0e-4172-bbaa-258bfb7771f7
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: node-id-unknown
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: node-replaced
    namespace: default
    resourceVersion: "457"
    uid: 256f8a09-9b30-4ee9-9895-01265ca254c7
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: node-replaced
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: node-replaced-in-use
    namespace: default
    resourceVersion: "304"
    uid: f26ce9ac-9f7e-4cc9-a58f-4f65891bf878
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: node-replaced-in-use
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: pv-gone
    namespace: default
    resourceVersion: "841"
    uid: 966302bd-9349-4af1-889e-e0581dc853d2
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: pv-gone
  status:
    phase: Lost
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: secret-gone
    namespace: default
    resourceVersion: "475"
    uid: 5da05fb6-a843-446d-b233-4a9080af5b12
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: secret-gone
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:44Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: still-in-use
    namespace: default
    resourceVersion: "637"
    uid: a578b45f-b10f-4245-9dc6-00a7a0386714
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: still-in-use
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
    creationTimestamp: "2027-01-01T12:10:43Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: timeouts
    namespace: default
    resourceVersion: "463"
    uid: 1a6a10ab-3d7b-4554-a876-b90ab5015516
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
    volumeName: timeouts
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 1Gi
    phase: Bound
kind: List
metadata:
  resourceVersion: ""
