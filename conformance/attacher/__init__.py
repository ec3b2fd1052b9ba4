"""The attacher suite: `pytest --pyargs conformance.attacher`."""
