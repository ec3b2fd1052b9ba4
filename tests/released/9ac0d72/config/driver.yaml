driver-command: csi-mockdriver serve --endpoint {csi_socket} --config ./mock.yaml
node-id: ["101", "102"]
absent-node-id: "999"
storage-class: storage-class.yaml
case: [unpublish, missing-node, backend-down, unpublish-detached-by-hand]
known-failures: known-failures.yaml
cannot-arise:
  detached-by-hand: only the driver can detach
label:
  region: eu-1
call-timeout: 30s
profile: strict
require-extended: false
