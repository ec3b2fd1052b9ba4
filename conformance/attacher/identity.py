"""Which attacher a live run tests, as far as the cluster shows it. No rule reads this."""

from contextlib import suppress
from dataclasses import replace

from conformance.history.events import VA, Subject
from conformance.kube.client import Api, ApiError, Object
from conformance.report.text import printable

_MOCK = "mockdriver"


async def identify(api: Api, subject: Subject, attachment: str) -> Subject:
    """Add what its writes to a VolumeAttachment and, if the suite may list pods, its pod show."""
    item = await api.find(VA, attachment) or {}
    pods = []
    with suppress(ApiError):
        path = f"/api/v1/namespaces/{api.cluster.namespace}/pods"
        pods = (await api.request("GET", path))["items"]
    return described(subject, item, pods)


def described(subject: Subject, attachment: Object, pods: list[Object]) -> Subject:
    for entry in attachment.get("metadata", {}).get("managedFields", ()):
        if "f:status" in entry.get("fieldsV1", {}) and entry.get("manager"):
            subject = replace(subject, name=f"{printable(entry['manager'])}, {subject.name}")
            break
    # Another driver's attacher may run in the namespace, but not in a pod with the mock.
    images = {found for pod in pods if _runs_the_mock(pod) for found in _attacher_images(pod)}
    if len(images) != 1:
        return subject
    image, image_id = map(printable, images.pop())
    _, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    digest = image_id.partition("@")[2]
    return replace(subject, image=image, digest=digest, version=tag or "unknown")


def _runs_the_mock(pod: Object) -> bool:
    return any(_MOCK in _words(container) for container in pod["spec"]["containers"])


def _attacher_images(pod: Object) -> list[tuple[str, str]]:
    statuses = pod.get("status", {}).get("containerStatuses", ())
    ids = {status["name"]: status.get("imageID", "") for status in statuses}
    others = [c for c in pod["spec"]["containers"] if _MOCK not in _words(c)]
    named = [c for c in others if "attacher" in f"{c['name']} {c['image']}"]
    return [(c["image"], ids.get(c["name"], "")) for c in named or others]


def _words(container: Object) -> str:
    return " ".join([container["image"], *container.get("command", ()), *container.get("args", ())])
