"""Removes the objects that the suite labelled, stuck finalizers included."""

from conformance.history.events import CSI_NODE, PV, SECRET, VA
from conformance.kube.client import MERGE_PATCH, Api, ApiError, Object

KINDS = (VA, PV, CSI_NODE, SECRET)
"""Dependents first. The suite makes no Node in a user's cluster, where pods might land on it."""


async def labelled(api: Api, kind: str, selector: str) -> list[Object]:
    listing = await api.request("GET", api.path(kind), query={"labelSelector": selector})
    return list(listing["items"])


async def remove_labelled(api: Api, selector: str) -> list[str]:
    """Return what was removed, as `Kind/name`."""
    removed = []
    for kind in KINDS:
        for item in await labelled(api, kind, selector):
            await _remove(api, kind, item)
            removed.append(f"{kind}/{item['metadata']['name']}")
    return removed


async def _remove(api: Api, kind: str, item: Object) -> None:
    path, same = api.path(kind, item["metadata"]["name"]), {"uid": item["metadata"]["uid"]}
    strip = {"metadata": same | {"finalizers": None}}
    try:
        if item["metadata"].get("finalizers"):
            # A running attacher would otherwise spend its few API requests on the deletion.
            await api.request("PATCH", path, strip, media=MERGE_PATCH)
        # Finalizers may be added again until the object is deleted, so they are stripped after it.
        left = await api.request("DELETE", path, {"preconditions": same})
        if left.get("metadata", {}).get("finalizers"):
            await api.request("PATCH", path, strip, media=MERGE_PATCH)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
