"""A CSI plugin that misbehaves on demand.

    with MockDriver(Config(volumes=["vol-1"])) as mock:
        with mock.fault(rpc="ControllerUnpublishVolume", reply="NOT_FOUND", times=2):
            ...  # point the code under test at mock.endpoint

The names in `__all__` are the public API. The modules of this package are private, and may change
in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mockdriver.api import Client, MockDriver, ScopedFault
    from mockdriver.config.schema import Config, Fault
    from mockdriver.control.client import FaultStatus, SnapshotState, State, VolumeState
    from mockdriver.control.csi_client import CsiClient, CsiReply, PendingCall
    from mockdriver.control.recorded import RecordedCall
    from mockdriver.support.errors import ControlError, InputError, MockError

__all__ = [
    "Client",
    "Config",
    "ControlError",
    "CsiClient",
    "CsiReply",
    "Fault",
    "FaultStatus",
    "InputError",
    "MockDriver",
    "MockError",
    "PendingCall",
    "RecordedCall",
    "ScopedFault",
    "SnapshotState",
    "State",
    "VolumeState",
]

# Imported on first use: a program that wants only the CSI messages should not pay for grpc.
_MODULES = (
    "support.errors",
    "config.schema",
    "control.client",
    "control.csi_client",
    "control.recorded",
    "api",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in _MODULES:
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
