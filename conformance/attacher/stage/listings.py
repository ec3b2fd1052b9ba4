"""Steps that cases take with an attacher that reads `ListVolumes`."""

from conformance.attacher.stage.objects import ClusterVolume
from conformance.attacher.stage.stage import AttacherStage
from conformance.history.events import PUBLISH

LIST = "ListVolumes"


def lose(stage: AttacherStage, volume: ClusterVolume) -> bool:
    """Detach a volume by hand, wait for it to be published again, and say whether it was.

    An attacher need not do that. Its VolumeAttachment is then made again, as an operator would.
    """
    match = {"node_id": volume.node.id}
    publish = stage.driver.fault(PUBLISH, volume, match=match, optional=True)
    volume.detach_behind_its_back()
    stage.wait_for(lambda: publish.fired, "the volume to be published again", optional=True)
    republished = bool(publish.fired)
    publish.clear()
    if not republished:
        volume.delete_attachment()
        stage.wait_for(lambda: not volume.state(), "the VolumeAttachment to go")
        stage.attach(volume)
    stage.catch_up()
    return republished


def expire_tokens_in_a_listing(stage: AttacherStage) -> None:
    """Let the page tokens expire between two pages, if the next listing has several."""
    if not stage.attacher.offers("reconcile-sync"):
        return
    later = {"starting_token": "?*"}
    page = stage.driver.fault(LIST, reply="hold", match=later, times=1, optional=True)
    others = stage.driver.fault(LIST, optional=True)
    stage.wait_for(lambda: page.fired or others.fired > 1, "a listing", optional=True)
    stage.driver.expire_page_tokens()
    page.clear()
    others.clear()
