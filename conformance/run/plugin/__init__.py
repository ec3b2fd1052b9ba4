"""The pytest front end, behind the hooks of pytest_csi_conformance.py."""
