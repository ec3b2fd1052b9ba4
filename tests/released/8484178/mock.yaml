name: pinned.csi.example.org
capabilities: [CREATE_DELETE_VOLUME, PUBLISH_UNPUBLISH_VOLUME, LIST_VOLUMES, STAGE_UNSTAGE_VOLUME]
nodes: [node-1, no]
volumes: [vol-1, 0755]
missing_volume: not_found
Missing-Node: NotFound
max_volumes_per_node: 3
page_size: 2
required_secrets: {DeleteVolume: {user: admin}}
seed: 7
journal_size: 1000
faults:
  - name: slow
    rpc: ControllerUnpublishVolume
    match: {volume_id: vol-1}
    after_calls: 1
    times: 2
    probability: 0.5
    delay: 200ms
    reply: UNAVAILABLE
    message: try later
    effect: apply
  - {rpc: Probe, response: {ready: false}}
