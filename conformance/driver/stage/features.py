"""What a scenario may need of the driver or of the options, and what its lack means."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from conformance.driver.client.hooks import HookFailed
from conformance.driver.resources.storage import Storage
from conformance.errors import CannotRun, Inapplicable
from conformance.history.steps import Action
from mockdriver.support.spelling import unknown

Feature = Literal[
    "listing", "read-only", "single-node", "missing-volume", "is-attached", "second-node",
    "restart", "backend-failure", "relay", "detached-by-hand", "volume-deleted-while-attached",
    "node-deleted-after-detach", "node-deleted-while-attached", "node-stopped",
]  # fmt: skip
_HOOKS = {
    "is-attached": ("is-attached",),
    "detached-by-hand": ("detach",),
    "node-stopped": ("create-node", "delete-node", "stop-node"),
    "volume-deleted-while-attached": ("delete-volume",),
    "node-deleted-after-detach": ("create-node", "delete-node"),
    "node-deleted-while-attached": ("create-node", "delete-node"),
}
_NEEDS_BACKEND = (
    "needs --driver-command and --backend, or --hook break-backend=COMMAND and mend-backend=COMMAND"
)


@contextmanager
def bringing_about(storage: Storage, situation: str) -> Iterator[None]:
    """The block needs hooks or nodes for this. If it fails, a vendor's declaration counts."""
    try:
        yield
    except (CannotRun, HookFailed):
        if not (reason := storage.options.cannot_arise.get(situation)):
            raise
        text = f"the vendor declares that {situation} cannot arise: {reason}"
        raise Inapplicable(text, Action.CANNOT_ARISE, situation=situation) from None


def require(storage: Storage, feature: Feature) -> None:
    """Raises `CannotRun` if an option would give the feature, and `Inapplicable` if none would."""
    if feature not in get_args(Feature):
        raise ValueError(unknown(feature, get_args(Feature), "feature"))
    if feature == "relay":
        require(storage, "backend-failure")
    with bringing_about(storage, feature):
        storage.hooks.require(*_HOOKS.get(feature, ()))
        _check_set_up(storage, feature)
    if feature in ("node-deleted-while-attached", "node-stopped") and storage.options.volume_id:
        storage.hooks.require("detach")  # Or the given volume might stay with a dead node.


def _check_set_up(storage: Storage, feature: Feature) -> None:
    options, plugin, hooks = storage.options, storage.plugin, storage.hooks
    match feature:
        case "listing" if not plugin.lists_nodes:
            raise Inapplicable("the driver does not list published nodes", Action.NO_LISTING)
        case "read-only" if "PUBLISH_READONLY" not in plugin.capabilities:
            raise Inapplicable("the driver takes no readonly flag", Action.NO_READ_ONLY)
        case "single-node" if not options.access_mode.startswith("SINGLE_NODE"):
            raise CannotRun("needs a single-node --access-mode")
        case "missing-volume" if options.volume_id and not options.absent_volume_id:
            raise CannotRun("needs --absent-volume-id")
        case "second-node" if len(plugin.nodes) < 2 and "create-node" not in hooks:
            raise CannotRun("needs two nodes: give --node-id twice, or --hook create-node=COMMAND")
        case "restart" if not options.supervisor and "restart-driver" not in hooks:
            raise CannotRun("needs --driver-command, or --hook restart-driver=COMMAND")
        case "backend-failure" if not options.backend and "break-backend" not in hooks:
            raise CannotRun(_NEEDS_BACKEND)
        case "relay" if not options.backend:
            raise Inapplicable("no relay stands before the back end", Action.NO_RELAY)
