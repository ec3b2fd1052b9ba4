"""Drivers that are unusual but legal, and their secrets."""

from functools import partial

from conformance.attacher.stage import (
    DESCRIBING,
    FAILED_STARTS,
    LISTING,
    OTHER_DRIVER,
    PUBLISH,
    SLOW_CALL,
    UNPUBLISH,
    VA,
    AttacherStage,
    Label,
    WriteFault,
    live_through,
)
from conformance.run.cases import checks

_ONLY_THE_VOLUME = {"volume": {"volume_id": "vol-1"}}
_STRANGER = {"volume": {"volume_id": "?"}, "status": {"published_node_ids": ["?"]}}
_LISTINGS: tuple[object, ...] = (
    [_ONLY_THE_VOLUME | {"status": {}}],
    [_STRANGER],
    [],
)


@checks("legal-replies-survived", needs=["own-mock"])
def test_sparse_start_up_replies(stage: AttacherStage) -> None:
    """Probe says nothing of readiness, and the capabilities include the spec's newest."""
    answer = partial(stage.driver.fault, label=Label.UNUSUAL)
    services = [
        {"service": {"type": "SNAPSHOT_METADATA_SERVICE"}},
        {"volume_expansion": {"type": "ONLINE"}},
    ]
    services.append({"service": {"type": "CONTROLLER_SERVICE"}})
    rpcs = [{"rpc": {"type": "GET_SNAPSHOT"}}, {"rpc": {"type": "PUBLISH_UNPUBLISH_VOLUME"}}]
    answer("Probe", response={}, optional=True)
    answer("GetPluginCapabilities", response={"capabilities": services}, optional=True)
    answer("ControllerGetCapabilities", response={"capabilities": rpcs})
    live_through(stage, [stage.volume()])
    stage.settle()


@checks("legal-replies-survived", needs=["own-mock"])
def test_unknown_capabilities(stage: AttacherStage) -> None:
    """The driver is built on a later spec, and advertises numbers that no attacher knows yet."""
    stage.driver.advertise_unknown(99, 1000)
    for rpc in ("GetPluginCapabilities", "ControllerGetCapabilities"):
        stage.driver.fault(rpc, label=Label.UNUSUAL, optional=rpc.startswith("Get"))
    live_through(stage, [stage.volume()])
    stage.settle()


@checks("legal-replies-survived", "attach-needs-ok")
def test_unusual_publish_replies(stage: AttacherStage) -> None:
    """Contexts are absent, large or odd, and errors have odd messages."""
    answer = partial(stage.driver.fault, label=Label.UNUSUAL)
    large = {f"key-{n}": "v" * 60 for n in range(30)} | {"targets": "t," * 600}
    odd = {"päth/ü": "", "a": '%s\n"{}"', "Lun": " 0 ", "secretName": "chap", "useToken": "no"}
    contexts = [{}, large, odd]
    volumes = [stage.volume() for _ in contexts]
    for volume, context in zip(volumes, contexts, strict=True):
        answer(PUBLISH, volume, response={"publish_context": context})
    for volume, message in zip(volumes, ("?", '%s %d ünïcode\n\t"', "{}"), strict=True):
        answer(UNPUBLISH, volume, reply="UNKNOWN", message=message, times=1)
    live_through(stage, volumes)
    stage.settle()


@checks("legal-replies-survived", seconds=2, needs=["own-mock"])
def test_sparse_listings(stage: AttacherStage) -> None:
    """Listings lack the nodes, name strangers, are empty, or fail."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    volume = stage.attached_volume()
    stage.driver.fault(UNPUBLISH, volume, response={}, label=Label.UNUSUAL)
    listing = partial(stage.driver.fault, "ListVolumes", label=Label.UNUSUAL, times=1)
    for entries in _LISTINGS:
        listing(response={"entries": entries}, optional=True)
    last = listing(reply="ABORTED", optional=True)
    # An attacher need not list at all.
    if stage.attacher.offers("reconcile-sync"):
        stage.wait_for(lambda: last.fired, "four listings", optional=True)
    stage.leave_alone(0.2)
    volume.delete_attachment()
    stage.settle()


@checks("sloppy-replies-survived", seconds=2, needs=["own-mock"])
def test_sloppy_replies(stage: AttacherStage) -> None:
    """Listing entries lack their status or their volume, and errors have no message."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    volume = stage.volume()
    sloppy = partial(stage.driver.fault, label=Label.SLOPPY, times=1)
    for rpc in (PUBLISH, UNPUBLISH):
        sloppy(rpc, volume, reply="UNKNOWN", message=" ")
    stage.attach(volume)
    entries = [_ONLY_THE_VOLUME, {"status": _STRANGER["status"]}, {}]
    listing = sloppy("ListVolumes", response={"entries": entries}, optional=True)
    if stage.attacher.offers("reconcile-sync"):
        stage.wait_for(lambda: listing.fired, "a listing", optional=True)
    stage.leave_alone(0.2)
    volume.delete_attachment()
    stage.settle()


