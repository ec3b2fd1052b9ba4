"""Calls that overlap, and calls that the caller gives up on."""

from conformance.driver.stage import AT_WRITE, OPPOSITE, PUBLISH, UNPUBLISH, DriverStage
from conformance.run.cases import checks

_RPCS = {"publish": PUBLISH, "unpublish": UNPUBLISH}
_REVERSE_AT = (0.5, AT_WRITE, 0.1, 0.02, 0.85)


@checks("concurrent-calls-converge", seconds=8)
def test_overlapping_publishes(stage: DriverStage) -> None:
    """Three equal publishes overlap. They make one attachment, which one unpublish ends."""
    volume, node = stage.attached_volume(), stage.node
    for answers in stage.races.overlaps(
        volume, *[(PUBLISH, node)] * 3, reset=lambda: stage.free(volume, node)
    ):
        if not any(answer.ok for answer in answers):
            stage.publish(volume, node, until_timeout=True)
        stage.look(volume, node)
        stage.settle(UNPUBLISH, volume)


@checks("concurrent-calls-converge", seconds=8)
def test_overlapping_unpublishes(stage: DriverStage) -> None:
    """Three equal unpublishes overlap."""
    volume, node = stage.attached_volume(), stage.node
    for answers in stage.races.overlaps(
        volume, *[(UNPUBLISH, node)] * 3, reset=lambda: stage.attach(volume, node)
    ):
        if not any(answer.ok for answer in answers):
            stage.unpublish(volume, node, until_timeout=True)
        stage.look(volume, node)


@checks("concurrent-calls-converge", seconds=7, then=list(_RPCS))
def test_overlapping_opposites_then(stage: DriverStage, then: str) -> None:
    """A publish and an unpublish overlap, so either may win. The next call settles it."""
    volume, node = stage.attached_volume(), stage.node
    for _ in stage.races.overlaps(
        volume, (UNPUBLISH, node), (PUBLISH, node), reset=lambda: stage.attach(volume, node)
    ):
        stage.settle(_RPCS[then], volume)


@checks("concurrent-calls-converge", seconds=7)
def test_two_nodes_race(stage: DriverStage) -> None:
    """Two nodes ask for a single-node volume at once. At most one may get it."""
    stage.needs("single-node")
    nodes = [stage.node, stage.second_node()]
    volume = stage.attached_volume()
    for answers in stage.races.overlaps(
        volume, *[(PUBLISH, node) for node in nodes], reset=lambda: stage.free(volume, *nodes)
    ):
        winners = [node for node, answer in zip(nodes, answers, strict=True) if answer.ok]
        if not winners:
            stage.free(volume, *nodes)
            stage.publish(volume, nodes[0], until_timeout=True)
        if len(winners) < 2:
            stage.look(volume, (winners or nodes)[0])


@checks("busy-node-converges", seconds=15)
def test_busy_node(stage: DriverStage) -> None:
    """A node is drained, so its volumes are unpublished at once. Then its pods all come back."""
    stage.races.drain_and_refill(stage.attached_volumes(most=3))


@checks("abandoned-call-converges", seconds=13, call=list(_RPCS))
def test_retry_abandoned(stage: DriverStage, call: str) -> None:
    """The caller times out and retries until OK. Its next call must not be undone by the first."""
    volume, rpc = stage.volume(), _RPCS[call]
    rounds = stage.races.abandonments(rpc, volume, then=rpc, points=(0.5, AT_WRITE, 0.85))
    for number, _ in enumerate(rounds):
        # Late work could end harmlessly while a second node is tried, so one round tries none.
        if number or rpc == PUBLISH:
            stage.look(volume)
        elif stage.has("is-attached"):
            stage.backend.is_attached(volume)
        if number == 2 and rpc == PUBLISH:  # The first call may still take its attachment back.
            stage.look_later(volume)
        stage.settle(OPPOSITE[rpc], volume)


@checks("abandoned-call-converges", seconds=14, alone=True, call=list(_RPCS))
def test_reverse_abandoned(stage: DriverStage, call: str) -> None:
    """The caller times out, then wants the opposite."""
    volume, rpc = stage.volume(), _RPCS[call]
    for _ in stage.races.abandonments(rpc, volume, then=OPPOSITE[rpc], points=_REVERSE_AT):
        stage.look_later(volume)
