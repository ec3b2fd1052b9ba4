"""Clients: of the control API, and of the CSI services."""
