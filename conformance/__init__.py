"""Conformance suites for CSI attachers and drivers.

The public interface is the `csi-conformance` command, the pytest options and the file formats.
Every module in this package is private and may change in any release.
"""

__all__ = ["__version__"]

__version__ = "0.1.0"
