"""What a plan can do to an attacher. Each has a name, the steps where it works, and its effect."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal, get_args

from conformance.attacher.stage import (
    CSI_NODE,
    PUBLISH,
    PV,
    UNPUBLISH,
    VA,
    ApiError,
    AttacherStage,
    ClusterVolume,
    Label,
    LeaderFailure,
    WriteFault,
)
from mockdriver.protocol.codes import ERROR_CODES

StepKind = Literal["call", "write", "pause"]
_LATE = "other.example/late"


@dataclass(frozen=True)
class FailpointTarget:
    stage: AttacherStage
    volume: ClusterVolume
    release: Callable[[], None]
    """Lets go of the attacher's write, if one is held."""
    turn: AbstractContextManager[object]
    """Held during an action. What it leaves to another thread must hold it too."""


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


def _kill(target: FailpointTarget, meanwhile: Callable[[], None] = lambda: None) -> None:
    with target.stage.attacher.down():
        meanwhile()
        target.stage.api.wait_disconnected()
        target.release()


def _upgrade(target: FailpointTarget) -> None:
    _kill(target, lambda: target.stage.attacher.use_release("current"))


def _fail_leader(failure: LeaderFailure) -> Failpoint:
    def fail_leader(target: FailpointTarget) -> None:
        # A leader that was made to fail earlier may hold on until its next call fails.
        if not target.stage.replicas.leader_failed:
            target.stage.replicas.fail_leader(failure)
            target.release()
            target.stage.replicas.add()

    return Failpoint(f"leader-{failure}", fail_leader, only_in="two-replicas")


def _recreate(target: FailpointTarget) -> None:
    target.volume.delete_attachment()
    if not target.volume.state():
        target.volume.create_attachment([_LATE])


def _after_a_while(target: FailpointTarget, end: Callable[[], None]) -> None:
    """Let the attacher's step go ahead, and end the disturbance once it has had time to act."""
    begun = threading.Event()

    def finish() -> None:
        begun.set()
        target.stage.leave_alone(0.3)
        end()

    target.stage.when(lambda: True, finish)
    if not begun.wait(1):  # The plan is ending, and begins no more actions.
        end()


def _stall_watch(target: FailpointTarget, end: Callable[[], None], *kinds: str) -> None:
    target.stage.api.hold_watches(*kinds)
    _after_a_while(target, end)


def _restore_later(target: FailpointTarget, restore: Callable[[], None]) -> None:
    def in_turn() -> None:
        with target.turn, _unless_done(HTTPStatus.CONFLICT):
            restore()

    _after_a_while(target, in_turn)


@contextmanager
def _unless_done(status: HTTPStatus) -> Iterator[None]:
    """Ignore the status which says that another perturbation has done the same."""
    try:
        yield
    except ApiError as error:
        if error.status != status:
            raise


def _rotate_secret(target: FailpointTarget) -> None:
    stage, volume = target.stage, target.volume
    new = stage.rotate_secret(volume.spec["csi"])
    for rpc in (PUBLISH, UNPUBLISH):
        stage.driver.fault(rpc, volume, label=Label.RIGHT_SECRET, match=new, optional=True)
    stage.leave_alone(0.2)


def _lose_secret(target: FailpointTarget) -> None:
    with _unless_done(HTTPStatus.NOT_FOUND):
        target.stage.delete_secret(target.volume.spec["csi"])
    _restore_later(target, lambda: _rotate_secret(target))


def _lose_pv(target: FailpointTarget) -> None:
    if target.volume.state(PV):
        target.volume.force_delete_pv()
        _restore_later(target, target.volume.create_pv)


def _lose_node(target: FailpointTarget) -> None:
    target.volume.node.remove_objects()
    _restore_later(target, target.volume.node.restore_objects)


def _kill_and_delay(plural: str, kind: str) -> Failpoint:
    def restart(target: FailpointTarget) -> None:
        _kill(target, lambda: target.stage.api.delay_lists(kind))

    return Failpoint(f"kill-late-{plural}", restart, only_in="look-ups")


def _fail_listings(name: str, reply: str, token: str) -> Failpoint:
    def fail(target: FailpointTarget) -> None:
        driver, match = target.stage.driver, {"starting_token": token}
        fault = driver.fault("ListVolumes", reply=reply, match=match, optional=True)
        target.stage.leave_alone(0.5)
        fault.clear()

    return Failpoint(name, fail, only_in="listing")


def _detach_behind(target: FailpointTarget) -> None:
    target.volume.detach_behind_its_back()
    target.stage.leave_alone(0.3)


def _reply(reply: str, effect: str, redundant: bool = False) -> Failpoint:
    return Failpoint(f"{reply}/{effect}", at=("call",), reply=(reply, effect), redundant=redundant)


def _add_finalizer(name: str, kind: str) -> Failpoint:
    return Failpoint(name, lambda t: t.volume.add_finalizer(kind, _LATE), finalizers_of=kind)


def _remove_finalizer(name: str, kind: str) -> Failpoint:
    return Failpoint(
        name,
        lambda t: t.volume.remove_finalizer(kind, missing_ok=True),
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
    Failpoint("hold-watch", lambda t: _stall_watch(t, t.stage.api.release_watches)),
    Failpoint("hold-va-watch", lambda t: _stall_watch(t, t.stage.api.release_watches, VA)),
    Failpoint("pace-watch", lambda t: t.stage.api.pace_watches()),
    Failpoint("expire-watch", lambda t: _stall_watch(t, t.stage.api.expire_watches)),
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
    *map(_fail_leader, get_args(LeaderFailure)),
    Failpoint("rotate-secret", _rotate_secret, only_in="look-ups"),
    Failpoint("lose-secret", _lose_secret, only_in="look-ups"),
    Failpoint("lose-pv", _lose_pv, only_in="look-ups"),
    Failpoint("lose-node", _lose_node, only_in="look-ups"),
    _kill_and_delay("vas", VA),
    _kill_and_delay("pvs", PV),
    _kill_and_delay("nodes", CSI_NODE),
    _fail_listings("fail-listings", "INTERNAL", token=""),
    _fail_listings("fail-later-pages", "ABORTED", token="?*"),
    Failpoint("detach-behind", _detach_behind, only_in="listing"),
)
_EVERY_CODE = [_reply(c, e, redundant=True) for c in ERROR_CODES for e in ("skip", "apply")]
FAILPOINTS = {failpoint.name: failpoint for failpoint in _DISTINCT}
FAILPOINTS |= {each.name: each for each in _EVERY_CODE if each.name not in FAILPOINTS}
