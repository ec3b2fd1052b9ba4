"""The words that the suites write into a history for the rules to read. Files store them."""

from enum import StrEnum

CLUSTER_FINALIZERS = frozenset(
    {"kubernetes.io/pv-protection", "kubernetes.io/pv-controller", "foregroundDeletion", "orphan"}
)
"""Kubernetes' own. Any other that the suite did not place is taken for the attacher's."""


class Action(StrEnum):
    """Values of `Step.action`."""

    # Around an attacher. A step that changes an object comes before its `Change`.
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

    # Around a driver. Each holds from its position on. Names in backticks are keys of `Step.data`.
    VOLUME_READY = "volume-ready"
    """`volume` exists and is published nowhere."""
    VOLUME_MISSING = "volume-missing"
    """`volume` does not exist. `made_up` is true unless the driver itself issued the ID."""
    NODE_MISSING = "node-missing"
    """`node` does not exist. `made_up` is true unless the ID once named a real node."""
    DETACHED = "detached"
    """`volume` was detached from `node` by something other than a recorded call."""
    NO_MULTI_NODE = "no-multi-node"
    """No volume could be had that two nodes may use at once."""
    NO_LISTING = "no-listing"
    """The driver does not advertise LIST_VOLUMES_PUBLISHED_NODES."""
    TOO_FAST = "too-fast"
    """The driver always answered before the suite could give up, or send a second call."""
    ASKED_HOOK = "asked-hook"
    """The is-attached hook said whether `volume` is `attached` to `node`."""
    TRIED_OTHER_NODE = "tried-other-node"
    """To see whether `node` holds `volume`, a publish to `other` was tried, and got `code`."""
    LISTED = "listed"
    """A whole listing, read for the sake of `node`, gave `nodes` for `volume` (null: no entry)."""
    ASIDE = "aside"
    """The `calls` with these IDs only gathered evidence, so no rule judges their answers."""
    CHECK = "check"
    NODE_CREATED = "node-created"

    STUCK = "stuck"
    """A pair's VolumeAttachment is stuck. `fault` says whose fault that is."""

    # Around an orchestrator. `volume` and `node` are IDs, as the driver knows them.
    ORCHESTRATOR = "orchestrator"
    """Whether it is the built-in `kubernetes`, and whether the history shows its `mounts`."""
    USE = "use"
    """A workload on `node` is to have `volume`."""
    RELEASE = "release"
    """That workload is to stop."""
    REMOVE_NODE = "remove-node"
    """`node` is declared dead."""
    RESTART = "restart"
    """The orchestrator's controller is killed."""
    MOUNTED = "mounted"
    """The stand-in for the kubelet gave `volume` to the `pod` on `node`."""
    UNMOUNTED = "unmounted"
    NODE_STATUS = "node-status"
    """The `volumesAttached` of `node` now lists these `volumes`."""
    RECREATED = "recreated"
    """The PV of `volume` was deleted, and made again under another name."""
    NOT_APPLICABLE = "not-applicable"
    """The case's situation cannot arise for this orchestrator. The text says why."""


class Label(StrEnum):
    """Values of `Call.fault`, beside the names of status codes."""

    HOLD = "hold"
    TIMEOUT = "timeout"
    DISCONNECT = "disconnect"
    UNUSUAL = "unusual reply"
    RIGHT_SECRET = "right secret"
    PLAIN = ""
