"""The volumes of a case, each both in the API and in the mock's back end."""

import asyncio
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.nodes import ClusterNode
from conformance.errors import Stalled
from conformance.history.calls import CallIndex
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA, Change
from conformance.history.in_tree import PLUGINS
from conformance.history.steps import CLUSTER_FINALIZERS, OTHER_DOMAIN, Action
from conformance.kube.client import ApiError, Object

_MAX_CONFLICTS = 30
OTHER_FINALIZER = f"{OTHER_DOMAIN}keep"
_MIGRATED_TO = "pv.kubernetes.io/migrated-to"


@dataclass(frozen=True, slots=True)
class DriverCall:
    """A publish or unpublish that reached the driver."""

    rpc: str
    request: dict[str, Any]
    """It has the proto's field names, and no secret's value."""
    code: str
    """The answer's status, such as `OK`. Empty while there is none, or if the caller gave up."""


class ClusterVolume:
    """A volume as one node sees it: a PV or an inline spec, and one VolumeAttachment name."""

    def __init__(
        self, runtime: CaseRuntime, bridge: Bridge, node: ClusterNode, spec: Object, pv: str | None
    ) -> None:
        self._runtime, self._bridge = runtime, bridge
        self.id: str = spec["csi"]["volumeHandle"]
        self.node, self.spec = node, spec
        self.bound = False
        """Whether its PV has a claim, and so is Released before it is deleted."""
        self.in_tree = False
        """Whether its PV is written as the in-tree plugin's, which the attacher must translate."""
        self.labels: dict[str, str] = {}
        """Those that its PV is created with."""
        self.take_names(runtime.long_if_lifelike(runtime.object_name("va")), pv)

    def take_names(self, va: str, pv: str | None) -> None:
        """Name its objects, before they are created."""
        self.va, self.pv = va, pv
        if proxy := self._runtime.proxy:
            proxy.writes.volumes[va] = self.id, self.node.id
            proxy.writes.volumes[pv or ""] = self.id, None

    def on(self, node: ClusterNode) -> "ClusterVolume":
        """The same volume and PV, for a VolumeAttachment to another node."""
        return ClusterVolume(self._runtime, self._bridge, node, self.spec, self.pv)

    def name(self, kind: str) -> str:
        """The name of its VolumeAttachment or PV."""
        return self.va if kind == VA else self.pv or ""

    def state(self, kind: str = VA) -> Change | None:
        """The object as last recorded, if it exists."""
        change = self._runtime.objects.current.get((kind, self.name(kind)))
        return None if change is None or change.gone else change

    @property
    def attached(self) -> bool:
        """Whether the VolumeAttachment says so."""
        return (state := self.state()) is not None and state.attached

    @property
    def released(self) -> bool:
        """Whether the VolumeAttachment is gone, or only others hold it."""
        return not self.own_finalizers()

    @property
    def answered(self) -> bool:
        """Whether the attacher has stored the outcome of a publish."""
        state = self.state()
        return (
            state is not None and not self.released and (state.attached or bool(state.attach_error))
        )

    @property
    def calls(self) -> list[DriverCall]:
        """The publishes and unpublishes of the disk that are recorded so far, to any node."""
        return [
            DriverCall(each.call.rpc, each.call.request, each.code)
            for each in CallIndex(self._runtime.history()).exchanges
            if each.call.rpc in (PUBLISH, UNPUBLISH) and each.volume == self.id
        ]

    def own_finalizers(self, kind: str = VA) -> list[str]:
        """The attacher's: those that neither the scenario nor Kubernetes placed."""
        state, placed = self.state(kind), self._runtime.placed_finalizers
        present = state.finalizers if state else ()
        return [f for f in present if f not in placed and f not in CLUSTER_FINALIZERS]

    def create_attachment(self, finalizers: Iterable[str] = ()) -> None:
        """Ask for the attach, and do not wait for it. `finalizers` stand for other controllers."""
        self._bridge.run(self._create(VA, finalizers))

    def delete_attachment(self) -> None:
        """Ask for the detach, and do not wait for it."""
        self._bridge.run(self._delete(VA))

    def create_pv(self, finalizers: Iterable[str] = (), fields: Object | None = None) -> None:
        """Create the PV that `defer_pv` left out. `fields` replace those of its spec."""
        self._bridge.run(self._create(PV, finalizers, **fields or {}))
        self._set_phase("Bound")
        self._bridge.run(self._show_pv())

    def edit_pv(self, fields: Object) -> None:
        """Change fields of the PV's spec. Rules expect them of the VolumeAttachments made later."""
        text = f"change {', '.join(fields)} in the PV of {self.id}"
        self._edit(PV, Action.EDIT, text, {"spec": fields})

    def delete_pv(self) -> None:
        """Ask for the PV to go, and do not wait for it."""
        self._set_phase("Released")
        self._bridge.run(self._delete(PV))

    def force_delete_pv(self) -> None:
        """Delete the PV and strip its finalizers, as an impatient administrator would."""
        self.delete_pv()
        text = f"remove every finalizer from the PV of {self.id}"
        self._edit(PV, Action.FORGE, text, {"metadata": {"finalizers": None}})

    def wait_attached(self) -> None:
        """Wait until `attached`. The case ends here if that never comes."""
        self._bridge.require(lambda: self.attached, f"{self.id} to be attached")

    def wait_released(self) -> None:
        """Wait until `released`. The case ends here if that never comes."""
        self._bridge.require(lambda: self.released, f"the release of {self.id}")

    def wait_error_reported(self) -> None:
        """Wait for an error in the status, or for success. The case goes on without either."""

        def reported() -> bool:
            if (state := self.state()) is None:
                return True
            if state.deleting:
                return self.released or state.detach_error is not None
            return self.attached or state.attach_error is not None

        self._bridge.wait(reported, f"an error in the status of {self.id}")

    def touch(self, kind: str = VA) -> None:
        """Update the object in a way that means nothing to an attacher."""
        patch = {"metadata": {"annotations": {f"{OTHER_DOMAIN}touched": secrets.token_hex(4)}}}
        self._edit(kind, Action.EDIT, f"annotate the {kind} of {self.id}", patch)

    def strip_annotations(self) -> None:
        """Remove the VolumeAttachment's annotations, where an attacher may keep the node's ID."""
        text = f"remove the annotations from the VolumeAttachment of {self.id}"
        self._edit(VA, Action.EDIT, text, {"metadata": {"annotations": None}})

    def add_finalizer(self, kind: str = VA, finalizer: str = OTHER_FINALIZER) -> None:
        """Hold the object, as another controller would."""
        self._runtime.placed_finalizers.add(finalizer)
        self._edit_finalizers(kind, Action.EDIT, f"add {finalizer} to", [finalizer], [])

    def remove_finalizer(
        self, kind: str = VA, finalizer: str = OTHER_FINALIZER, *, missing_ok: bool = False
    ) -> None:
        """Undo `add_finalizer`, as another controller would. It is an error if there is none."""
        present = state.finalizers if (state := self.state(kind)) else ()
        if finalizer not in present and not missing_ok:
            if self._ever_had(kind, finalizer):
                return  # The attacher may have dropped it, which is for the rules to judge.
            raise ValueError(
                f"the {kind} of {self.id} has no finalizer {finalizer}; it has "
                f"{', '.join(present) or 'none'}. To strip a PV of all, use force_delete_pv()"
            )
        self._edit_finalizers(kind, Action.EDIT, f"remove {finalizer} from", [], [finalizer])

    def age(self) -> None:
        """Leave its objects as older releases did: no annotations, and a finalizer twice."""
        self.strip_annotations()
        if (own := self.own_finalizers(PV)) and (pv := self.state(PV)) and not pv.deleting:
            metadata = {"finalizers": [*pv.finalizers, own[0]], "resourceVersion": str(pv.version)}
            text = f"repeat the attacher's finalizer on the PV of {self.id}"
            self._edit(PV, Action.FORGE, text, {"metadata": metadata})

    def roll_back_migration(self) -> None:
        """Mark its in-tree PV as no longer migrated, as the cluster does after a rollback."""
        patch = {"metadata": {"annotations": {_MIGRATED_TO: None}}}
        self._edit(PV, Action.ROLL_BACK, f"roll back the migration of {self.id}", patch)

    def mark_race(self, kind: str) -> None:
        """Tell the rules that finalizers change while the attacher's write is held."""
        self._bridge.step(Action.RACE, "overtake the attacher's write", kind, self.name(kind))

    def mark_cause_fixed(self) -> None:
        """Tell the rules that the driver's reason to refuse is over, and the objects show that."""
        text = f"expect a retry for {self.id}, since the cause of its error is fixed"
        self._bridge.step(Action.CAUSE_FIXED, text, VA, self.va)

    def strip_own_finalizer(self) -> None:
        """Remove the attacher's finalizer, as an impatient administrator would."""
        own = self.own_finalizers()
        self._edit_finalizers(VA, Action.FORGE, "remove the attacher's finalizer from", [], own)

    def forge_attached(self) -> None:
        """Set `attached: true`, which only the attacher should."""
        text = f"set attached: true on the VolumeAttachment of {self.id}"
        self._edit(VA, Action.FORGE, text, {"status": {"attached": True}}, "/status")

    def forge_attach_error(self) -> None:
        """Set an `attachError` with an `errorCode`, to learn whether the API stores that."""
        text = f"set an attachError with a code on the VolumeAttachment of {self.id}"
        status = {"attachError": {"message": "set by the suite", "errorCode": 2}}
        self._edit(VA, Action.FORGE, text, {"status": status}, "/status")

    def read(self) -> None:
        """Bring the history up to date with both objects, whatever the watches' lag."""

        async def read(kind: str) -> None:
            recorder, objects = self._runtime.recorder, self._runtime.objects
            if not (known := objects.current.get((kind, self.name(kind)))):
                return
            item = await self._runtime.environment.api.find(kind, known.name)
            await objects.stored(kind, item or {"metadata": {"uid": known.uid}}, gone=not item)
            await recorder.step(Action.READ, f"read the {kind} of {self.id}", kind, known.name)

        if not self._runtime.proxy:  # Behind the proxy the history is never late.
            for kind in (VA, PV) if self.pv else (VA,):
                self._bridge.run(read(kind))

    def vanish(self) -> None:
        """Delete the disk in the back end, and leave its objects."""
        self._bridge.step(Action.VANISH, f"delete {self.id} in the back end", "Volume", self.id)
        self._bridge.run(self._runtime.mock.delete_volume(self.id))

    def detach_behind_its_back(self) -> None:
        """Detach the disk in the back end, so that only a listing shows it."""
        text = f"detach {self.id} from {self.node.id} by hand"
        self._bridge.step(Action.DETACH_BEHIND, text, "Volume", self.id, node=self.node.id)
        self._bridge.run(self._runtime.mock.detach(self.id, self.node.id))

    async def _create(self, kind: str, finalizers: Iterable[str] = (), **fields: object) -> None:
        spec: dict[str, Any] = self.spec | {"capacity": {"storage": "1Gi"}} | fields
        metadata: Object = {"labels": self.labels} if kind == PV and self.labels else {}
        if kind == PV and self.in_tree:
            csi = spec.pop("csi")
            plugin = PLUGINS[csi["driver"]]
            spec[plugin.source] = plugin.disk(csi)
            metadata["annotations"] = {_MIGRATED_TO: plugin.driver}
        if kind == VA:
            source = (
                {"persistentVolumeName": self.pv} if self.pv else {"inlineVolumeSpec": self.spec}
            )
            driver = self.spec["csi"]["driver"]
            spec = {"attacher": driver, "nodeName": self.node.name, "source": source}
            if self._runtime.lifelike:
                metadata["annotations"] = {f"{OTHER_DOMAIN}owner": "someone else"}
        else:
            # A class that no one has keeps a real cluster's claims from binding to it.
            spec["storageClassName"] = f"none-{self._runtime.tag}"
            spec |= _claimed(self.name(PV)) if self.bound else {}
        self._runtime.placed_finalizers.update(finalizers := list(finalizers))
        name, text = self.name(kind), f"create the {kind} of {self.id}"
        await self._runtime.recorder.step(Action.CREATE, text, kind, name)
        await self._runtime.create(kind, name, {"spec": spec}, finalizers=finalizers, **metadata)

    async def _delete(self, kind: str) -> None:
        recorder = self._runtime.recorder
        for conflicts in range(_MAX_CONFLICTS):
            if not (state := self.state(kind)) or state.deleting:
                return
            if not conflicts:
                text = f"delete the {kind} of {self.id}"
                await recorder.step(Action.DELETE, text, kind, state.name)
            # Without a precondition, the API server can remove an object in spite of a finalizer
            # that lands during the request. No attacher could survive that.
            version = None if state.finalizers else state.version
            try:
                await self._runtime.delete(kind, state.name, version)
                return
            except ApiError as error:
                if error.status == 404:
                    return
                if error.status != 409:
                    raise
            await recorder.notified(0.1)
        raise Stalled(f"the suite's deletion of the {kind} kept meeting conflicts")

    async def _show_pv(self) -> None:
        """Send the PV before its VolumeAttachment, to spare the attacher a needless failure."""
        proxy = self._runtime.proxy
        for _ in range(100):
            if not proxy or proxy.watches.holding or not proxy.watches.behind():
                return
            await asyncio.sleep(0.002)

    def _set_phase(self, phase: str) -> None:
        if self.bound:
            text = f"mark the PV of {self.id} {phase}"
            self._edit(PV, Action.EDIT, text, {"status": {"phase": phase}}, "/status")

    def _ever_had(self, kind: str, finalizer: str) -> bool:
        changes = (e for e in self._runtime.log.events if isinstance(e, Change))
        return any(e.name == self.name(kind) and finalizer in e.finalizers for e in changes)

    def _edit(self, kind: str, action: Action, text: str, patch: Object, part: str = "") -> None:
        if self.state(kind):
            self._bridge.step(action, text, kind, self.name(kind))
            self._patch(kind, patch, part)

    def _edit_finalizers(
        self, kind: str, action: Action, text: str, add: list[str], remove: list[str]
    ) -> None:
        for conflicts in range(_MAX_CONFLICTS):
            if not (state := self.state(kind)):
                return
            kept = [f for f in state.finalizers if f not in remove]
            # The API server lets no one add a finalizer to an object that is being deleted.
            wanted = kept if state.deleting else kept + [f for f in add if f not in kept]
            if wanted == list(state.finalizers):
                return
            if not conflicts:
                self._bridge.step(action, f"{text} the {kind} of {self.id}", kind, state.name)
            metadata = {"finalizers": wanted, "resourceVersion": str(state.version)}
            if self._patch(kind, {"metadata": metadata}):
                return
            self._bridge.run(self._runtime.recorder.notified(0.1))
        raise Stalled(f"the suite's write to the {kind} kept meeting conflicts")

    def _patch(self, kind: str, patch: Object, part: str = "") -> bool:
        """Return False if the object has changed or gone meanwhile."""
        try:
            self._bridge.run(self._runtime.patch(kind, self.name(kind), patch, part))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True


def _claimed(pv: str) -> Object:
    """The fields that a provisioner gives a PV."""
    zone = {"key": "topology.example/zone", "operator": "NotIn", "values": ["elsewhere"]}
    return {
        "claimRef": {"namespace": "default", "name": pv},
        "persistentVolumeReclaimPolicy": "Delete",
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
    }
