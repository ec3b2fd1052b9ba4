"""The words that the attacher suite writes into a history for its rules to read."""

from enum import StrEnum

CLUSTER_FINALIZERS = frozenset(
    {"kubernetes.io/pv-protection", "kubernetes.io/pv-controller", "foregroundDeletion", "orphan"}
)
"""Kubernetes' own. Any other that the suite did not place is taken for the attacher's."""


class Action(StrEnum):
    """Values of `Step.action`. A step that changes an object comes before its `Change`."""

    CREATE = "create"
    DELETE = "delete"
    EDIT = "edit"
    FORGE = "forge"
    """The suite wrote what only the attacher should: its finalizer, or the status."""
    RACE = "race"
    """The suite changed the object's finalizers while the attacher's write to it was held."""
    READ = "read"
    """Every earlier change of the object is now in the history."""
    CAUGHT_UP = "caught-up"
    """The attacher has been shown every earlier change, and had time to take it in."""
    WINDOW = "window"
    """The attacher was left alone for long enough to do what it should not."""
    GAVE_UP = "gave-up"
    """The suite waited for something, in vain, for as long as it ever does."""
    FINAL = "final"
    """The faults are over and the attacher has had its time, so the end state counts."""
    READY = "ready"
    CAPABILITIES = "capabilities"
    VANISH = "vanish"
    """The back end lost the volume or node in `name`."""
    DETACH_BEHIND = "detach-behind"
    WATCH_EXPIRED = "watch-expired"
    """The proxy ended the attacher's watches, with 410 Gone or with no error."""
    SECRET = "secret"
    SEARCHED = "searched"
    LEAK = "leak"
    NOTE = "note"


class Label(StrEnum):
    """Values of `Call.fault`, beside the names of status codes."""

    HOLD = "hold"
    TIMEOUT = "timeout"
    DISCONNECT = "disconnect"
    UNUSUAL = "unusual reply"
    RIGHT_SECRET = "right secret"
    PLAIN = ""
