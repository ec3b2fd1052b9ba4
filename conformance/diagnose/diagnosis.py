"""Everything that is stuck in a snapshot, worst first, and what could not be seen."""

from collections import defaultdict
from dataclasses import dataclass

from conformance.diagnose.attachments import judge_attachment, judge_volume
from conformance.diagnose.causes import NODE_REPLACED, WORST_FIRST, Cause, Stuck
from conformance.diagnose.hints import hints
from conformance.diagnose.objects import KINDS
from conformance.diagnose.pods import WaitingPods
from conformance.diagnose.snapshot import Snapshot
from conformance.report.text import counted, listed, printable

_WOULD_SHOW = {
    "VolumeAttachment": "stuck attaches and detaches",
    "PersistentVolume": "volume IDs",
    "Node": "nodes that are gone or not Ready",
    "CSINode": "replaced nodes",
    "CSIDriver": "drivers that stopped attaching",
    "Lease": "whether the attacher runs",
    "Pod": "who waits",
}


@dataclass(frozen=True)
class Diagnosis:
    groups: list[list[Stuck]]
    """The objects of each group have one cause and one driver."""
    notes: list[str]
    unexplained: str
    """A deleted PV that the attacher holds, if VolumeAttachments are unknown; or ""."""


def diagnose(snapshot: Snapshot) -> Diagnosis:
    attachments = (judge_attachment(snapshot, each) for each in snapshot.attachments.values())
    stuck = {each.name: each for each in attachments if each}
    volumes = [
        each for pv in snapshot.volumes.values() for each in judge_volume(snapshot, pv, stuck)
    ]
    waiting = WaitingPods(snapshot, stuck)
    pods = filter(None, map(waiting.judge, snapshot.pods.values()))
    by_cause: dict[tuple[Cause, str], list[Stuck]] = defaultdict(list)
    for each in (*stuck.values(), *volumes, *pods):
        by_cause[each.cause, each.driver].append(each)

    notes = [*_gaps(snapshot), *hints(snapshot, stuck)]
    if names := waiting.behind_ready_nodes:
        notes.append(
            f"These pods wait for a volume that a Ready node still uses: {listed(names)}. Look for "
            "the pod that uses it there, or for an unmount that fails in that kubelet's log."
        )
    explained = {each.name for each in volumes}
    deleted = [
        name
        for name, volume in snapshot.volumes.items()
        if volume.deleted and volume.attachers and name not in explained
    ]
    if names := [name for name in deleted if snapshot.attachments_of.get(name)]:
        notes.append(
            f"These deleted PVs are still attached, and stay until their pods go: {listed(names)}."
        )
    blind = printable(deleted[0]) if deleted and "VolumeAttachment" not in snapshot.listed else ""
    return Diagnosis(sorted(by_cause.values(), key=_urgency), notes, blind)


def _urgency(group: list[Stuck]) -> tuple[bool, bool, int, int]:
    """Data at risk, then what keeps a pod waiting."""
    cause, pods_wait = group[0].cause, any(each.kind == "Pod" for each in group)
    return cause is not NODE_REPLACED, not pods_wait, WORST_FIRST.index(cause.id), -len(group)


def _gaps(snapshot: Snapshot) -> list[str]:
    notes = []
    if missing := [kind for kind in _WOULD_SHOW if kind not in snapshot.listed]:
        kinds = ", ".join(f"{KINDS[kind][1]} ({_WOULD_SHOW[kind]})" for kind in missing)
        if snapshot.from_cluster:
            notes.append(f"It would help to be allowed to list {kinds}.")
        else:
            notes.append(f"The dump lacks these, or most of them, which would help: {kinds}.")
    pending = sum(each.detaching or not each.attached for each in snapshot.attachments.values())
    if pending and not snapshot.clock.certain:
        notes.append(
            f"The dump has no clock to show how long {counted(pending, 'VolumeAttachment')} had "
            "waited. Add leases from all namespaces to it, or give --now."
        )
    return notes
