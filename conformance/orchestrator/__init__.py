"""The orchestrator suite: `pytest --pyargs conformance.orchestrator`."""
