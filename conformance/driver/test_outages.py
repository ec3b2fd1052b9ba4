"""A back end that fails, and a driver that is killed or crashes."""

from conformance.driver.stage import OPPOSITE, PUBLISH, UNPUBLISH, DriverStage
from conformance.run.cases import checks

_RPCS = {"publish": PUBLISH, "unpublish": UNPUBLISH}
_FAULTS = ["500", "429", "401", "403", "dropped", "lost"]


@checks("unpublish-fails-safe", seconds=10, alone=True, how=_FAULTS)
def test_each_request(stage: DriverStage, how: str) -> None:
    """Each request that a publish or an unpublish sends to the back end fails in turn."""
    stage.needs("relay")
    stage.outages.fail_each_request(stage.volume(), how)


@checks("unpublish-fails-safe", seconds=16, alone=True)
def test_backend_down(stage: DriverStage) -> None:
    """The back end is down during a publish and during an unpublish, and then comes back."""
    stage.needs("backend-failure")
    stage.outages.fail_every_request(stage.volume())


@checks("session-renewed", seconds=2, alone=True)
def test_session_expires(stage: DriverStage) -> None:
    """The driver has run for so long that its back end no longer accepts its session."""
    stage.outages.expire_sessions(stage.volume())


@checks("driver-restart-converges", seconds=10, alone=True, call=list(_RPCS))
def test_retry_killed(stage: DriverStage, call: str) -> None:
    """The driver is killed during a call, and its successor gets the same call."""
    stage.needs("restart")
    volume = stage.volume()
    for rpc in stage.outages.restarts(_RPCS[call], volume):
        stage.look(volume)
        stage.settle(OPPOSITE[rpc], volume)


@checks("driver-restart-converges", seconds=9, alone=True, call=list(_RPCS))
def test_reverse_killed(stage: DriverStage, call: str) -> None:
    """The driver is killed during a call, and its successor is asked for the opposite."""
    stage.needs("restart")
    volume = stage.volume()
    for _ in stage.outages.restarts(_RPCS[call], volume, reverse=True):
        stage.look_later(volume)


@checks("driver-keeps-running", seconds=1)
def test_rare_requests(stage: DriverStage) -> None:
    """The driver gets the legal requests for which a look-up finds nothing. Any answer will do."""
    volumes = [stage.volume()]
    if stage.has("missing-volume"):
        volumes.append(stage.missing_volume())
    absent = stage.absent_node()
    for volume in volumes:
        for rpc, node in ((UNPUBLISH, stage.node), (UNPUBLISH, absent), (PUBLISH, absent)):
            stage.provoke(rpc, volume, node)
