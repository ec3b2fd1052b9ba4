"""After a case's faults have ended, the attacher must still work.

It must serve a fresh volume. And those that met a fault come back under their old names, since
what an attacher remembers about a name on a path of failure tends to outlive the object.
"""

from conformance.attacher.stage.listings import lose
from conformance.attacher.stage.objects import ClusterVolume
from conformance.attacher.stage.stage import AttacherStage
from conformance.history.calls import NEVER
from conformance.history.events import PV, Process, Write
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import awaited
from conformance.rules.attacher.listings import REPORTS_NODES
from conformance.rules.attacher.timeline import Timeline

_LONGEST_RETRY = 1
"""With a slower back-off, one chance error would outlast the suite's patience."""


def see_that_it_still_works(stage: AttacherStage) -> None:
    """Attach, reconcile and detach, if the case disturbed the attacher and has ended well."""
    # A live attacher makes five requests a second, so this would double the length of its run.
    if not stage.has("fast-retries"):
        return
    timeline = stage.timeline()
    if not (_disturbed(timeline) and _can_go_on(timeline)):
        return
    stage.heal()
    stage.note("see whether the attacher still works")
    fresh, again = stage.volume(stage.node()), _to_bring_back(stage, timeline)
    if again:
        stage.catch_up()
    for volume in again:
        if volume.pv and not volume.state(PV):
            volume.create_pv()
    for volume in (fresh, *again):
        volume.create_attachment()
    for volume in (fresh, *again):
        volume.wait_attached()
    if timeline.flag("reconcile-sync") and REPORTS_NODES in timeline.capabilities():
        lose(stage, fresh)
    for volume in (fresh, *again):
        volume.delete_attachment()
        volume.delete_pv()
    stage.settle(lasting=False)


def _to_bring_back(stage: AttacherStage, timeline: Timeline) -> list[ClusterVolume]:
    """Those that met a fault and are now detached, and that need nothing but their PV and node."""
    in_use = {volume for volume, _ in timeline.still_published}
    in_use |= {each.volume for each in timeline.attachments if not each.last.gone}
    latest = {each.name: each for each in timeline.attachments}
    return [
        volume
        for volume in stage.volumes
        if (last := latest.get(volume.va))
        and last.volume == volume.id
        and volume.id not in in_use
        and (last.all_faults or not all(call.ok for call in last.calls))
        and timeline.node_id(last)
        and timeline.vanished(last) == NEVER
        and not (last.pv and last.pv.last.deleting and not last.pv.last.gone)
        and not last.in_tree
        and "controllerPublishSecretRef" not in volume.spec["csi"]  # `heal` ends their labels.
    ]


def _disturbed(timeline: Timeline) -> bool:
    return (
        any(call.failed or call.unanswered for call in timeline.exchanges)
        or any(isinstance(event, Write) and event.fault for event in timeline.events)
        or bool(timeline.stops() or timeline.marked(Action.WATCH_EXPIRED))
    )


def _can_go_on(timeline: Timeline) -> bool:
    slowest = _LONGEST_RETRY * timeline.header.time_scale
    return (
        bool(timeline.marked(Action.FINAL))
        and timeline.can_publish()
        and not awaited(timeline)
        and 0 < timeline.flag("retry-interval-max") <= slowest
        and not timeline.marked(Action.SWITCH)
        and not any(isinstance(event, Process) and event.replica for event in timeline.events)
        # After that answer an attacher may stop using the method.
        and not any(call.code == "UNIMPLEMENTED" for call in timeline.exchanges)
    )
