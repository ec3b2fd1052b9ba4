"""Conformance suites for CSI attachers and drivers.

The public interface is the `csi-conformance` command, the pytest options and the file formats.
Every module in this package is private and may change in any release.
"""

from conformance.version import __version__

__all__ = ["__version__"]