@checks("keeps-running", seconds=3, needs=["own-mock"])
def test_slow_identity_calls(stage: AttacherStage) -> None:
    """The driver takes 0.6 s over each call to its Identity service."""
    slow = partial(stage.driver.fault, delay=SLOW_CALL, times=FAILED_STARTS, optional=True)
    for rpc in ("Probe", "GetPluginInfo", "GetPluginCapabilities"):
        slow(rpc, label=Label.SLOW_IDENTITY)
    live_through(stage, [stage.volume()])
    stage.settle()


@checks("slow-start-survived", seconds=4, needs=["own-mock"])
def test_slow_capabilities(stage: AttacherStage) -> None:
    """In the attacher's first starts, the driver takes 0.6 s over each list of capabilities."""
    slow = partial(stage.driver.fault, delay=SLOW_CALL, times=FAILED_STARTS, optional=True)
    for rpc in ("GetPluginCapabilities", "ControllerGetCapabilities"):
        slow(rpc, label=Label.SLOW_CAPABILITIES)
    stage.attached_volume()
    stage.settle()


@checks("attach-needs-ok", "restart-converges", seconds=3, needs=["process"])
def test_each_start_up_call_fails(stage: AttacherStage) -> None:
    """At each start, work is waiting and another of the calls that describe the driver fails."""
    volume = stage.attached_volume()
    for rpc in DESCRIBING:
        with stage.attacher.down():
            stage.driver.fault(rpc, reply="UNAVAILABLE", times=1, optional=True)
            volume.delete_attachment()
            (volume := stage.volume()).create_attachment()
        stage.settle(final=False, lasting=False)
    stage.settle()


@checks("api-error-converges", "capabilities-respected", seconds=2, needs=["own-mock", "proxy"])
def test_no_attach_needed_and_writes_fail(stage: AttacherStage) -> None:
    """The driver can be listed but needs no attach, and each volume's status write goes wrong."""
    stage.attacher.start(["LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES"], reconcile_sync=0.2)
    faults: tuple[WriteFault, ...] = ("error", "conflict", "lost-reply")
    for fault in faults:
        volume = stage.volume()
        stage.api.trap(volume, VA, fault=fault)
        volume.create_attachment()
    stage.settle()


@checks("capabilities-respected", seconds=3, needs=["own-mock"])
def test_not_ready_at_first(stage: AttacherStage) -> None:
    """Work is waiting, but Probe fails, and then says twice that the driver is not ready."""
    stage.driver.fault("Probe", reply="FAILED_PRECONDITION", times=1, optional=True)
    stage.driver.fault("Probe", response={"ready": False}, times=2, optional=True)
    stage.attacher.start(wait=False)
    stage.volume().create_attachment()
    stage.attacher.wait_ready()
    stage.settle()


@checks("keeps-running", seconds=2, needs=["own-mock"])
def test_not_ready_for_long(stage: AttacherStage) -> None:
    """Probe says that the driver is not ready, for several times the attacher's time-out."""
    unready = stage.driver.fault("Probe", response={"ready": False}, optional=True)
    stage.attacher.start(timeout=0.5, wait=False)
    stage.leave_alone(0.5 * (FAILED_STARTS + 1))  # Fewer exits at the start do not count.
    unready.clear()
    stage.attacher.wait_ready()
    stage.settle()


@checks("attach-completes", "capabilities-respected", seconds=3, needs=["own-mock"])
def test_first_probe_hangs(stage: AttacherStage) -> None:
    """Work is waiting, and the driver never answers the first Probe."""
    stage.driver.fault("Probe", reply="timeout", times=1, optional=True)
    stage.attacher.start(timeout=1, wait=False)
    stage.volume().create_attachment()
    stage.attacher.wait_ready()
    stage.settle()


@checks(
    "capabilities-respected",
    lacking=("controller-service", "publishing", "listing"),
    needs=["own-mock"],
)
def test_driver_without(stage: AttacherStage, lacking: str) -> None:
    """The driver advertises less than the attacher could use."""
    capabilities = {
        "controller-service": [],
        "publishing": ["CREATE_DELETE_VOLUME"],
        "listing": ["PUBLISH_UNPUBLISH_VOLUME"],
    }
    stage.attacher.start(capabilities[lacking], reconcile_sync=0.1)
    stage.volume(csi={"driver": OTHER_DRIVER}).create_attachment()
    volume = stage.attached_volume()
    stage.leave_alone(0.3)
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle()


@checks("secrets-not-leaked", where=("attachment", "log"))
def test_secret_in(stage: AttacherStage, where: str) -> None:
    """Calls that carry a secret fail and then succeed, logged at the level that shows calls."""
    if where == "log":
        stage.needs("process")
    stage.attacher.start(v=5)
    reference, _ = stage.secret()
    volume = stage.volume(csi=reference)
    stage.driver.fail_publish(volume, "INTERNAL", times=1)
    stage.driver.fail_unpublish(volume, "INTERNAL", times=1)
    live_through(stage, [volume])
    stage.settle()
    stage.search_for_secrets(log=where == "log")
