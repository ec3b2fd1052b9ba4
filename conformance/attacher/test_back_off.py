"""Failures that go on: how long the attacher retries, and how long it pauses."""

from contextlib import nullcontext
from functools import partial

from conformance.attacher.stage import (
    LISTING,
    OTHER_FINALIZER,
    PAUSES_TO_FAIL,
    PAUSES_TO_PASS,
    PUBLISH,
    STOP_CODES,
    STORM,
    UNPUBLISH,
    AttacherStage,
    ClusterVolume,
    attach_uncertainly,
)
from conformance.run.cases import checks

_CODES = (
    "INTERNAL",
    "ABORTED",
    "UNAVAILABLE",
    "DEADLINE_EXCEEDED",
    "FAILED_PRECONDITION",
    "RESOURCE_EXHAUSTED",
)


@checks("not-found-keeps-finalizer", "not-found-retried", seconds=3, needs=["fast-retries"])
def test_not_found_twenty_times(stage: AttacherStage) -> None:
    """An unpublish meets NOT_FOUND twenty times, to outlast any limit on retries."""
    _fail_twenty_times(stage, UNPUBLISH, "NOT_FOUND")


@checks(
    "error-keeps-finalizer", "error-retried", "retry-backs-off", seconds=3, needs=["fast-retries"]
)
def test_unpublish_fails_twenty_times(stage: AttacherStage) -> None:
    """An unpublish fails twenty times, to outlast any limit on retries."""
    _fail_twenty_times(stage, UNPUBLISH, "INTERNAL")


@checks("error-retried", "retry-backs-off", seconds=3, needs=["fast-retries"])
def test_publish_fails_twenty_times(stage: AttacherStage) -> None:
    """A publish fails twenty times, to outlast any limit on retries."""
    _fail_twenty_times(stage, PUBLISH, "UNAVAILABLE")


def _fail_twenty_times(stage: AttacherStage, rpc: str, code: str) -> None:
    stage.use_lifelike_objects()  # To outlast any limit on the time since the deletion, too.
    stage.attacher.start(retry_interval_start=0.02, retry_interval_max=0.08)
    volume = stage.volume()
    stage.driver.fault(rpc, volume, reply=code, times=20)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks("retry-backs-off", seconds=4, code=_CODES, needs=["many-failures"])
def test_fast_failures(stage: AttacherStage, code: str) -> None:
    """A publish and an unpublish fail at once, again and again."""
    if code != "INTERNAL":
        stage.needs("time")
    _measure_back_off(stage, code, [PUBLISH, UNPUBLISH])


@checks("retry-backs-off", seconds=4, needs=["fast-retries"])
def test_fast_failures_after_failed_publish(stage: AttacherStage) -> None:
    """An unpublish fails again and again, for a held VolumeAttachment that shows an attachError."""
    _measure_back_off(stage, "INTERNAL", [UNPUBLISH], uncertain=True)


@checks("retry-backs-off", seconds=30, needs=["many-failures"])
def test_slow_failures(stage: AttacherStage) -> None:
    """Each call takes over a second to fail, so each report of it is a new write."""
    _measure_back_off(stage, "INTERNAL", [PUBLISH, UNPUBLISH], delay=1.05)


# It needs the process because a running attacher's deadline may be minutes.
@checks("retry-backs-off", seconds=30, needs=["process"])
def test_repeated_time_outs(stage: AttacherStage) -> None:
    """A publish and an unpublish get no answer, again and again."""
    _measure_back_off(stage, "timeout", [PUBLISH, UNPUBLISH])


@checks("not-found-retried", seconds=4, needs=["many-failures"])
def test_fast_not_found(stage: AttacherStage) -> None:
    """An unpublish meets NOT_FOUND at once, again and again."""
    _measure_back_off(stage, "NOT_FOUND", [UNPUBLISH])


