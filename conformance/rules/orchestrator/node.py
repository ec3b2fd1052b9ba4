"""Rules about what the node must have done before a volume leaves it."""

from collections.abc import Iterator

from conformance.history.calls import NEVER
from conformance.history.steps import Action
from conformance.rules.core import Finding, Kept, NotApplicable, Untested
from conformance.rules.orchestrator import blame
from conformance.rules.orchestrator.blame import broken
from conformance.rules.orchestrator.placements import UNDONE_BY, Placements
from conformance.rules.orchestrator.registry import REGISTRY, applies
from conformance.rules.safety import anywhere

FORCE_DETACH_SECONDS = 360
"""How long Kubernetes waits for a node that is not Ready to unmount."""
NEEDS_KUBELETS = "the kubelet was a stand-in, which calls no Node service: give --kubelet real"


@REGISTRY.rule(
    "unpublish-after-unstage",
    "baseline",
    "spec",
    must="unpublish only after NodeUnpublishVolume and NodeUnstageVolume have succeeded, unless "
    "the node is not Ready or was declared dead",
    harm="data at risk",
    otherwise="A mounted disk is pulled from a running machine, which loses unwritten data.",
    fix="Count a volume as in use from its first NodeStageVolume until NodeUnstageVolume is "
    "answered OK, also across a restart and after a later NodeStageVolume has failed.",
    see=[f"kubernetes/kubernetes#{number}" for number in (121937, 85476, 101791)],
    extended=True,
    safety=anywhere,
)
@applies()
def unpublish_after_unstage(view: Placements) -> Iterator[Finding]:
    if view.kubernetes and not view.kubelets:
        yield Untested(NEEDS_KUBELETS, "extended")
    elif not view.shows_mounts:
        yield NotApplicable("the orchestrator does not call the Node service")
    for placement in view:
        for x in placement.unpublishes:
            if placement.died < x.start or placement.silent.at(x.start):
                continue
            calls = [call for call in placement.node_calls if call.start < x.start]
            if left := placement.left_on_node(x.start):
                owed = sorted({UNDONE_BY[call.call.rpc] for call in left})
                message = f"{x} was sent before {' and '.join(owed)} had succeeded there"
                since = left[0].start
                latest = {call.call.rpc: call for call in calls if call.start > since}
                story = [call.start for call in (*left, *latest.values())]
                story += [at for at in placement.wish.changes if since < at < x.start]
                stops = view.steps(Action.KUBELET_STOPPED, node=placement.node)
                story += [at for at, _ in stops if since < at < x.start]
                culprit = blame.for_unpublish(view, placement, x)
                yield broken(view, message, culprit, x.start, *story)
                break
            if calls:
                yield Kept()


@REGISTRY.rule(
    "no-timed-force-detach",
    "strict",
    "practice",
    must="not detach from a silent node that nobody has declared dead, while its workload may "
    "still run",
    harm="data at risk",
    otherwise="A node that is only cut off still writes to the disk when it is taken away.",
    fix="Wait until the node has unmounted or is declared dead. On Kubernetes 1.30 and later, give "
    "the controller manager `--disable-force-detach-on-timeout`.",
    see=["kubernetes/kubernetes#120328"],
)
@applies()
def no_timed_force_detach(view: Placements) -> Iterator[Finding]:
    for placement in view:
        for began in placement.silent.set_to(True):
            if not (mounts := placement.mounted(began)):
                continue
            back = min((at for at in placement.silent.set_to(False) if at > began), default=NEVER)
            ended = min(back, placement.died, len(view.events) - 1)
            released = max(began, placement.wish.since(ended))
            if x := next((x for x in placement.unpublishes if began < x.start <= ended), None):
                seconds = x.call.t - view.events[began].t
                message = f"{x} was sent {seconds:.0f} s after the node fell silent, still mounted"
                culprit = blame.for_unpublish(view, placement, x)
                story = began, placement.wish.since(x.start), *mounts
                yield broken(view, message, culprit, x.start, *story)
            elif placement.wish.changes and not placement.wish.at(ended):
                waited = view.events[ended].t - view.events[released].t
                if waited > FORCE_DETACH_SECONDS:
                    yield Kept()
