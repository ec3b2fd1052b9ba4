"""Rules about single calls: which are made, in what order, and which are made again."""

from collections.abc import Callable, Iterator

from conformance.history.calls import NEVER, Exchange
from conformance.history.events import UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.core import Finding, Kept, Unproven
from conformance.rules.orchestrator import blame
from conformance.rules.orchestrator.blame import ATTACHER, Blame, broken
from conformance.rules.orchestrator.placements import Placement, Placements
from conformance.rules.orchestrator.registry import REGISTRY, applies
from conformance.rules.safety import any_act, anywhere


@REGISTRY.rule(
    "unpublish-retried",
    "baseline",
    "practice",
    must="retry an unpublish after a time-out or an error other than NOT_FOUND, until OK",
    harm="stuck",
    otherwise="The volume may stay on its old node, where nothing will ever detach it.",
    fix="Keep the record of the attachment until an unpublish is answered OK.",
    safety=anywhere,
)
@applies(at_end=True)
def unpublish_retried(view: Placements) -> Iterator[Finding]:
    # The spec forbids a retry after UNIMPLEMENTED.
    return _retried(view, lambda x: x.code not in ("OK", "NOT_FOUND", "UNIMPLEMENTED"))


@REGISTRY.rule(
    "unpublish-not-found-retried",
    "proposed",
    "proposal",
    must="treat NOT_FOUND from an unpublish like any other error",
    harm="stuck",
    otherwise="A volume that the driver failed to look up stays on its old node, and the new "
    "node cannot have it.",
    fix="Take only OK for detached, and retry NOT_FOUND with back-off.",
    safety=anywhere,
)
@applies(at_end=True)
def unpublish_not_found_retried(view: Placements) -> Iterator[Finding]:
    return _retried(view, lambda x: x.code == "NOT_FOUND")


def _retried(view: Placements, counts: Callable[[Exchange], bool]) -> Iterator[Finding]:
    for placement in view:
        last = placement.unfinished_unpublish(view.final)
        if last is None:
            failed = min((x.end for x in placement.unpublishes if counts(x)), default=NEVER)
            if any(x.ok and failed < x.start for x in placement.unpublishes):
                yield Kept()
        elif last.end > view.final:
            yield Unproven(f"{last} was still open at the end")
        elif counts(last) and placement.died == NEVER:
            outcome = f"was answered {last.code}" if last.code else "got no answer"
            message = f"{last} {outcome}, and was not sent again"
            if placement.attached.at(view.final):
                message += f", so the volume is still attached to {placement.node}"
            culprit = blame.for_end_state(view, placement)
            yield broken(view, message, culprit, view.final, *placement.story())


@REGISTRY.rule(
    "unpublish-names-node",
    "baseline",
    "practice",
    must="never send an empty `node_id` in an unpublish, or that of a node whose workload still "
    "runs",
    harm="data at risk",
    otherwise="A running workload loses its disk. An empty `node_id` detaches from every node.",
    fix="Store the node's ID with the attachment, and unpublish only after the node has unmounted.",
    safety=any_act,
)
@applies()
def unpublish_names_node(view: Placements) -> Iterator[Finding]:
    for x in view.exchanges:
        if x.call.rpc != UNPUBLISH:
            continue
        if not x.node:
            culprit = Blame(ATTACHER, "it alone looks up a node's ID")
            story = [at for p in view if x in p.unpublishes for at in (p.died, p.wish.since())]
            yield broken(view, f"{x} has an empty `node_id`", culprit, x.start, *story)
            continue
        placement = view.of(x.volume, x.node)
        if running := _running(view, placement, x.start):
            message = f"{x} was sent while a workload on {x.node} still had the volume"
            culprit = blame.for_unpublish(view, placement, x)
            yield broken(view, message, culprit, x.start, placement.wish.since(x.start), *running)
        else:
            yield Kept()


def _running(view: Placements, placement: Placement, at: int) -> list[int]:
    """The events that show a workload to have the volume."""
    if placement.silent.at(at) and not placement.wanted(at):
        return []  # Whether it may give up on a silent node is for `no-timed-force-detach`.
    if mounted := placement.mounted(at):
        return mounted
    publish = placement.confirmed(at)
    if not publish or not placement.wanted(at) or publish.start < placement.wish.since(at):
        return []
    done = max((x.start for x in placement.unpublishes if x.ok and x.end < at), default=-1)
    if any(done < release < at for release in placement.wish.set_to(False)):
        return []  # The unpublish may be the late result of that release.
    if not (view.shows_mounts or placement.mounts):
        return [publish.start]
    # Unmounting first is no excuse, but a new controller may start the workload afresh.
    since = max([publish.end, *(i for i in view.marked(Action.RESTART) if i < at)])
    return [i for mount in placement.mounts.values() for i in mount.set_to(True) if since < i < at]


@REGISTRY.rule(
    "publish-after-unpublish",
    "strict",
    "spec",
    must="not publish a single-node volume to a second node before the first one's unpublish is "
    "answered OK",
    harm="data at risk",
    otherwise="Only the driver's refusal keeps two nodes from writing to one disk.",
    fix="Count a volume whose state on a node is in doubt as attached there.",
    safety=any_act,
)
@applies()
def publish_after_unpublish(view: Placements) -> Iterator[Finding]:
    for second in view:
        for first in view.elsewhere(second):
            for x in second.publishes:
                if not x.single_node or not any(p.start < x.start for p in first.publishes):
                    continue
                if earlier := first.not_undone(x.start):
                    message = f"{x} was sent while the volume might still be on {first.node}"
                    culprit = blame.for_second_publish(view, first, second, x.start)
                    tried = [u.start for u in first.unpublishes if u.start < x.start][-1:]
                    yield broken(view, message, culprit, x.start, earlier.start, *tried)
                    break
                yield Kept()