@checks("retry-backs-off", seconds=2, page=("first", "later"), needs=["fast-retries"])
def test_listings_keep_failing_at_page(stage: AttacherStage, page: str) -> None:
    """The driver is unavailable for each listing, or refuses each token that it has given out."""
    stage.attacher.require("reconcile-sync")
    code, token = ("UNAVAILABLE", "") if page == "first" else ("ABORTED", "?*")
    failure = stage.driver.fault(
        "ListVolumes", reply=code, match={"starting_token": token}, times=STORM + 10, optional=True
    )
    stage.driver.paginate(1)
    stage.bulk_volumes([stage.node()] * 2)
    stage.attacher.start(
        LISTING, retry_interval_start=0.2, retry_interval_max=0.8, reconcile_sync=1
    )
    stage.wait_for(lambda: failure.fired, "a listing", optional=True)
    if not failure.fired:
        stage.does_not_apply("the attacher does not ask for that page")
    stage.leave_alone()


def _volume_for(stage: AttacherStage, rpc: str, uncertain: bool) -> ClusterVolume:
    if rpc != UNPUBLISH:
        return stage.volume()
    if uncertain:
        return attach_uncertainly(stage, stage.volume(), [OTHER_FINALIZER])
    return stage.attached_volume()


def _measure_back_off(
    stage: AttacherStage, code: str, rpcs: list[str], delay: float = 0, uncertain: bool = False
) -> None:
    """Fail a few times. Where that shows no growth, fail often enough to be sure.

    A retry that is timed from before a slow call comes at once until the back-off outgrows the
    call, so slow failures often need the second round.

    More volumes at once would measure an attacher's API rate limit, not its back-off.
    """
    stage.attacher.start(retry_interval_max=1.6, timeout=1 if code == "timeout" else None)
    # Where it is cheap, one more pause makes the growth stand out from a busy machine's delays.
    few = PAUSES_TO_PASS + 1 if stage.has("fast-retries") else PAUSES_TO_PASS
    for times in (few, PAUSES_TO_FAIL + 2):
        volumes = {rpc: _volume_for(stage, rpc, uncertain) for rpc in rpcs}
        for rpc, volume in volumes.items():
            optional = code in STOP_CODES[rpc]
            for number in range(times):
                # Real messages hold request IDs, so each report of one is a change.
                message = "" if code == "timeout" else f"request {number} failed"
                stage.driver.fault(
                    rpc,
                    volume,
                    optional=optional or number >= few,
                    reply=code,
                    message=message,
                    times=1,
                    delay=delay,
                )
            if rpc == UNPUBLISH:
                # After a restart, the failed publishes no longer count towards the back-off.
                with stage.attacher.down() if uncertain else nullcontext():
                    volume.delete_attachment()
            else:
                volume.create_attachment()
        if times > few and not stage.has("fast-retries"):
            _end_once_growth_shows(stage, list(volumes.values()))
        if PUBLISH in volumes and code in STOP_CODES[PUBLISH]:
            # An attacher may stop after this code, so `settle` would not wait for retries.
            stage.wait_for(
                partial(getattr, volumes[PUBLISH], "attached"),
                "the publish to be retried",
                optional=True,
            )
        stage.settle(final=False)
        rpcs = [rpc for rpc, volume in volumes.items() if not stage.backs_off(volume)]
        if not rpcs:
            break
    stage.settle()


def _end_once_growth_shows(stage: AttacherStage, volumes: list[ClusterVolume]) -> None:
    """The whole second round would take half an hour with the usual back-off."""

    def decided(volume: ClusterVolume) -> bool:
        state = volume.state()
        finished = state is None or (volume.released if state.deleting else state.attached)
        return finished or stage.backs_off(volume)

    stage.wait_for(lambda: all(map(decided, volumes)), "growing pauses", optional=True)
    stage.driver.heal()
    for volume in filter(stage.backs_off, volumes):
        volume.touch()  # This may spare the last and longest pause.
