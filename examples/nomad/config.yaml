# csi-conformance orchestrator --config examples/nomad/config.yaml
# `restart` and `remove-node` depend on how you run Nomad; docs/orchestrators.md says what they do.
hook:
  setup: ./hook.py setup
  use: ./hook.py use
  release: ./hook.py release
  teardown: ./hook.py teardown
call-timeout: 3m
