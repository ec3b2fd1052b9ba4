"""After a case's faults have ended, the attacher must still serve a fresh volume."""

from conformance.attacher.stage.listings import lose
from conformance.attacher.stage.stage import AttacherStage
from conformance.history.events import Process, Write
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import awaited
from conformance.rules.attacher.listings import REPORTS_NODES
from conformance.rules.attacher.timeline import Timeline

_LONGEST_RETRY = 1
"""With a slower back-off, one chance error would outlast the suite's patience."""


def serve_a_fresh_volume(stage: AttacherStage) -> None:
    """Attach, reconcile and detach one, if the case disturbed the attacher and has ended well."""
    # A live attacher makes five requests a second, so this would double the length of its run.
    if not stage.has("fast-retries"):
        return
    timeline = stage.timeline()
    if not (_disturbed(timeline) and _can_go_on(timeline)):
        return
    stage.heal()
    stage.note("see whether the attacher still works")
    volume = stage.volume(stage.node())
    volume.create_attachment()
    volume.wait_attached()
    if timeline.flag("reconcile-sync") and REPORTS_NODES in timeline.capabilities():
        lose(stage, volume)
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle(lasting=False)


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
