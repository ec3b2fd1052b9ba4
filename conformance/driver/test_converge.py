"""Calls that overlap, and calls that the caller gives up on."""

from conformance.driver.resources.storage import Volume
from conformance.driver.stage import DriverStage
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.run.cases import checks

_RPCS = {"publish": PUBLISH, "unpublish": UNPUBLISH}
_OPPOSITE = {PUBLISH: UNPUBLISH, UNPUBLISH: PUBLISH}


@checks("concurrent-calls-converge", seconds=2)
def test_overlapping_publishes(stage: DriverStage) -> None:
    """Three equal publishes overlap. They make one attachment, which one unpublish ends."""
    volume, node = stage.volume(), stage.node
    stage.attach_watched(volume, node)
    answers = stage.overlap(
        volume, *[(PUBLISH, node)] * 3, reset=lambda: stage.detach(volume, node)
    )
    if not any(answer.ok for answer in answers):
        stage.publish(volume, node, insist=True)
    stage.look(volume, node)
    _settle(stage, UNPUBLISH, volume)


@checks("concurrent-calls-converge", seconds=2)
def test_overlapping_unpublishes(stage: DriverStage) -> None:
    """Three equal unpublishes overlap."""
    volume, node = stage.volume(), stage.node
    stage.attach_watched(volume, node)
    answers = stage.overlap(
        volume, *[(UNPUBLISH, node)] * 3, reset=lambda: stage.attach(volume, node)
    )
    if not any(answer.ok for answer in answers):
        stage.unpublish(volume, node, insist=True)
    stage.look(volume, node)


@checks("concurrent-calls-converge", seconds=2, then=list(_RPCS))
def test_overlapping_opposites_then(stage: DriverStage, then: str) -> None:
    """A publish and an unpublish overlap, so either may win. The next call settles it."""
    volume, node = stage.volume(), stage.node
    stage.attach_watched(volume, node)
    stage.overlap(
        volume, (UNPUBLISH, node), (PUBLISH, node), reset=lambda: stage.attach(volume, node)
    )
    _settle(stage, _RPCS[then], volume)


@checks("concurrent-calls-converge", seconds=2)
def test_two_nodes_race(stage: DriverStage) -> None:
    """Two nodes ask for a single-node volume at once. At most one may get it."""
    stage.needs_single_node_mode()
    nodes = [stage.node, stage.second_node()]
    volume = stage.volume()
    stage.attach_watched(volume, nodes[0])

    def free() -> None:
        for node in nodes:
            if stage.storage.may_hold(volume, node):
                stage.detach(volume, node)

    answers = stage.overlap(volume, *[(PUBLISH, node) for node in nodes], reset=free)
    winners = [node for node, answer in zip(nodes, answers, strict=True) if answer.ok]
    if not winners:
        free()
        stage.publish(volume, nodes[0], insist=True)
    if len(winners) < 2:
        stage.look(volume, (winners or nodes)[0])


@checks("abandoned-call-converges", seconds=3, call=list(_RPCS))
def test_retry_abandoned(stage: DriverStage, call: str) -> None:
    """The caller times out and retries until OK. Its next wish must not be undone by the first."""
    volume, rpc = stage.volume(), _RPCS[call]
    stage.abandon(rpc, volume, stage.node)
    if stage.send(rpc, volume, stage.node, insist=True).ok:
        stage.look(volume, stage.node)
        _settle(stage, _OPPOSITE[rpc], volume)


@checks("abandoned-call-converges", seconds=3, call=list(_RPCS))
def test_reverse_abandoned(stage: DriverStage, call: str) -> None:
    """The caller times out, then wants the opposite."""
    volume, rpc = stage.volume(), _RPCS[call]
    stage.abandon(rpc, volume, stage.node)
    _settle(stage, _OPPOSITE[rpc], volume)


def _settle(stage: DriverStage, rpc: str, volume: Volume) -> None:
    stage.send(rpc, volume, stage.node, insist=True)
    stage.let_late_work_land()
    stage.look(volume, stage.node)
