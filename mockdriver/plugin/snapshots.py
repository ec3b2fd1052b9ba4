"""The Controller service's snapshots. A snapshot takes no capacity, and outlives its volume."""

import hashlib
import time
from collections.abc import Iterator

from mockdriver.plugin.backend import StoredSnapshot
from mockdriver.plugin.service import Proposal, Refusal, Service, check_name, require
from mockdriver.protocol import csi


class Snapshots(Service):
    def CreateSnapshot(self, request: csi.CreateSnapshotRequest) -> Proposal:
        require(request, "name", "source_volume_id")
        check_name(request.name)
        fingerprint = hashlib.sha256(repr(sorted(request.parameters.items())).encode()).hexdigest()
        if existing := self.backend.named_snapshots.get(request.name):
            if (existing.source, existing.fingerprint) != (request.source_volume_id, fingerprint):
                raise Refusal("ALREADY_EXISTS", f"a different snapshot is named {request.name}")
            return Proposal(csi.CreateSnapshotResponse(snapshot=_describe(existing)))

        volume = self.volume(request.source_volume_id)
        now, delay = time.time(), self.config.snapshot_ready_after
        snapshot = StoredSnapshot(
            *self.new_id("snap", request.name),
            name=request.name,
            source=volume.id,
            size_bytes=volume.capacity_bytes,
            fingerprint=fingerprint,
            created_at=now,
            ready_at=now + delay if delay else 0.0,  # 0 stays ready if the clock is set back
        )
        response = csi.CreateSnapshotResponse(snapshot=_describe(snapshot))
        return Proposal(response, lambda: self.backend.put_snapshot(snapshot))

    def DeleteSnapshot(self, request: csi.DeleteSnapshotRequest) -> Proposal:
        require(request, "snapshot_id")
        response = csi.DeleteSnapshotResponse()
        return Proposal(response, lambda: self.backend.delete_snapshot(request.snapshot_id))

    def GetSnapshot(self, request: csi.GetSnapshotRequest) -> Proposal:
        require(request, "snapshot_id")
        snapshot = self.snapshot(request.snapshot_id)
        return Proposal(csi.GetSnapshotResponse(snapshot=_describe(snapshot)))

    def ListSnapshots(self, request: csi.ListSnapshotsRequest) -> Proposal:
        snapshot_id, source = request.snapshot_id, request.source_volume_id

        def matching(serial: int) -> Iterator[StoredSnapshot]:
            for snapshot in self.backend.snapshot_order.since(serial):
                if snapshot_id in ("", snapshot.id) and source in ("", snapshot.source):
                    yield snapshot

        snapshots, next_token = self.page(request, matching)
        entries = [{"snapshot": _describe(snapshot)} for snapshot in snapshots]
        return Proposal(csi.ListSnapshotsResponse(entries=entries, next_token=next_token))


def _describe(snapshot: StoredSnapshot) -> csi.Snapshot:
    seconds, fraction = divmod(snapshot.created_at, 1)
    return csi.Snapshot(
        snapshot_id=snapshot.id,
        source_volume_id=snapshot.source,
        size_bytes=snapshot.size_bytes,
        creation_time={"seconds": int(seconds), "nanos": int(fraction * 1e9)},
        ready_to_use=snapshot.ready,
    )
