"""Rules about the state that an orchestrator ends in, and about what it says of that state.

The baseline ones judge every case. They leave out what only a stricter profile asks for.
"""

from collections.abc import Iterable, Iterator

from conformance.history.calls import NEVER
from conformance.history.steps import Action
from conformance.rules.core import Finding, Kept
from conformance.rules.orchestrator import blame
from conformance.rules.orchestrator.blame import KUBELET, Blame, broken
from conformance.rules.orchestrator.placements import Placement, Placements
from conformance.rules.orchestrator.registry import REGISTRY, applies
from conformance.rules.safety import anywhere


@REGISTRY.rule(
    "workload-keeps-volume",
    "baseline",
    "practice",
    must="give a workload its volume, and leave it mounted for as long as the workload runs",
    harm="data at risk",
    otherwise="The workload never starts, or writes to an empty folder in place of its disk.",
    fix="Unmount only the volume of the workload that has stopped.",
    safety=anywhere,
)
@applies()
def workload_keeps_volume(view: Placements) -> Iterator[Finding]:
    for placement in view:
        for mounted, unmounted in _unasked_unmounts(view, placement)[:1]:
            message = (
                f"{placement.volume} was unmounted on {placement.node} from a running workload"
            )
            culprit = Blame(KUBELET, "it alone unmounts")
            yield broken(view, message, culprit, unmounted, placement.wish.since(mounted), mounted)
        # One that makes no call at all may have been frozen by an earlier case, and is tried again.
        alive = any(x.volume for x in view.exchanges)
        if alive and view.final < NEVER and placement.wanted(view.final):
            # After a move or a restart, the rule for that speaks.
            plain = not (_moved(view, placement) or view.marked(Action.RESTART))
            if plain and not _excused(view, placement):
                yield from _end_state(view, [placement])


def _unasked_unmounts(view: Placements, placement: Placement) -> list[tuple[int, int]]:
    """Where each mount was made and undone that no release accounts for."""
    lives = sorted(
        (at, mount.since(at))
        for mount in placement.mounts.values()
        for at in mount.set_to(False)
        if mount.at(at) and at < placement.died
    )
    releases, restarts = placement.wish.set_to(False), view.marked(Action.RESTART)
    return [
        (mounted, unmounted)
        for earlier, (unmounted, mounted) in enumerate(lives)
        if placement.wanted(unmounted)
        and sum(release < unmounted for release in releases) <= earlier
        # A new controller may start the workload afresh.
        and not any(mounted < restart < unmounted for restart in restarts)
    ]


@REGISTRY.rule(
    "release-unpublishes",
    "baseline",
    "practice",
    must="unpublish a volume that no workload on the node uses any more, also if its publish "
    "failed or timed out",
    harm="stuck",
    otherwise="The volume stays attached, takes one of the node's slots, and cannot move.",
    fix="Record the attachment before the publish is sent, and not when it succeeds.",
    safety=anywhere,
)
@applies(at_end=True)
def release_unpublishes(view: Placements) -> Iterator[Finding]:
    released = (p for p in view if p.publishes and not p.wish.at(view.final))
    return _end_state(view, (p for p in released if not _left_to_stricter_rule(view, p)))


@REGISTRY.rule(
    "move-converges",
    "baseline",
    "practice",
    must="end with the volume on the new node alone, however slowly or badly the detach from the "
    "old one goes; the new node may be the old one",
    harm="stuck",
    otherwise="The workload never starts in its new place.",
    fix="Keep retrying both calls, and publish again after any unpublish, even one that failed.",
    safety=anywhere,
)
@applies(at_end=True)
def move_converges(view: Placements) -> Iterator[Finding]:
    for placement in view:
        nodes = [placement, *view.elsewhere(placement)]
        wanted = any(p.wanted(view.final) for p in nodes)
        if wanted and _moved(view, placement) and not _excused(view, placement):
            yield from _end_state(view, [placement])


@REGISTRY.rule(
    "controller-restart-converges",
    "baseline",
    "practice",
    must="reach the right state when its controller is killed at any step, also while a call is "
    "held",
    harm="stuck",
    otherwise="After a restart, a volume stays attached for ever, or a workload never starts.",
    fix="Store each intent before acting on it, and take an unfinished one up again at start.",
    safety=anywhere,
)
@applies(at_end=True)
def controller_restart_converges(view: Placements) -> Iterator[Finding]:
    if restarts := view.marked(Action.RESTART):
        yield from _end_state(view, (p for p in view if not _excused(view, p)), *restarts)


