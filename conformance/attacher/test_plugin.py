"""Drivers that are unusual but legal, and their secrets."""

from typing import Any

from conformance.attacher.life_cycle import live_through
from conformance.attacher.stage.attacher import LISTING
from conformance.attacher.stage.stage import Stage
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.run.cases import checks

_ONLY_THE_VOLUME = {"volume": {"volume_id": "vol-1"}}
_LISTINGS: list[dict[str, Any]] = [
    {"response": {"entries": [_ONLY_THE_VOLUME]}},
    {"response": {"entries": [_ONLY_THE_VOLUME | {"status": {}}]}},
    {
        "response": {
            "entries": [{"volume": {"volume_id": "?"}, "status": {"published_node_ids": ["?"]}}]
        }
    },
    {"response": {}},
    {"reply": "ABORTED"},
]


@checks("legal-replies-survived")
def test_sparse_start_up_replies(stage: Stage) -> None:
    """Probe says nothing of readiness, and the capabilities include the spec's newest."""
    services = [
        {"service": {"type": "SNAPSHOT_METADATA_SERVICE"}},
        {"volume_expansion": {"type": "ONLINE"}},
    ]
    services.append({"service": {"type": "CONTROLLER_SERVICE"}})
    rpcs = [{"rpc": {"type": "GET_SNAPSHOT"}}, {"rpc": {"type": "PUBLISH_UNPUBLISH_VOLUME"}}]
    stage.driver.answer_unusually("Probe", response={}, optional=True)
    stage.driver.answer_unusually(
        "GetPluginCapabilities", response={"capabilities": services}, optional=True
    )
    stage.driver.answer_unusually("ControllerGetCapabilities", response={"capabilities": rpcs})
    live_through(stage, [stage.volume()])
    stage.settle()


@checks("legal-replies-survived", "attach-needs-ok")
def test_unusual_publish_replies(stage: Stage) -> None:
    """Contexts are absent, large or odd, and errors have no message or an odd one."""
    contexts = [{}, {f"key-{n}": "v" * 100 for n in range(30)}, {"päth/ü": "", "a": '%s\n"{}"'}]
    volumes = [stage.volume() for _ in contexts]
    for volume, context in zip(volumes, contexts, strict=True):
        stage.driver.answer_unusually(PUBLISH, volume, response={"publish_context": context})
    for volume, message in zip(volumes, ("", '%s %d ünïcode\n\t"', "{}"), strict=True):
        stage.driver.answer_unusually(UNPUBLISH, volume, reply="UNKNOWN", message=message, times=1)
    live_through(stage, volumes)
    stage.settle()


@checks("legal-replies-survived", seconds=2)
def test_sparse_listings(stage: Stage) -> None:
    """Listings lack the status or the nodes, name strangers, are empty, or fail."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    volume = stage.attached_volume()
    stage.driver.answer_unusually(UNPUBLISH, volume, response={})
    listings = [
        stage.driver.answer_unusually("ListVolumes", times=1, optional=True, **keys)
        for keys in _LISTINGS
    ]
    # An attacher need not list at all.
    if stage.attacher.offers("reconcile-sync"):
        stage.wait(lambda: listings[-1].fired, "five listings")
    stage.window(0.2)
    volume.delete_attachment()
    stage.settle()


@checks("capabilities-respected", seconds=3)
def test_not_ready_at_first(stage: Stage) -> None:
    """Work is waiting, but Probe fails, and then says twice that the driver is not ready."""
    stage.driver.fault("Probe", None, reply="FAILED_PRECONDITION", times=1, optional=True)
    stage.driver.fault("Probe", None, response={"ready": False}, times=2, optional=True)
    stage.attacher.launch()
    stage.volume().create_attachment()
    stage.attacher.wait_ready()
    stage.settle()


@checks("capabilities-respected", lacking=("controller-service", "publishing", "listing"))
def test_driver_without(stage: Stage, lacking: str) -> None:
    """The driver advertises less than the attacher could use."""
    capabilities = {
        "controller-service": [],
        "publishing": ["CREATE_DELETE_VOLUME"],
        "listing": ["PUBLISH_UNPUBLISH_VOLUME"],
    }
    stage.attacher.start(capabilities[lacking], reconcile_sync=0.1)
    volume = stage.attached_volume()
    stage.window(0.3)
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle()


@checks("secrets-not-leaked", where=("attachment", "log"))
def test_secret_in(stage: Stage, where: str) -> None:
    """Calls that carry a secret fail and then succeed, logged at the level that shows calls."""
    if where == "log":
        stage.attacher.needs_process()
    stage.attacher.start(v=5)
    reference, _ = stage.secret()
    volume = stage.volume(csi=reference)
    stage.driver.fail_publish(volume, "INTERNAL", times=1)
    stage.driver.fail_unpublish(volume, "INTERNAL", times=1)
    live_through(stage, [volume])
    stage.settle()
    stage.search_for_secrets(log=where == "log")
