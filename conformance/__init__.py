"""Conformance suites for CSI attachers, drivers and orchestrators.

The names in `__all__` are the types of what the fixtures `csi_attacher` and `csi_driver` give, for
annotating your own tests. The modules of this package are private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from conformance.version import __version__

if TYPE_CHECKING:
    from conformance.attacher.stage import AttacherStage
    from conformance.driver.stage import DriverStage

__all__ = ["AttacherStage", "DriverStage", "__version__"]

# Imported on first use, since each brings its whole suite along.
_MODULES = {"AttacherStage": "attacher.stage", "DriverStage": "driver.stage"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