@REGISTRY.rule(
    "node-status-true",
    "baseline",
    "practice",
    must="on Kubernetes, not list a volume in `volumesAttached` while its detach has failed or is "
    "in doubt and a new pod wants it; and list one that is attached for a pod",
    harm="data at risk",
    otherwise="The kubelet is told to mount a disk that may be gone, or never to mount one that is "
    "there.",
    fix="After a failed detach, mark the volume uncertain and attach it again before listing it. "
    "After a detach that never began, list it again.",
    safety=anywhere,
)
@applies(kubernetes_only=True)
def node_status_true(view: Placements) -> Iterator[Finding]:
    for placement in view:
        volume, node, listed = placement.volume, placement.node, placement.listed
        doubts = [x.start for x in placement.unpublishes]
        for at in sorted([*listed.set_to(True), *placement.wish.set_to(True), *doubts]):
            after = at + 1
            if listed.at(after) and placement.wanted(after) and not placement.confirmed(after):
                last = [start for start in doubts if start <= at][-1:]
                why = "its detach had failed or was in doubt" if last else "no publish was OK"
                message = f"{node} listed {volume} in `volumesAttached` for a pod while {why}"
                story = *last, listed.since(after), placement.wish.since(after)
                yield broken(view, message, blame.for_listing(view, placement, after), at, *story)
                break
        end = view.final
        if placement.publishes:
            yield Kept()
        attached_for_pod = placement.wanted(end) and placement.confirmed(end)
        if end < NEVER and attached_for_pod and not listed.at(end):
            message = f"{volume} is attached to {node} for a pod, but not in its `volumesAttached`"
            culprit = blame.for_end_state(view, placement)
            yield broken(view, message, culprit, end, listed.since(), *placement.story())


@REGISTRY.rule(
    "dead-node-unpublished",
    "strict",
    "practice",
    must="unpublish from a node that was declared dead",
    harm="stuck",
    otherwise="The volume stays on the dead node until someone detaches it by hand.",
    fix="When a node is removed, skip the unmount, and unpublish with the ID that it had. The "
    "spec's MUST, to unstage before an unpublish, forbids that; but a dead node cannot unstage.",
)
@applies(at_end=True)
def dead_node_unpublished(view: Placements) -> Iterator[Finding]:
    return _end_state(view, (p for p in view if p.died < view.final and p.attached.at(p.died)))


@REGISTRY.rule(
    "recreated-volume-attaches",
    "strict",
    "practice",
    must="on Kubernetes, attach a volume whose PV was deleted, during a queued attach, and made "
    "again under another name",
    harm="stuck",
    otherwise="The pod never starts, until someone deletes the old VolumeAttachment.",
    fix="Replace a VolumeAttachment that names another PV than the one that is wanted.",
)
@applies(kubernetes_only=True, at_end=True)
def recreated_volume_attaches(view: Placements) -> Iterator[Finding]:
    for index, step in view.steps(Action.RECREATED):
        wanted = (p for p in view if p.volume == step.data.get("volume") and p.wanted(view.final))
        yield from _end_state(view, wanted, index)


def _end_state(
    view: Placements, placements: Iterable[Placement], *causes: int
) -> Iterator[Finding]:
    for placement in placements:
        if problem := view.misplaced(placement, view.final):
            culprit = blame.for_end_state(view, placement)
            yield broken(view, problem, culprit, view.final, *causes, *placement.story())
        else:
            yield Kept()


def _moved(view: Placements, placement: Placement) -> bool:
    return sum(len(p.wish.set_to(True)) for p in (placement, *view.elsewhere(placement))) > 1


def _left_to_stricter_rule(view: Placements, placement: Placement) -> bool:
    """Whether it is still attached in a situation that the baseline does not cover."""
    last = placement.unfinished_unpublish(view.final)
    beyond = placement.died < view.final or (last is not None and last.code == "NOT_FOUND")
    return beyond and placement.attached.at(view.final)


def _excused(view: Placements, placement: Placement) -> bool:
    """Whether a stricter rule speaks for the volume, whichever node it is stuck on."""
    nodes = [placement, *view.elsewhere(placement)]
    recreated = any(view.steps(Action.RECREATED, volume=placement.volume))
    return recreated or any(_left_to_stricter_rule(view, p) for p in nodes)
