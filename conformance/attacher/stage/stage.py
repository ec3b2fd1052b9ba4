"""What an attacher scenario is given."""

import glob
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus

from conformance.attacher.runtime.case import CaseRuntime, Feature
from conformance.attacher.stage.api import ApiControl
from conformance.attacher.stage.attacher import AttacherControl
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.bulk import Phase, run_phase
from conformance.attacher.stage.driver import DriverControl
from conformance.attacher.stage.nodes import ClusterNode
from conformance.attacher.stage.objects import ClusterVolume
from conformance.attacher.stage.replicas import ReplicaControl
from conformance.attacher.stage.restart_hook import restart_by_hook
from conformance.errors import Inapplicable, Stalled
from conformance.history.events import PUBLISH, SECRET, Call, Event
from conformance.history.in_tree import PLUGINS
from conformance.history.steps import Action
from conformance.kube.client import SECOND_NAMESPACE, ApiError, Object
from conformance.rules.attacher.back_off import grows, pauses
from conformance.rules.attacher.end_state import awaited
from conformance.rules.attacher.repeats import writes_inviting_a_repeat
from conformance.rules.attacher.timeline import Timeline

_MAX_RELAPSES = 20
"""How often an attacher may leave the right end state again before it is judged as it stands."""


class AttacherStage:
    """Makes volumes and nodes, and waits. `attacher`, `driver` and `api` disturb the attacher.

    There are four waits: `wait_for` something to happen, `catch_up` so that the attacher knows of
    a change, `leave_alone` to show that something does not happen, and `settle` for the end state.
    """

    def __init__(self, runtime: CaseRuntime, bridge: Bridge) -> None:
        self.attacher = AttacherControl(runtime, bridge, self._restart_by_hook)
        self.driver = DriverControl(runtime, bridge)
        self.api = ApiControl(runtime, bridge)
        self.replicas = ReplicaControl(runtime, bridge, self.attacher)
        self.volumes: list[ClusterVolume] = []
        """All that `volume` has made."""
        self._runtime, self._bridge = runtime, bridge
        self._nodes: list[ClusterNode] = []

    def has(self, feature: Feature) -> bool:
        """Whether this set-up has the feature, for a scenario that can do without."""
        return self._runtime.has(feature)

    def needs(self, feature: Feature) -> None:
        """Skip the case without the feature. Use it where `@checks(needs=...)` cannot tell."""
        self._runtime.need(feature)
        self._bridge.run(self._runtime.provide(feature))

    def use_lifelike_objects(self) -> None:
        """Have the objects look like those of a cluster that has run for years. Call it first.

        Names are long and differ only late, others have annotated the VolumeAttachments, PVs have
        claims, and the attacher is shown that each creation and deletion was long ago.
        """
        self._runtime.lifelike = True
        if proxy := self._runtime.proxy:
            self.note("show the attacher each creation and deletion as four years old")
            proxy.clock.backdating = True

    def node(self, id: str | None = None) -> ClusterNode:
        """Register another node. A volume that is given none uses the first, or makes it."""
        self._nodes.append(ClusterNode(self._runtime, self._bridge, len(self._nodes) + 1, id))
        return self._nodes[-1]

    def volume(
        self,
        node: ClusterNode | None = None,
        *,
        access_mode: str | Sequence[str] = "ReadWriteOnce",
        block: bool = False,
        mount_options: Sequence[str] = (),
        csi: Mapping[str, object] | None = None,
        inline: bool = False,
        pv_finalizers: Sequence[str] = (),
        defer_pv: bool = False,
        in_tree: bool = False,
        labels: Mapping[str, str] | None = None,
        names_of: ClusterVolume | None = None,
    ) -> ClusterVolume:
        """A volume with a PV, or an `inline` spec, that is not yet attached. `csi` adds to either.

        `access_mode` may be a list, and `labels` go on the PV. With `names_of`, its objects take
        the names of another volume's, which must be gone.

        An attacher may write to a PV as soon as it exists. To trap that write, pass `defer_pv`, set
        the trap, and call the volume's `create_pv`. For `in_tree`, see `attached_in_tree_volume`.
        """
        node = node or (self._nodes[0] if self._nodes else self.node())
        if not self.attacher.started:
            self.attacher.start()
        modes = [access_mode] if isinstance(access_mode, str) else list(access_mode)
        spec: Object = {"accessModes": modes, "csi": csi or {}}
        if block:
            spec["volumeMode"] = "Block"
        if mount_options:
            spec["mountOptions"] = list(mount_options)
        volume = self._describe_volume(node, spec, inline, labels)
        volume.in_tree, volume.labels = in_tree, dict(labels or {})
        # In a user's cluster, a controller would reclaim a PV whose claim does not exist.
        volume.bound = self._runtime.lifelike and self._runtime.environment.api.cluster.private
        if names_of:
            volume.take_names(names_of.va, volume.pv and (names_of.pv or volume.pv))
        self.volumes.append(volume)
        self._bridge.run(self._runtime.add_to_backend(volumes=[volume.id]))
        if not inline and not defer_pv:
            volume.create_pv(pv_finalizers)
        return volume

    def attach(self, *volumes: ClusterVolume, finalizers: Sequence[str] = ()) -> None:
        """Create their VolumeAttachments, and wait until they are attached and all is quiet."""
        for volume in volumes:
            volume.create_attachment(finalizers)
        for volume in volumes:
            volume.wait_attached()
        self.catch_up()

    def attached_volume(
        self, node: ClusterNode | None = None, finalizers: Sequence[str] = ()
    ) -> ClusterVolume:
        """Where a scenario about detaching begins. `finalizers` go on the VolumeAttachment."""
        volume = self.volume(node)
        self.attach(volume, finalizers=finalizers)
        return volume

    def attached_volumes(self, count: int, finalizers: Sequence[str] = ()) -> list[ClusterVolume]:
        """Several volumes on one node, attached side by side."""
        volumes = [self.volume() for _ in range(count)]
        self.attach(*volumes, finalizers=finalizers)
        return volumes

    def attached_in_tree_volume(self, node: ClusterNode | None = None) -> ClusterVolume:
        """After `driver.replace_in_tree_plugin`, attach a volume whose PV is an in-tree one.

        The case does not apply to an attacher that never tries to publish one.
        """

        def tried() -> bool:
            return any(isinstance(e, Call) and e.rpc == PUBLISH for e in self._runtime.log.events)

        volume = self.volume(node, in_tree=True)
        volume.create_attachment()
        self._bridge.wait(
            lambda: tried() or getattr(volume.state(), "attach_error", ""), "a publish"
        )
        if not tried():
            self.leave_alone()  # The error may be that of a cold cache.
        if not tried():
            raise Inapplicable("the attacher does not attach in-tree PVs")
        volume.wait_attached()
        self.catch_up()
        return volume

    def bulk_volumes(self, nodes: Iterable[ClusterNode]) -> list[ClusterVolume]:
        """One volume for each of `nodes`, so far only in the back end, for `in_bulk`."""
        volumes = [self._describe_volume(n, {"accessModes": ["ReadWriteOnce"]}) for n in nodes]
        self._bridge.run(self._runtime.add_to_backend(volumes=[volume.id for volume in volumes]))
        return volumes

    def in_bulk(
        self,
        phase: Phase,
        volumes: Sequence[ClusterVolume],
        in_flight: int,
        tell: Callable[[str], None],
    ) -> None:
        """Take thousands of volumes through one phase, `in_flight` at a time."""
        self._bridge.run(run_phase(self._runtime, phase, volumes, in_flight, tell))

    def secret(self, compared: bool = False) -> tuple[Object, dict[str, str]]:
        """Plant a Secret. Return a volume's `csi` for it, and a fault's `match` for its value.

        The history never holds the value. If it is to be `compared`, the scenario must label the
        calls that match.
        """
        data = self._plant()
        return self.store_secret(data, compared), _matching(data)

    def secrets_of_one_name(self) -> list[tuple[Object, dict[str, str]]]:
        """Like `secret(compared=True)`, twice, in two namespaces. A user's cluster gets one."""
        runtime, first = self._runtime, self.secret(compared=True)
        if not runtime.environment.api.cluster.private:
            return [first]
        name, data = _secret_name(first[0]), self._plant()
        runtime.log.redactor.sent_to_mock += data.values()
        path, body = "/api/v1/namespaces", {"metadata": {"name": SECOND_NAMESPACE}}
        try:
            self._bridge.run(runtime.environment.api.request("POST", path, body))
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        self.note(f"create a Secret of the same name in {SECOND_NAMESPACE}")
        body = {"stringData": data}
        self._bridge.run(runtime.create(SECRET, name, body, namespace=SECOND_NAMESPACE))
        reference = {"name": name, "namespace": SECOND_NAMESPACE}
        return [first, ({"controllerPublishSecretRef": reference}, _matching(data))]

    def rotate_secret(self, csi: Object) -> dict[str, str]:
        """Give a planted Secret new values, or make it again. Return a fault's `match` for it.

        `secrets-current` holds later calls to the new values, so label those that match.
        """
        runtime, name, data = self._runtime, _secret_name(csi), self._plant()
        runtime.log.redactor.sent_to_mock += data.values()
        text = "give the Secret new values"
        self._bridge.step(Action.SECRET, text, SECRET, name, keys=sorted(data), rotated=True)
        try:
            self._bridge.run(runtime.patch(SECRET, name, {"stringData": data}))
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:  # The suite's own role has no patch.
                with suppress(ApiError):
                    self._bridge.run(runtime.delete(SECRET, name))
            elif error.status != HTTPStatus.NOT_FOUND:
                raise
            self._bridge.run(runtime.create(SECRET, name, {"stringData": data}))
        return _matching(data)

    def delete_secret(self, csi: Object) -> None:
        """Delete the Secret that a volume's `csi` names."""
        self._bridge.step(Action.DELETE, "delete the Secret", SECRET, _secret_name(csi))
        self._bridge.run(self._runtime.delete(SECRET, _secret_name(csi)))

    def store_secret(self, data: Mapping[str, str], compared: bool = False) -> Object:
        """Create a Secret with a real driver's credentials, and return a volume's `csi` for it."""
        runtime, name = self._runtime, self._runtime.object_name("secret")
        runtime.log.redactor.sent_to_mock += data.values()
        self._bridge.step(
            Action.SECRET, "create a Secret", SECRET, name, keys=sorted(data), compared=compared
        )
        self._bridge.run(runtime.create(SECRET, name, {"stringData": dict(data)}))
        reference = {"name": name, "namespace": runtime.environment.api.cluster.namespace}
        return {"controllerPublishSecretRef": reference}

    def search_for_secrets(self, log: bool) -> None:
        """End a case about leaks. VolumeAttachments are always searched; `log` adds the log."""
        if log and self._runtime.printed_a_secret():
            self._bridge.step(Action.LEAK, "find a secret in the log", where="the attacher's log")
        self._bridge.step(Action.SEARCHED, "search for the secret")

    def wait_for(self, done: Callable[[], object], what: str, *, optional: bool = False) -> None:
        """Wait for something that the attacher should do. `done` must not block.

        If it never comes, the case ends there, unless it is `optional`.
        """
        if optional:
            self._bridge.wait(done, what)
        else:
            self._bridge.require(done, what)

    def catch_up(self) -> None:
        """Wait until the attacher has seen every change, so that rules may hold it to them."""
        self._bridge.run(self._runtime.waiting.catch_up())

    def leave_alone(self, seconds: float = 0.4) -> None:
        """Give the attacher time to do what it should not, a first retry included."""
        self._bridge.run(self._runtime.waiting.window(seconds))

    def settle(self, *, final: bool = True, lasting: bool = True, patience: float = 0) -> None:
        """End a scenario: wait for the state that the objects ask for, and have it judged.

        Pass `final=False` in the middle of one whose later steps could hide a wrong state; the case
        then ends there if the state stays wrong. Without `lasting`, return the moment it is right.
        `patience` is the seconds to allow without progress, if the usual are too few.
        """
        if self._bridge.run(self._reach_end_state(final, lasting, patience)):
            return
        if not final:
            raise Stalled("the attacher did not reach the right state on the way")
        self.conclude()

    def conclude(self) -> None:
        """Have the end state judged as it is, when `settle` has already waited in vain."""
        self._bridge.step(Action.FINAL, "look at the end state")

    def when(self, condition: Callable[[], object], action: Callable[[], None]) -> None:
        """Do something in another thread as soon as the condition holds. The scenario goes on."""
        self._bridge.when(condition, action)

    def heal(self) -> None:
        """End every fault, trap and `when`, so that nothing is in the attacher's way."""
        self._bridge.end_actions()
        self.driver.heal()
        self.api.heal()

    def does_not_apply(self, reason: str) -> None:
        """End a case whose situation cannot arise for an attacher of this design."""
        raise Inapplicable(reason)

    def note(self, text: str, data: Mapping[str, object] | None = None) -> None:
        """Tell the reader of the history what the scenario is about to do."""
        self._bridge.step(Action.NOTE, text, "", "", **data or {})

    def timeline(self) -> Timeline:
        """The history so far, indexed."""
        return Timeline(self._runtime.history())

    @property
    def events(self) -> tuple[Event, ...]:
        """The history so far, to choose the next step by. Judging it is for the rules."""
        return tuple(self._runtime.log.events)

    def backs_off(self, volume: ClusterVolume) -> bool:
        """Whether the volume's retries so far show growing pauses, so that no more are needed."""
        timeline = Timeline(self._runtime.history())
        ours = (each for each in timeline.attachments if each.name == volume.va)
        runs = ((each, each.unpublishes or each.publishes) for each in ours)
        return any(grows(timeline.header, pauses(timeline, *run)) for run in runs)

    def invited_a_repeat(self) -> bool:
        """Whether the attacher has stored, after an OK unpublish, a state that asks for another."""
        return any(map(writes_inviting_a_repeat, Timeline(self._runtime.history()).attachments))

    def _restart_by_hook(self) -> None:
        self.needs("restart")
        canary = self.volume()
        restart_by_hook(self._runtime, self._bridge, canary, self.driver.hold(PUBLISH, canary))

    def _plant(self) -> dict[str, str]:
        key, user, first, second = tokens = [secrets.token_hex(16) for _ in range(4)]
        self._runtime.log.redactor.planted += tokens
        # The last two are lost on an attacher that trims, folds, splits or filters what it reads.
        return {"key": key, "user": user, "TLS_ca.pem": f' {first}\r\nÄ="{second}"\n', "unset": ""}

    def _describe_volume(
        self,
        node: ClusterNode,
        spec: Object,
        inline: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> ClusterVolume:
        runtime = self._runtime
        handle = runtime.backend_id(runtime.numbered("vol"))
        if plugin := PLUGINS.get(runtime.driver):
            handle = plugin.handle(handle, labels or {})
        source = {"driver": runtime.driver, "volumeHandle": handle, **spec.get("csi", {})}
        pv = None if inline else runtime.long_if_lifelike(runtime.object_name("pv"))
        return ClusterVolume(runtime, self._bridge, node, spec | {"csi": source}, pv)

    async def _reach_end_state(self, final: bool, lasting: bool, patience: float) -> bool:
        runtime, waiting = self._runtime, self._runtime.waiting
        judged, right = -1, False

        def settled() -> bool:
            nonlocal judged, right
            if self._bridge.acting:
                return False
            if judged != len(runtime.log.events):
                judged, right = len(runtime.log.events), not awaited(Timeline(runtime.history()))
            return right

        patience *= runtime.environment.time_scale
        for _ in range(_MAX_RELAPSES):
            if not await waiting.until(settled, "the right end state", patience, polling=True):
                break
            if lasting:
                await waiting.catch_up()
            await runtime.recorder.drain()
            if settled():
                if final:  # With no await in between, so that the state is still right.
                    runtime.log.step(Action.FINAL, "look at the end state")
                return True
        return False


def _matching(data: Mapping[str, str]) -> dict[str, str]:
    return {f"secrets.{key}": glob.escape(value) for key, value in data.items()}


def _secret_name(csi: Object) -> str:
    return str(csi["controllerPublishSecretRef"]["name"])
