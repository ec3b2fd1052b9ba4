"""Explains stuck volumes from a cluster's objects. Only `sources.py` does I/O."""
