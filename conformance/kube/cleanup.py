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
    try:
        # Deleting comes first, since after that no one can add a finalizer.
        left = await api.request("DELETE", path, {"preconditions": same})
        if left.get("metadata", {}).get("finalizers"):
            patch = {"metadata": same | {"finalizers": None}}
            await api.request("PATCH", path, patch, media=MERGE_PATCH)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
