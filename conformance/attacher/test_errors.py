"""Detaching when the driver fails, is silent, or says NOT_FOUND."""

from conformance.attacher.life_cycle import HOLDERS
from conformance.cases import checks
from conformance.history import PUBLISH, PV, UNPUBLISH
from conformance.rules.attacher.repeats import PAUSES_TO_FAIL, PAUSES_TO_PASS, grows, pauses
from conformance.stage.attacher import LISTING
from conformance.stage.errors import Unavailable
from conformance.stage.objects import Volume
from conformance.stage.stage import Stage
from mockdriver.config import ERROR_CODES

_MISSING = ("volume", "node")


@checks(
    "error-keeps-finalizer",
    "error-retried",
    "finalizer-before-status",
    "legal-replies-survived",
    seconds=3,
    holder=tuple(HOLDERS),
)
def test_unpublish_fails_with_each_code(stage: Stage, holder: str) -> None:
    """Unpublishes fail, each volume's with another code, and later succeed."""
    codes = [code for code in ERROR_CODES if code != "NOT_FOUND"]
    volumes = stage.attached_volumes(len(codes), HOLDERS[holder])
    faults = [stage.driver.fail_unpublish(v, code) for v, code in zip(volumes, codes, strict=True)]
    for volume in volumes:
        volume.delete_attachment()
    for volume, fault in zip(volumes, faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
    stage.window()
    stage.driver.heal()
    stage.settle()


@checks("error-keeps-finalizer", "not-found-keeps-finalizer", "error-retried", seconds=2)
def test_unpublish_fails_after_failed_publish(stage: Stage) -> None:
    """Volumes that are only uncertainly attached meet errors when they are unpublished."""
    for code in ("INTERNAL", "NOT_FOUND"):
        volume = stage.volume()
        publish = stage.driver.fail_publish(volume, "INTERNAL", effect="apply")
        unpublish = stage.driver.fail_unpublish(volume, code)
        volume.create_attachment()
        publish.wait_reached()
        volume.delete_attachment()
        unpublish.wait_reached(2)
        volume.wait_error_reported()
        unpublish.clear()
    stage.settle()


@checks(
    "timeout-retried",
    "attach-needs-ok",
    "finalizer-before-status",
    seconds=3,
    rpc=("publish", "unpublish"),
)
def test_time_out_in(stage: Stage, rpc: str) -> None:
    """The driver does not answer, whether it did the work, did not, or does it later."""
    stage.attacher.start(timeout=1)
    volumes = {effect: stage.volume() for effect in ("skip", "apply", "late")}
    for effect, volume in volumes.items():
        method = PUBLISH if rpc == "publish" else UNPUBLISH
        stage.driver.fault(method, volume, reply="timeout", effect=effect, times=1)
    stage.attach(*volumes.values())
    for volume in volumes.values():
        volume.delete_attachment()
    stage.settle()


@checks("timeout-retried", "attach-needs-ok", seconds=2, effect=("skip", "apply"))
def test_connection_drops(stage: Stage, effect: str) -> None:
    """The driver's connection drops in a publish, and again in an unpublish."""
    stage.needs_own_mock()
    volume = stage.volume()
    stage.driver.fail_publish(volume, "disconnect", effect=effect, times=1)
    stage.driver.fail_unpublish(volume, "disconnect", effect=effect, times=1)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks("timeout-retried", seconds=2)
def test_time_out_while_listing(stage: Stage) -> None:
    """A driver that can be listed answers neither the first listing nor the first unpublish."""
    stage.driver.fault("ListVolumes", None, reply="timeout", times=1, optional=True)
    stage.attacher.start(LISTING, timeout=1, reconcile_sync=0.2)
    volume = stage.attached_volume()
    stage.driver.fail_unpublish(volume, "timeout", times=1)
    volume.delete_attachment()
    stage.settle()


@checks("not-found-keeps-finalizer", "not-found-retried", missing=_MISSING, holder=tuple(HOLDERS))
def test_not_found_then_ok(stage: Stage, missing: str, holder: str) -> None:
    """The driver cannot find a volume or node that is still attached, and then it can."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    _detach_through_not_found(stage, volume, missing)


@checks("not-found-keeps-finalizer", "not-found-retried", missing=_MISSING)
def test_not_found_with_objects_deleted(stage: Stage, missing: str) -> None:
    """Kubernetes too has deleted the PV or the node, which proves nothing about the disk."""
    volume = stage.attached_volume()
    volume.delete_pv() if missing == "volume" else volume.node.remove_objects()
    stage.catch_up()
    _detach_through_not_found(stage, volume, missing)


@checks("not-found-keeps-finalizer", "not-found-retried", listed=("listed", "unlisted"))
def test_not_found_and(stage: Stage, listed: str) -> None:
    """The same with `ListVolumes`, which shows the volume published or has lost it too."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    if listed == "unlisted":
        stage.driver.fault("ListVolumes", None, response={}, optional=True)
    _detach_through_not_found(stage, volume, "volume")


def _detach_through_not_found(stage: Stage, volume: Volume, missing: str) -> None:
    unpublish = stage.driver.fail_unpublish(volume, "NOT_FOUND", message=f"{missing} not found")
    volume.delete_attachment()
    unpublish.wait_reached(3)
    unpublish.clear()
    stage.settle()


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
    if not stage.rig.waiting.tuned:
        raise Unavailable(
            "20 retries take an hour with the usual back-off: give an attacher with --command "
            "whose --help offers --retry-interval-start and --retry-interval-max, and set neither"
        )
    stage.attacher.start(retry_interval_start=0.02, retry_interval_max=0.08)
    volume = stage.volume()
    stage.driver.fault(rpc, volume, reply=code, times=20)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks(
    "retry-backs-off", seconds=4, code=("INTERNAL", "ABORTED", "UNAVAILABLE", "DEADLINE_EXCEEDED")
)
def test_fast_failures(stage: Stage, code: str) -> None:
    """A publish and an unpublish fail at once, again and again."""
    _measure_back_off(stage, code, [PUBLISH, UNPUBLISH])


@checks("retry-backs-off", seconds=9)
def test_slow_failures(stage: Stage) -> None:
    """Each call takes over a second to fail, so each report of it is a new write."""
    _measure_back_off(stage, "INTERNAL", [PUBLISH, UNPUBLISH], delay=1.05)


@checks("retry-backs-off", seconds=9)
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

    More volumes at once would measure an attacher's API rate limit, not its back-off.
    """
    deadline = {"timeout": 1} if code == "timeout" else {}
    stage.attacher.start(None, retry_interval_max=1.6, **deadline)
    for times in (PAUSES_TO_PASS, PAUSES_TO_FAIL + 2):
        volumes = {
            rpc: stage.attached_volume() if rpc == UNPUBLISH else stage.volume() for rpc in rpcs
        }
        for rpc, volume in volumes.items():
            stage.driver.fault(rpc, volume, reply=code, times=times, delay=delay)
            volume.delete_attachment() if rpc == UNPUBLISH else volume.create_attachment()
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


@checks("unimplemented-not-retried")
def test_unimplemented(stage: Stage) -> None:
    """One volume's publish and another's unpublish meet UNIMPLEMENTED."""
    attached, wanted = stage.attached_volume(), stage.volume()
    publish = stage.driver.fail_publish(wanted, "UNIMPLEMENTED")
    unpublish = stage.driver.fail_unpublish(attached, "UNIMPLEMENTED")
    wanted.create_attachment()
    attached.delete_attachment()
    publish.wait_reached()
    unpublish.wait_reached()
    stage.window(0.6)
    attached.read()


@checks("long-error-reported", seconds=6)
def test_long_error(stage: Stage) -> None:
    """The driver's message is too long for the status: in characters, or only in bytes."""
    volumes = stage.attached_volumes(2)
    for volume, message in zip(volumes, ("stack trace " * 150, "é" * 700), strict=True):
        stage.driver.fail_unpublish(volume, "INTERNAL", message=message)
        volume.delete_attachment()

    def reported(volume: Volume) -> bool:
        return (state := volume.state()) is None or state.detach_error is not None

    stage.wait(lambda: all(map(reported, volumes)), "detachError")


@checks("no-publish-during-detach", seconds=2)
def test_updates_while_detach_fails(stage: Stage) -> None:
    """A detach keeps failing while its objects are updated and resyncs pass."""
    stage.attacher.start(resync=1)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    volume.touch()
    volume.touch(PV)
    stage.window(1.1)
    unpublish.clear()
    stage.settle()


@checks("no-publish-during-detach", seconds=2)
def test_restart_and_listing_while_detach_fails(stage: Stage) -> None:
    """The disk is off but the call fails, so listings disagree; and the attacher restarts."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.window()
    stage.attacher.restart()
    stage.window()
    unpublish.clear()
    stage.settle()
