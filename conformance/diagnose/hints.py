"""What looks wrong and often explains a stuck volume, though the objects cannot prove it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta

from conformance.diagnose.objects import CSI_PLUGIN
from conformance.diagnose.snapshot import Snapshot
from conformance.report.text import listed

_SETTLED = timedelta(minutes=10)
"""A Node's status lags behind an attach by seconds."""


def hints(snapshot: Snapshot, stuck: Collection[str]) -> Iterator[str]:
    """`stuck` names the VolumeAttachments that already have a finding."""
    if names := _sharing_an_id(snapshot):
        yield (
            f"These nodes have the same node ID as another: {listed(names)}. Their volumes may be "
            "attached to the wrong machine. See where the driver's node plugin gets its ID."
        )
    down = (node for node in snapshot.nodes.values() if node.not_ready)
    if names := [n.name for n in down if any(v.startswith(CSI_PLUGIN) for v in n.in_use)]:
        yield (
            f"These nodes are not Ready, and still list volumes in use: {listed(names)}. A "
            "StatefulSet's pod there is not replaced until the node returns or is declared dead."
        )
    if names := [name for name in _forgotten(snapshot) if name not in stuck]:
        yield (
            "These VolumeAttachments are attached, but their Nodes list them neither as attached "
            f"nor in use: {listed(names)}. Kubernetes may have forgotten them. If no pod there "
            "needs one, delete it but leave its finalizer, so that the attacher detaches it."
        )


def _sharing_an_id(snapshot: Snapshot) -> list[str]:
    attaching = {each.driver for each in snapshot.attachments.values() if each.held_by_attacher}
    nodes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in snapshot.csi_nodes.values():
        for driver in node.drivers:
            if driver.node_id and driver.name in attaching:
                nodes[driver.name, driver.node_id].append(node.name)
    return sorted({name for names in nodes.values() if len(names) > 1 for name in names})


def _forgotten(snapshot: Snapshot) -> Iterator[str]:
    known = {
        node.name: {*node.in_use, *(volume.name for volume in node.attached)}
        for node in snapshot.nodes.values()
        if node.conditions  # Otherwise its status was cut out.
    }
    for each in snapshot.attachments.values():
        spec, old = snapshot.spec(each), snapshot.clock.age(each.created) > _SETTLED
        if each.attached and not each.detaching and old and spec and spec.handle and each.volume:
            name = f"{CSI_PLUGIN}{spec.driver}^{spec.handle}"
            if each.node in known and name not in known[each.node]:
                yield each.name
