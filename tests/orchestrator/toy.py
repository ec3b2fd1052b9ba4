"""A small correct orchestrator, and one broken variant for each way to break a rule.

    python toy.py VARIANT FOLDER

`hook.sh` leaves wishes in the folder as files. What must survive a kill is a file there too.
"""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path

import grpc

from mockdriver.protocol import csi

NODES = {"node-1": "CSI_NODE_ENDPOINT_1", "node-2": "CSI_NODE_ENDPOINT_2"}
CAPABILITY = {"mount": {}, "access_mode": {"mode": "SINGLE_NODE_WRITER"}}
BROKEN = {}
"""For each broken variant, the rule that it breaks and a case that shows it."""


def breaks(rule, case):
    def register(variant):
        BROKEN[variant.__name__] = rule, case
        return variant

    return register


class Correct:
    """A record for a volume and node says "arriving", "running" or "leaving"."""

    def __init__(self, folder):
        self.folder = folder
        self.controller = grpc.insecure_channel(os.environ["CSI_CONTROLLER_ENDPOINT"])
        self.nodes = {node: grpc.insecure_channel(os.environ[key]) for node, key in NODES.items()}

    def run(self):
        known = set()
        (self.folder / "ready").touch()
        while self.folder.exists():
            for volume in {path.name for path in (self.folder / "volumes").iterdir()} - known:
                known.add(volume)
                threading.Thread(target=self.follow, args=[volume], daemon=True).start()
            time.sleep(0.02)

    def follow(self, volume):
        while True:
            with contextlib.suppress(grpc.RpcError):
                self.reconcile(volume)
            time.sleep(0.05)

    def reconcile(self, volume):
        for node in NODES:
            if self.must_leave(volume, node):
                self.leave(volume, node)
        for node in NODES:
            if self.wanted(volume, node) and self.record(volume, node) != "running":
                self.arrive(volume, node)

    def must_leave(self, volume, node):
        record = self.record(volume, node)
        return record == "leaving" or (record and not self.wanted(volume, node))

    def arrive(self, volume, node):
        if not any(self.record(volume, other) for other in NODES if other != node):
            self.store(volume, node, "arriving")
            self.publish(volume, node)
            self.mount(volume, node)
            self.store(volume, node, "running")

    def leave(self, volume, node):
        self.store(volume, node, "leaving")
        if not self.dead(node):
            self.unmount(volume, node)
        self.unpublish(volume, node)
        self.store(volume, node, "")

    def wanted(self, volume, node):
        return (self.folder / "volumes" / volume / node).exists() and not self.dead(node)

    def dead(self, node):
        return (self.folder / f"dead-{node}").exists()

    def record(self, volume, node):
        path = self.folder / f"{volume}@{node}"
        return path.read_text() if path.exists() else ""

    def store(self, volume, node, record):
        partial = self.folder / f"{volume}.partial"
        partial.write_text(record)
        partial.replace(self.folder / f"{volume}@{node}")

    def publish(self, volume, node):
        fields = {"volume_id": volume, "node_id": node, "volume_capability": CAPABILITY}
        self.call(self.controller, "Controller", "ControllerPublishVolume", **fields)

    def unpublish(self, volume, node):
        fields = {"volume_id": volume, "node_id": node}
        self.call(self.controller, "Controller", "ControllerUnpublishVolume", **fields)

    def mount(self, volume, node):
        fields = {"volume_id": volume, "volume_capability": CAPABILITY, "staging_target_path": "/s"}
        self.call(self.nodes[node], "Node", "NodeStageVolume", **fields)
        self.call(self.nodes[node], "Node", "NodePublishVolume", **fields, target_path="/t")

    def unmount(self, volume, node):
        channel = self.nodes[node]
        self.call(channel, "Node", "NodeUnpublishVolume", volume_id=volume, target_path="/t")
        self.call(channel, "Node", "NodeUnstageVolume", volume_id=volume, staging_target_path="/s")

    def call(self, channel, service, rpc, **fields):
        request = getattr(csi, f"{rpc}Request")(**fields).SerializeToString()
        channel.unary_unary(f"/csi.v1.{service}/{rpc}")(request, timeout=60)


