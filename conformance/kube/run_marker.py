"""Tells `clean` which runs in a user's cluster are still going.

Each run keeps changing one object, its marker. That is a CSINode with no drivers, which needs no
further permission and wakes no attacher. Since only a change counts, no two clocks are compared.
"""

import asyncio
import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from conformance.history.events import CSI_NODE
from conformance.kube.client import MERGE_PATCH, RUN_LABEL, Api, ApiError, Object
from mockdriver.support.loop import run

_HEARTBEAT = "csi-conformance.example/heartbeat"
_PERIOD = 1
_MISSED_BEATS = 10
"""A run that is silent for so many periods counts as dead."""


def marker_name(run_id: str) -> str:
    return f"csi-conformance-run-{run_id}"


@contextmanager
def marking_run(api: Api, run_id: str) -> Iterator[None]:
    """Keep the marker changing. It has the run's label, and so goes with the run's clean-up."""
    stop = asyncio.Event()

    async def start() -> asyncio.Task[None]:
        await _create(api, run_id)
        return asyncio.create_task(_keep_beating(api, run_id, stop))

    async def end() -> None:
        stop.set()  # A cancelled request could still create the marker after the clean-up.
        await beating

    beating = run(start())
    try:
        yield
    finally:
        run(end())


async def marker_uid(api: Api, run_id: str) -> str:
    """`clean` removes the marker first, so another UID shows that it has been at the run."""
    return str((await _metadata(api, run_id)).get("uid", ""))


async def remove_marker(api: Api, run_id: str) -> None:
    try:
        await api.request("DELETE", api.path(CSI_NODE, marker_name(run_id)))
    except ApiError as error:
        if error.status != 404:
            raise


async def still_going(api: Api, run_ids: Collection[str]) -> set[str]:
    """Those of the runs whose marker changes, or goes, while it is watched."""

    async def going(run_id: str) -> bool:
        if first := await _metadata(api, run_id):
            for _ in range(2 * _MISSED_BEATS):
                await asyncio.sleep(_PERIOD / 2)
                if await _metadata(api, run_id) != first:
                    return True
        return False

    return set(itertools.compress(run_ids, await asyncio.gather(*map(going, run_ids))))


async def _metadata(api: Api, run_id: str) -> Object:
    marker = await api.find(CSI_NODE, marker_name(run_id))
    return dict(marker["metadata"]) if marker else {}


async def _create(api: Api, run_id: str) -> None:
    metadata = {"name": marker_name(run_id), "labels": {RUN_LABEL: run_id}}
    await api.request("POST", api.path(CSI_NODE), {"metadata": metadata, "spec": {"drivers": []}})


async def _keep_beating(api: Api, run_id: str, stop: asyncio.Event) -> None:
    path = api.path(CSI_NODE, marker_name(run_id))
    for beat in itertools.count():
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _PERIOD)
            return
        patch = {"metadata": {"annotations": {_HEARTBEAT: str(beat)}}}
        try:
            await api.request("PATCH", path, patch, media=MERGE_PATCH)
        except ApiError as error:  # If the cluster is out of reach, the cases report that.
            if error.status == 404:
                with suppress(ApiError):
                    await _create(api, run_id)
