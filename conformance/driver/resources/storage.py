"""A vendor's driver and hooks, used so that whatever is made or attached is in the ledger."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.driver.client.caller import ATTEMPTS, Answer, Caller
from conformance.driver.client.hooks import Attachment
from conformance.driver.client.learned import Learned
from conformance.driver.client.probe import Plugin
from conformance.driver.client.waiting import Wait
from conformance.driver.resources.ledger import Entry, Ledger, fresh_name
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH, Header, History, Subject
from conformance.history.steps import Action
from conformance.rules.driver.calls import BUSY, DENIED, WITHOUT_EFFECT
from mockdriver.protocol import csi

_MAX_LEAKS = 3
_BACK_OFF = 6
"""After a refused publish, an error must last this many times as long as usual."""
_WRONG_OPTIONS = DENIED | {"INVALID_ARGUMENT", "OUT_OF_RANGE", "UNIMPLEMENTED"}
CREATE_ADVICE = (
    "check --storage-class or --parameters, --secret or --secrets, --topology, "
    "--volume-name-prefix, --volume-size, --access-type and --access-mode"
)


@dataclass(frozen=True)
class Volume:
    """A volume as the driver's calls name it. The rest of its capability is in the options."""

    id: str
    access_mode: str
    context: Mapping[str, str] = field(default_factory=dict)
    access_type: str = ""
    """Empty for that of --access-type."""
    read_only: bool = False

    @property
    def single_node(self) -> bool:
        """Whether only one node may have it at a time."""
        return self.access_mode.startswith("SINGLE_NODE")