class NeverMounts(Correct):
    """Correct too: it leaves the Node service to someone else."""

    def mount(self, volume, node):
        pass

    def unmount(self, volume, node):
        pass


@breaks("release-unpublishes", "release-while-publish-in-doubt")
class ForgetsFailedPublish(Correct):
    def publish(self, volume, node):
        self.store(volume, node, "")
        super().publish(volume, node)


@breaks("unpublish-retried", "unpublish-keeps-failing")
class GivesUp(Correct):
    attempts = 0

    def unpublish(self, volume, node):
        self.attempts += 1
        if self.attempts <= 10:
            super().unpublish(volume, node)


@breaks("unpublish-not-found-retried", "not-found-lasts")
class BelievesTenthNotFound(Correct):
    attempts = 0

    def unpublish(self, volume, node):
        self.attempts += 1
        try:
            super().unpublish(volume, node)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.NOT_FOUND or self.attempts < 10:
                raise


@breaks("unpublish-names-node", "node-removed-while-unpublish-fails")
class EmptyNodeId(Correct):
    def unpublish(self, volume, node):
        super().unpublish(volume, "" if self.dead(node) else node)


@breaks("unpublish-names-node", "release-with-slow-unmount")
class SkipsSlowUnmount(Correct):
    def unmount(self, volume, node):
        unmounting = threading.Thread(target=super().unmount, args=[volume, node], daemon=True)
        unmounting.start()
        unmounting.join(0.05)


@breaks("unpublish-after-unstage", "release-while-unstage-fails")
class IgnoresFailedUnstage(Correct):
    def call(self, channel, service, rpc, **fields):
        with contextlib.suppress(*[grpc.RpcError] * (rpc == "NodeUnstageVolume")):
            super().call(channel, service, rpc, **fields)


@breaks("workload-keeps-volume", "release-one-of-two")
class UnmountsWholeNode(Correct):
    def unmount(self, volume, node):
        for path in (self.folder / "volumes").iterdir():
            super().unmount(path.name, node)


@breaks("controller-restart-converges", "restart-in-use-then-release")
class NeverComesBack(Correct):
    def follow(self, volume):
        if not any(self.record(volume, node) for node in NODES):
            super().follow(volume)


@breaks("move-converges", "return-while-unpublish-in-doubt")
class TrustsFailedUnpublish(Correct):
    def reconcile(self, volume):
        for node in NODES:
            if self.record(volume, node) == "leaving" and self.wanted(volume, node):
                self.store(volume, node, "running")
        super().reconcile(volume)


@breaks("controller-restart-converges", "restart-while-publish-held-release")
class StoresAfterPublish(Correct):
    def __init__(self, folder):
        super().__init__(folder)
        self.arriving = set()

    def record(self, volume, node):
        return super().record(volume, node) or "arriving" * ((volume, node) in self.arriving)

    def store(self, volume, node, record):
        if record == "arriving":
            self.arriving.add((volume, node))
        else:
            self.arriving.discard((volume, node))
            super().store(volume, node, record)


@breaks("controller-restart-converges", "restart-while-unpublish-held-release")
class ForgetsDuringUnpublish(Correct):
    def unpublish(self, volume, node):
        self.store(volume, node, "")
        try:
            super().unpublish(volume, node)
        finally:
            self.store(volume, node, "leaving")


@breaks("publish-after-unpublish", "move-while-unpublish-fails")
class PublishesEagerly(Correct):
    def leave(self, volume, node):
        try:
            super().leave(volume, node)
        finally:
            for other in NODES:
                if other != node and self.wanted(volume, other):
                    self.publish(volume, other)


@breaks("dead-node-unpublished", "node-dies-in-use")
class WaitsForDeadNode(Correct):
    def leave(self, volume, node):
        self.unmount(volume, node)
        super().leave(volume, node)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2])).run()
