"""The release of csi-conformance."""

__version__ = "0.1.0"
