"""Which pods wait for a volume, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from conformance.diagnose import causes
from conformance.diagnose.attachments import what_to_check
from conformance.diagnose.causes import Stuck
from conformance.diagnose.clock import spoken
from conformance.diagnose.objects import CSI_PLUGIN, Node, Pod, VolumeAttachment, VolumeSpec
from conformance.diagnose.snapshot import Snapshot, inline_key


class WaitingPods:
    def __init__(self, snapshot: Snapshot, stuck: Mapping[str, Stuck]) -> None:
        """`stuck` has the findings about VolumeAttachments, by name."""
        self._snapshot, self._stuck = snapshot, stuck
        self._bound = {
            f"{volume.spec.claim_namespace}/{volume.spec.claim_name}": name
            for name, volume in snapshot.volumes.items()
            if volume.phase not in ("Released", "Failed")
        } | {key: claim.volume for key, claim in snapshot.claims.items() if claim.volume}
        self._on_node: dict[tuple[str, str], VolumeAttachment] = {}
        self._anywhere: dict[str, list[VolumeAttachment]] = defaultdict(list)
        for each in snapshot.attachments.values():
            volume = snapshot.volume_key(each)
            self._on_node[volume, each.node] = each
            self._anywhere[volume].append(each)
        self._users: dict[str, list[Node]] = defaultdict(list)
        """By a Node's name for a volume, and by the name of the VolumeAttachment for that."""
        for node in snapshot.nodes.values():
            for name in node.in_use:
                self._users[name].append(node)
                self._users[node.attachment_name(name)].append(node)
        self.behind_ready_nodes: list[str] = []
        """The pods whose volume is in use on a healthy node, as in a rolling update."""

    def judge(self, pod: Pod) -> Stuck | None:
        if pod.phase != "Pending" or not pod.node or pod.deleted:
            return None
        found = (self._wait_for(pod, *volume) for volume in self._volumes(pod))
        return next(filter(None, found), None)

    def _volumes(self, pod: Pod) -> Iterator[tuple[str, VolumeSpec]]:
        for each in pod.volumes:
            claim = f"{pod.name}-{each.name}" if each.ephemeral is not None else each.claim
            if each.in_tree_id:
                yield inline_key(each.in_tree_id), VolumeSpec()
            elif claim and (name := self._bound.get(f"{pod.namespace or 'default'}/{claim}")):
                volume = self._snapshot.volumes.get(name)
                yield name, volume.spec if volume else VolumeSpec()

    def _wait_for(self, pod: Pod, volume: str, spec: VolumeSpec) -> Stuck | None:
        own = self._on_node.get((volume, pod.node))
        age = self._snapshot.clock.age(pod.created)
        state = f"It has been Pending for {spoken(age)} on node {pod.node}."
        exclusive = not spec.shared and not (own and own.attached)
        others = [each for each in self._anywhere[volume] if each is not own] if exclusive else []
        # An attach fails because of a detach elsewhere, so that comes first.
        for attachment in filter(None, [*others, own]):
            if holder := self._stuck.get(attachment.name):
                waits = f"It waits for VolumeAttachment {holder.name}, of node {attachment.node}."
                return replace(holder, kind="Pod", name=pod.key, evidence=(state, waits))
        if not exclusive:
            return None
        names = [f"{CSI_PLUGIN}{spec.driver}^{spec.handle}", *(each.name for each in others)]
        users = [node for name in names for node in self._users[name] if node.name != pod.node]
        if (node := next((node for node in users if node.not_ready), None)) is None:
            self.behind_ready_nodes += [pod.key] if users else []
            return None
        since = spoken(self._snapshot.clock.age(node.readiness.since))
        evidence = f"Node {node.name}, not Ready for {since}, lists {volume} in volumesInUse."
        if old := self._on_node.get((volume, node.name)):
            driver, check = old.driver, what_to_check(self._snapshot, old)
        else:
            driver, check = spec.driver, f"whether volume {spec.id} is attached to {node.name}"
        check += ", and whether that machine is off"
        return Stuck("Pod", pod.key, driver, causes.STILL_IN_USE, (state, evidence), check)