class Storage:
    """Make one for each case. Its methods record the facts that the driver rules read.

    They raise `CannotRun` if an option is lacking, and `Stalled` if the driver or a hook fails.
    `cleanup.clean_up` undoes what they did.
    """

    def __init__(self, caller: Caller, plugin: Plugin, directory: Path) -> None:
        self.options = caller.options
        self.plugin = plugin
        self.log = caller.log
        self._caller = caller
        self.hooks = caller.monitor.hooks
        self.ledger = Ledger(directory)
        self.learned = Learned(directory)
        self.claim_given_volume: Callable[[], object] = lambda: None
        """Called before an ID of the user's is handed out, which cases must take turns with."""
        self.disturbed: set[str] = set()
        """The volumes whose calls the suite has overlapped, given up, failed or killed."""
        self._missing: set[tuple[str, str]] = set()
        self._refused: dict[str, dict[str, float]] = defaultdict(dict)
        """For how many seconds a publish was refused, by volume and node."""

    def volume(self) -> Volume:
        """A new volume, or the one given with --volume-id."""
        options = self.options
        if options.volume_id:
            self.claim_given_volume()
            volume = Volume(options.volume_id, options.access_mode, options.volume_context)
            self._caller.step(Action.VOLUME_READY, f"use the volume {volume.id}", volume=volume.id)
            return volume
        created = self.try_create(options.access_mode)
        if isinstance(created, Volume):
            return created
        if created.code in _WRONG_OPTIONS:
            raise SetupError(f"CreateVolume failed with {created}; {CREATE_ADVICE}")
        raise Stalled(f"CreateVolume failed with {created}")

    def try_create(
        self, access_mode: str, access_type: str = "", may_refuse: bool = False
    ) -> Volume | Answer:
        """Where the driver `may_refuse`, any error that persists is taken for a refusal."""
        self.require_own_volumes()
        self._stop_if_leaking("volume")
        name = fresh_name(self.options.volume_name_prefix)
        entry = Entry("volume", name=name, access_mode=access_mode, access_type=access_type)
        # Some drivers refuse with ABORTED, and others answer so until the volume is ready.
        usual = self.learned.create_seconds.get() if may_refuse else None
        limit = None if usual is None else max(self._caller.persistence, 5 * usual)
        began = self.log.now()
        answer = self.create(self.ledger.save(entry), busy_limit=limit)
        if answer.ok:
            self.learned.create_seconds.set(self.log.now() - began)
        elif (may_refuse and answer.refused) or answer.code in WITHOUT_EFFECT - {"ALREADY_EXISTS"}:
            self.ledger.drop(entry)
        elif limit and answer.busy:
            entry.refused = True
            self.ledger.leave_to_sweep(entry)
        if not entry.id:
            return answer
        self._caller.step(Action.VOLUME_READY, f"{entry.id} is a new volume", volume=entry.id)
        context = dict(answer.response.volume.volume_context)
        return Volume(entry.id, access_mode, context, access_type)

    def create(self, entry: Entry, busy_limit: float | None = None) -> Answer:
        """Create the entry's volume. Sent again, the same request finds the same volume."""
        request = csi.CreateVolumeRequest(
            name=entry.name,
            capacity_range={"required_bytes": self.options.volume_size},
            volume_capabilities=[self.capability(entry.access_mode, entry.access_type)],
            parameters=self.options.create_parameters,
        )
        for place in self.plugin.topologies:
            request.accessibility_requirements.requisite.add(segments=place)
            request.accessibility_requirements.preferred.add(segments=place)
        expect = BUSY if entry.refused else ()
        answer = self._caller.call("CreateVolume", request, expect=expect, busy_limit=busy_limit)
        if answer.ok:
            entry.id = answer.response.volume.volume_id
            self.ledger.save(entry)
        return answer

    def require_own_volumes(self, hint: str = "") -> None:
        if self.options.volume_id:
            raise CannotRun(hint or "needs a volume that the suite creates; leave out --volume-id")

    def delete(self, volume: Volume) -> None:
        """Delete a volume of the suite's through CSI."""
        entry = self._own(volume.id, "volume")
        request = csi.DeleteVolumeRequest(volume_id=entry.id)
        answer = self._caller.call("DeleteVolume", request, patience=self._caller.persistence)
        if not answer.ok:
            raise Stalled(f"DeleteVolume failed with {answer}")
        self.ledger.drop(entry)
        self._state_missing("volume", entry.id, "was deleted", made_up=False)

    def delete_behind_driver(self, volume: Volume) -> None:
        entry = self._own(volume.id, "volume")
        self.hooks.run("delete-volume", entry.id)
        self._state_missing("volume", entry.id, "was deleted by the hook", made_up=False)
        # The entry stays: the driver may keep records that only DeleteVolume removes.

    def missing_volume(self) -> Volume:
        """The one given with --absent-volume-id, or else one that is created and deleted."""
        if id := self.options.absent_volume_id:
            self.claim_given_volume()
            self._state_missing("volume", id, "does not exist", made_up=True)
            return Volume(id, self.options.access_mode, self.options.volume_context)
        self.require_own_volumes("needs --absent-volume-id")
        volume = self.volume()
        self.delete(volume)
        return volume

    def absent_node(self) -> str:
        node = self.plugin.absent_node
        guessed = not self.options.absent_node_id
        self._state_missing("node", node, "does not exist", made_up=True, guessed=guessed)
        return node

    def create_node(self) -> str:
        """The hook is given a name. It prints the node's ID, unless that is the name."""
        self.hooks.require("create-node", "delete-node")
        self._stop_if_leaking("node")
        entry = self.ledger.save(Entry("node", name=fresh_name(self.options.volume_name_prefix)))
        id = self.hooks.run("create-node", entry.name).stdout.strip() or entry.name
        if not id.isprintable():  # This refuses a second line too.
            raise SetupError("the create-node hook must print only the node's ID, on one line")
        if id in (*self.plugin.nodes, self.options.absent_node_id):
            self.ledger.drop(entry)
            node = self.log.redactor.id(id)
            raise SetupError(f"the create-node hook printed {node}, which is not a new node")
        entry.id = id
        self.ledger.save(entry)
        self._missing.discard(("node", entry.id))
        self._caller.step(Action.NODE_CREATED, f"{entry.id} is a new node", node=entry.id)
        return entry.id

    def delete_node(self, node: str) -> None:
        entry = self._own(node, "node")
        self.hooks.run("delete-node", entry.id)
        self.ledger.drop(entry)
        self._state_missing("node", node, "was deleted by the hook", made_up=False)

    def stop_node(self, node: str) -> None:
        self.hooks.run("stop-node", self._own(node, "node").id)
        self._caller.step(Action.NODE_STOPPED, f"the hook has switched {node} off", node=node)

    def detach_behind_driver(self, volume: Volume, node: str) -> None:
        self.hooks.run("detach", volume.id, node)
        text = f"{volume.id} was detached from {node} by the hook"
        self._caller.step(Action.DETACHED, text, volume=volume.id, node=node)

    def ask_hook(self, volume: Volume, node: str) -> Attachment:
        return self.note_hook(volume, node, self.hooks.attachment(volume.id, node))

    def is_attached(self, volume: Volume, node: str) -> bool:
        """Ask the hook, once no attach or detach is under way."""
        wait = Wait("an attach or a detach to end", self.options.debug)
        for _ in wait.attempts(self.options.call_timeout):
            if (state := self.hooks.attachment(volume.id, node)) != "changing":
                break
        return self.note_hook(volume, node, state) != "detached"

    def note_hook(self, volume: Volume, node: str, state: Attachment) -> Attachment:
        words = {"attached": "attached to", "detached": "not attached to"}
        text = (
            f"the hook says that {volume.id} is {words.get(state, 'on its way to or from')} {node}"
        )
        data = {"changing": True} if state == "changing" else {"attached": state == "attached"}
        self._caller.step(Action.ASKED_HOOK, text, volume=volume.id, node=node, **data)
        return state

    def request(self, rpc: str, volume: Volume, node: str) -> Any:
        """A publish or an unpublish that is about to be sent."""
        if rpc == UNPUBLISH:
            return csi.ControllerUnpublishVolumeRequest(volume_id=volume.id, node_id=node)
        if self.both_exist(volume, node):
            self.may_attach(volume, node)
        return csi.ControllerPublishVolumeRequest(
            volume_id=volume.id,
            node_id=node,
            volume_capability=self.capability(volume.access_mode, volume.access_type),
            readonly=volume.read_only,
            volume_context=volume.context,
        )

    def send(
        self,
        rpc: str,
        volume: Volume,
        node: str,
        until_timeout: bool = False,
        expect: Container[str] = (),
        *,
        attempts: int = ATTEMPTS,
        deadline: float | None = None,
    ) -> Answer:
        """Send a publish or an unpublish until it gets OK or an expected code, or an error lasts.

        The driver has longer to recover where the suite itself may have caused the error, and with
        `until_timeout` all of --call-timeout.
        """
        held, began = self.may_hold(volume, node), self.log.now()
        request = self.request(rpc, volume, node)
        recovery = 0 if expect else self._recovery(rpc, volume, node, until_timeout)

        def call(patience: float) -> Answer:
            for _ in range(attempts):
                limit = deadline or self.learned.short_deadline.get()
                answer = self._caller.call(
                    rpc,
                    request,
                    expect=expect,
                    patience=patience,
                    deadline=limit,
                    attempts=1,
                    busy_limit=None if volume.id in self.disturbed else limit,
                )
                if not answer.abandoned:
                    break
            return answer

        answer = call(0)
        if answer.refused and answer.code not in expect:
            left = began + recovery - self.log.now()
            if left > 0 and self._error(rpc, answer, volume) not in self.learned.lasting_errors:
                answer = call(left)
            ok_was_due = recovery or (rpc == UNPUBLISH and self.both_exist(volume, node))
            if answer.refused and ok_was_due:
                self.learned.lasting_errors.add(self._error(rpc, answer, volume))
        return self.note_answer(rpc, volume, node, answer, held, self.log.now() - began)

    def _recovery(self, rpc: str, volume: Volume, node: str, until_timeout: bool) -> float:
        """For how long the suite's earlier calls could explain an error of this one."""
        if until_timeout or volume.id in self.disturbed:
            return self.options.call_timeout
        refused = self._refused[volume.id]
        if node not in refused and not (refused and self.may_hold(volume, node)):
            return 0
        # A back-off that doubles has at most as long to run as it has run already.
        back_off = max(_BACK_OFF * self._caller.persistence, 2 * max(refused.values()))
        return min(back_off, self.options.call_timeout)

    def _error(self, rpc: str, answer: Answer, volume: Volume) -> str:
        return f"{rpc} {self.wording(answer, volume)}"

    def note_answer(
        self,
        rpc: str,
        volume: Volume,
        node: str,
        answer: Answer,
        held: bool = True,
        seconds: float = 0,
    ) -> Answer:
        """Update the ledger. `held` is whether the node may have had the volume before the call."""
        if rpc == PUBLISH and answer.ok:
            self.may_attach(volume, node)
        elif answer.ok or (rpc == PUBLISH and not held and answer.code in WITHOUT_EFFECT):
            self.note_detached(volume, node)
        if rpc == PUBLISH and not answer.ok:
            refused = self._refused[volume.id]
            refused[node] = refused.get(node, 0) + seconds
        return answer

    def was_refused(self, volume: Volume, node: str) -> bool:
        """Whether a publish to this node has failed. That may start a back-off."""
        return node in self._refused[volume.id]

    def wording(self, answer: Answer, volume: Volume) -> str:
        """The same for each error in these words, whatever IDs it holds."""
        ids = "|".join(map(re.escape, filter(None, [volume.id, *self.plugin.nodes])))
        return re.sub(rf"{ids}|(?=[\w-]*\d)[\w-]{{8,}}", "", f"{answer.code} {answer.message}")

    def note_detached(self, volume: Volume, node: str) -> None:
        entry = self.ledger.find(volume.id, "volume", "borrowed")
        if entry and entry.nodes.get(node):
            entry.nodes[node] = False
            self.ledger.save(entry)

    def history(self) -> History:
        """The events so far."""
        return History(Header("", Subject("driver", ""), ()), tuple(self.log.events))

    def is_gone(self, kind: str, id: str) -> bool:
        return (kind, id) in self._missing

    def both_exist(self, volume: Volume, node: str) -> bool:
        gone = self.is_gone("volume", volume.id) or self.is_gone("node", node)
        return bool(volume.id and node) and not gone

    def may_hold(self, volume: Volume, node: str) -> bool:
        entry = self.ledger.find(volume.id, "volume", "borrowed")
        return bool(entry and entry.nodes.get(node))

    def may_attach(self, volume: Volume, node: str) -> None:
        """Have the clean-up unpublish this. Call it before anyone else is made to publish."""
        entry = self.ledger.find(volume.id, "volume", "borrowed") or Entry("borrowed", volume.id)
        if not entry.nodes.get(node):
            entry.nodes[node] = True
            self.ledger.save(entry)

    def _stop_if_leaking(self, kind: str) -> None:
        leaks = sum(entry.kind == kind and entry.leaked for entry in self.ledger.saved())
        if leaks >= _MAX_LEAKS:
            check = "DeleteVolume and --secrets" if kind == "volume" else "the node hooks"
            raise SetupError(
                f"{leaks} {kind}s could not be deleted, so the run creates no more; check {check}"
            )

    def _own(self, id: str, kind: str) -> Entry:
        if not (entry := self.ledger.find(id, kind)):
            raise ValueError(f"the suite did not create this {kind}, so it may not delete it")
        return entry

    def _state_missing(self, kind: str, id: str, why: str, made_up: bool, **more: bool) -> None:
        self._missing.add((kind, id))
        action = Action.VOLUME_MISSING if kind == "volume" else Action.NODE_MISSING
        self._caller.step(action, f"the {kind} {id} {why}", **{kind: id}, made_up=made_up, **more)

    def capability(self, access_mode: str, access_type: str = "") -> Any:
        options = self.options
        fields: dict[str, Any] = {"access_mode": {"mode": access_mode}}
        if (access_type or options.access_type) == "block":
            fields["block"] = {}
        else:
            fields["mount"] = {"fs_type": options.fs_type, "mount_flags": options.mount_flags}
        return csi.VolumeCapability(**fields)
