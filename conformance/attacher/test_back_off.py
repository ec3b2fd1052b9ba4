"""Failures that go on: how long the attacher retries, and how long it pauses."""

from functools import partial

from conformance.attacher.stage.stage import Stage
from conformance.errors import CannotRun
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.rules.attacher.end_state import STOP_CODES
from conformance.rules.attacher.repeats import PAUSES_TO_FAIL, PAUSES_TO_PASS, grows, pauses
from conformance.run.cases import checks

_CODES = (
    "INTERNAL",
    "ABORTED",
    "UNAVAILABLE",
    "DEADLINE_EXCEEDED",
    "FAILED_PRECONDITION",
    "RESOURCE_EXHAUSTED",
)


@checks("not-found-keeps-finalizer", "not-found-retried", seconds=3)
def test_not_found_twenty_times(stage: Stage) -> None:
    """NOT_FOUND goes on for longer than an attacher with a limit on retries would."""
    _fail_twenty_times(stage, UNPUBLISH, "NOT_FOUND")


@checks("error-keeps-finalizer", "error-retried", "retry-backs-off", seconds=3)
def test_unpublish_fails_twenty_times(stage: Stage) -> None:
    """An error goes on for longer than an attacher with a limit on retries would."""
    _fail_twenty_times(stage, UNPUBLISH, "INTERNAL")


@checks("error-retried", "retry-backs-off", seconds=3)
def test_publish_fails_twenty_times(stage: Stage) -> None:
    """An error goes on for longer than an attacher with a limit on retries would."""
    _fail_twenty_times(stage, PUBLISH, "UNAVAILABLE")


def _fail_twenty_times(stage: Stage, rpc: str, code: str) -> None:
    if not stage.runtime.waiting.tuned:
        raise CannotRun(
            "20 retries take an hour with the usual back-off: give an attacher with --command "
            "whose --help offers --retry-interval-start and --retry-interval-max, and set neither"
        )
    stage.attacher.start(retry_interval_start=0.02, retry_interval_max=0.08)
    volume = stage.volume()
    stage.driver.fault(rpc, volume, reply=code, times=20)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks("retry-backs-off", seconds=4, code=_CODES)
def test_fast_failures(stage: Stage, code: str) -> None:
    """A publish and an unpublish fail at once, again and again."""
    _measure_back_off(stage, code, [PUBLISH, UNPUBLISH])


@checks("retry-backs-off", seconds=30)
def test_slow_failures(stage: Stage) -> None:
    """Each call takes over a second to fail, so each report of it is a new write."""
    _measure_back_off(stage, "INTERNAL", [PUBLISH, UNPUBLISH], delay=1.05)


@checks("retry-backs-off", seconds=30)
def test_repeated_time_outs(stage: Stage) -> None:
    """A publish and an unpublish get no answer, again and again."""
    stage.attacher.needs_process()  # A running attacher's deadline may be minutes.
    _measure_back_off(stage, "timeout", [PUBLISH, UNPUBLISH])


@checks("not-found-retried", seconds=4)
def test_fast_not_found(stage: Stage) -> None:
    """An unpublish meets NOT_FOUND at once, again and again."""
    _measure_back_off(stage, "NOT_FOUND", [UNPUBLISH])


def _measure_back_off(stage: Stage, code: str, rpcs: list[str], delay: float = 0) -> None:
    """Fail a few times. Where that shows no growth, fail often enough to be sure.

    A retry that is timed from before a slow call comes at once until the back-off outgrows the
    call, so slow failures often need the second round.

    More volumes at once would measure an attacher's API rate limit, not its back-off.
    """
    deadline = {"timeout": 1} if code == "timeout" else {}
    stage.attacher.start(None, retry_interval_max=1.6, **deadline)
    for times in (PAUSES_TO_PASS, PAUSES_TO_FAIL + 2):
        volumes = {
            rpc: stage.attached_volume() if rpc == UNPUBLISH else stage.volume() for rpc in rpcs
        }
        for rpc, volume in volumes.items():
            optional = code in STOP_CODES[rpc]
            for number in range(times):
                # Real messages hold request IDs, so each report of one is a change.
                message = "" if code == "timeout" else f"request {number} failed"
                stage.driver.fault(
                    rpc,
                    volume,
                    optional=optional,
                    reply=code,
                    message=message,
                    times=1,
                    delay=delay,
                )
            volume.delete_attachment() if rpc == UNPUBLISH else volume.create_attachment()
        if PUBLISH in volumes and code in STOP_CODES[PUBLISH]:
            # An attacher may stop after this code, so `come_to_rest` would not wait for retries.
            stage.wait(partial(getattr, volumes[PUBLISH], "attached"), "the publish to be retried")
        stage.come_to_rest()
        timeline = stage.timeline()
        grown = {
            attachment.name
            for attachment in timeline.attachments
            if grows(timeline.header, pauses(timeline, attachment, attachment.calls))
        }
        rpcs = [rpc for rpc, volume in volumes.items() if volume.va not in grown]
        if not rpcs:
            break
    stage.settle()
