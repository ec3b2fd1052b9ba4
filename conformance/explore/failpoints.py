"""What a plan can do to an attacher. Each has a name, the steps where it works, and its effect."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from conformance.attacher.stage import PV, VA, AttacherStage, ClusterVolume, Mishap, WriteFault
from mockdriver.protocol.codes import ERROR_CODES

StepKind = Literal["call", "write", "pause"]
_LATE = "other.example/late"


@dataclass(frozen=True)
class FailpointTarget:
    stage: AttacherStage
    volume: ClusterVolume
    release: Callable[[], None]
    """Lets go of the attacher's write, if one is held."""


@dataclass(frozen=True)
class Failpoint:
    """It is injected as one of `action`, `reply` and `write_fault`."""

    name: str
    """What a plan's `do` calls it."""
    action: Callable[[FailpointTarget], None] | None = None
    """Runs while the attacher's call or write is held."""
    at: tuple[StepKind, ...] = ("call", "write", "pause")
    reply: tuple[str, str] | None = None
    """What the driver answers, and what its back end does."""
    write_fault: WriteFault | None = None
    after_write: bool = False
    """Whether the action waits until the write is stored."""
    finalizers_of: str = ""
    """The kind whose finalizers the action changes. At a write to that kind, it is a race."""
    needs_other_finalizer: bool = False
    redundant: bool = False
    """Whether the rules treat it like another, so that one workload is enough for it."""
    only_in: str = ""
    """The one workload that has what it acts on, if the others do not."""


def _kill(target: FailpointTarget) -> None:
    with target.stage.attacher.down():
        target.stage.api.wait_disconnected()
        target.release()


def _upgrade(target: FailpointTarget) -> None:
    with target.stage.attacher.down():
        target.stage.attacher.use_release("current")
        target.stage.api.wait_disconnected()
        target.release()


def _oust_leader(mishap: Mishap) -> Failpoint:
    def oust(target: FailpointTarget) -> None:
        target.stage.replicas.wait_new_leader()  # An earlier one may have left none.
        target.stage.replicas.oust_leader(mishap)
        target.release()
        target.stage.replicas.add()

    return Failpoint(f"leader-{mishap}", oust, only_in="two-replicas")


def _recreate(target: FailpointTarget) -> None:
    target.volume.delete_attachment()
    if not target.volume.state():
        target.volume.create_attachment([_LATE])


def _stall_watch(stage: AttacherStage, end: Callable[[], None], *kinds: str) -> None:
    """Hold watch events back for a while, during which the attacher's step goes ahead."""
    begun = threading.Event()

    def finish() -> None:
        begun.set()
        stage.leave_alone(0.3)
        end()

    stage.api.hold_watches(*kinds)
    stage.when(lambda: True, finish)
    begun.wait(1)


def _reply(reply: str, effect: str, redundant: bool = False) -> Failpoint:
    return Failpoint(f"{reply}/{effect}", at=("call",), reply=(reply, effect), redundant=redundant)


def _add_finalizer(name: str, kind: str) -> Failpoint:
    return Failpoint(name, lambda t: t.volume.add_finalizer(kind, _LATE), finalizers_of=kind)


def _remove_finalizer(name: str, kind: str) -> Failpoint:
    return Failpoint(
        name,
        lambda t: t.volume.remove_finalizer(kind),
        finalizers_of=kind,
        needs_other_finalizer=True,
    )


# A seed gives the same plans only as long as this order stays.
_DISTINCT = (
    *(_reply("INTERNAL", effect) for effect in ("skip", "apply")),
    *(_reply(code, "skip") for code in ("NOT_FOUND", "INVALID_ARGUMENT")),
    *(_reply("timeout", effect) for effect in ("skip", "apply", "late")),
    *(_reply("disconnect", effect) for effect in ("skip", "apply")),
    *(Failpoint(fault, at=("write",), write_fault=fault) for fault in get_args(WriteFault)),
    Failpoint("kill-after", _kill, at=("write",), after_write=True),
    Failpoint("kill", _kill),
    Failpoint("hold-watch", lambda t: _stall_watch(t.stage, t.stage.api.release_watches)),
    Failpoint("hold-va-watch", lambda t: _stall_watch(t.stage, t.stage.api.release_watches, VA)),
    Failpoint("pace-watch", lambda t: t.stage.api.pace_watches()),
    Failpoint("expire-watch", lambda t: _stall_watch(t.stage, t.stage.api.expire_watches)),
    Failpoint("annotate-va", lambda t: t.volume.touch(VA)),
    Failpoint("annotate-pv", lambda t: t.volume.touch(PV)),
    _add_finalizer("add-va-finalizer", VA),
    _add_finalizer("add-pv-finalizer", PV),
    _remove_finalizer("remove-va-finalizer", VA),
    _remove_finalizer("remove-pv-finalizer", PV),
    Failpoint("delete-va", lambda t: t.volume.delete_attachment()),
    Failpoint("recreate-va", _recreate),
    Failpoint("delete-pv", lambda t: t.volume.delete_pv()),
    Failpoint("delete-node", lambda t: t.volume.node.remove_objects()),
    Failpoint("remove-node-driver", lambda t: t.volume.node.remove_driver()),
    Failpoint("replace-node", lambda t: t.volume.node.replace()),
    Failpoint("roll-back-migration", lambda t: t.volume.roll_back_migration(), only_in="in-tree"),
    Failpoint("upgrade", _upgrade, only_in="upgrade"),
    *map(_oust_leader, get_args(Mishap)),
)
_EVERY_CODE = [_reply(c, e, redundant=True) for c in ERROR_CODES for e in ("skip", "apply")]
FAILPOINTS = {failpoint.name: failpoint for failpoint in _DISTINCT}
FAILPOINTS |= {each.name: each for each in _EVERY_CODE if each.name not in FAILPOINTS}
