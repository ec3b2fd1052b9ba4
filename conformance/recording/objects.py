"""Feeds an event log from one watch a kind, so each object's changes are complete and in order."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import Any, Literal

from conformance.history.events import CSI_NODE, PV, VA, Change
from conformance.history.steps import Action
from conformance.recording.recorder import Recorder

RECORDED = (VA, PV, CSI_NODE)
_WATCH_LAG = 20
_SUITES_LABELS = "csi-conformance.example/"

OpenWatch = Callable[[str, int], Awaitable[AsyncIterator[bytes]]]
"""Takes a kind and a resource version, and gives the lines of a watch that is already open."""


class ObjectRecorder:
    def __init__(self, recorder: Recorder, open_watch: OpenWatch, proxied: bool) -> None:
        self.current: dict[tuple[str, str], Change] = {}
        """The latest version of each object, by kind and name. It is not redacted."""
        # Version 0 starts anywhere, which loses nothing while the case has no object of the kind.
        self.versions = dict.fromkeys(RECORDED, 0)
        self._recorder, self._log = recorder, recorder.log
        self._open_watch, self._proxied = open_watch, proxied
        self._specs: dict[str, dict[str, Any]] = {}
        self._positions: dict[tuple[str, int | None], int] = {}
        self._awaited: dict[tuple[str, int | None], asyncio.Event] = {}

    async def start(self) -> None:
        watches = await asyncio.gather(*(self._open_watch(kind, 0) for kind in RECORDED))
        for kind, lines in zip(RECORDED, watches, strict=True):
            self._recorder.spawn(self._follow(kind, lines))

    async def stored(self, kind: str, item: dict[str, Any], gone: bool = False) -> int | None:
        """Wait for a version that the API server has given out, and return its position."""
        metadata = item.get("metadata", {})
        # The reply to a write that removes an object shows the object, and not its last version.
        gone = gone or ("deletionTimestamp" in metadata and not metadata.get("finalizers"))
        uid = metadata.get("uid") or item.get("details", {}).get("uid", "")
        version = None if gone else int(metadata["resourceVersion"])
        if (uid, version) not in self._positions and (not version or self.versions[kind] < version):
            arrived = self._awaited.setdefault((uid, version), asyncio.Event())
            try:
                async with asyncio.timeout(_WATCH_LAG):
                    await arrived.wait()
            except TimeoutError:
                self._log.doubt(f"the suite's watch missed a change of a {kind}", spoils=True)
        return self._positions.get((uid, version))

    async def credit(
        self, by: Literal["suite", "attacher"], method: str, kind: str, item: Any, since: int
    ) -> bool:
        """Name the author of the version that a write returned, unless it is older than `since`."""
        gone = method == "DELETE" and not item["metadata"].get("finalizers")
        position = await self.stored(kind, item, gone)
        if position is None or position < since:
            return False
        change = self._log.events[position]
        if not isinstance(change, Change) or change.by == "suite":
            return False
        self._log.events[position] = replace(change, by=by)
        return True

    async def _follow(self, kind: str, lines: AsyncIterator[bytes]) -> None:
        while True:
            async for line in lines:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise LookupError(f"the suite's watch had a gap ({event['object']['code']})")
                if not self._proxied:  # Otherwise the proxy drained when the write came.
                    await self._recorder.drain()
                self._take_change(kind, event["object"], event["type"] == "DELETED")
                if kind == VA and self._log.redactor.finds_planted(line.decode()):
                    self._log.step(Action.LEAK, "find a secret", VA, where="the VolumeAttachment")
            lines = await self._open_watch(kind, self.versions[kind])

    def _take_change(self, kind: str, item: dict[str, Any], gone: bool) -> None:
        metadata = item["metadata"]
        status = item.get("status", {}) if kind == VA else {}
        before = self.current.get((kind, metadata["name"]))
        new = kind == CSI_NODE or not before or before.uid != metadata["uid"]
        spec = item.get("spec", {})
        old_spec = self._specs.pop(metadata["uid"], None)
        if not gone:
            self._specs[metadata["uid"]] = spec
        change = Change(
            self._log.now(),
            kind,
            metadata["name"],
            metadata["uid"],
            int(metadata["resourceVersion"]),
            "cluster" if self._proxied else "attacher",
            gone=gone,
            deleting="deletionTimestamp" in metadata,
            finalizers=() if gone else tuple(metadata.get("finalizers", ())),
            attached=bool(status.get("attached")),
            metadata=status.get("attachmentMetadata") or {},
            attach_error=_error(status, "attachError"),
            detach_error=_error(status, "detachError"),
            spec=spec if new or spec != old_spec else {},
            attach_error_code=(status.get("attachError") or {}).get("errorCode"),
            labels=_chosen_labels(metadata) if new else {},
            annotations=tuple(metadata.get("annotations") or ()),
        )
        self.current[kind, change.name] = change
        self.versions[kind] = max(self.versions[kind], change.version)
        key = change.uid, None if gone else change.version
        self._positions[key] = self._log.add(change)
        if arrived := self._awaited.pop(key, None):
            arrived.set()


def _chosen_labels(metadata: dict[str, Any]) -> dict[str, str]:
    labels = metadata.get("labels") or {}
    return {key: value for key, value in labels.items() if not key.startswith(_SUITES_LABELS)}


def _error(status: dict[str, Any], key: str) -> str | None:
    return None if status.get(key) is None else str(status[key].get("message", ""))
