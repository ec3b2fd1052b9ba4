"""A vendor's driver and hooks, used so that whatever is made or attached is in the ledger."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.driver.client.caller import Answer, Caller, Trim
from conformance.driver.client.probe import Plugin
from conformance.driver.client.waiting import Wait
from conformance.driver.resources.ledger import Entry, Ledger, fresh_name
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH, Header, History, Subject
from conformance.history.steps import Action
from conformance.rules.driver.calls import BUSY, DENIED, WITHOUT_EFFECT
from mockdriver.protocol import csi

_MAX_PAGES = 10_000
_MAX_LEAKS = 3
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
        self.caller = caller
        self.hooks = caller.monitor.hooks
        self.ledger = Ledger(directory)
        self.claim_given_volume: Callable[[], object] = lambda: None
        """Called before an ID of the user's is handed out, which cases must take turns with."""
        self._missing: set[tuple[str, str]] = set()

    def volume(self) -> Volume:
        """A new volume, or the one given with --volume-id."""
        options = self.options
        if options.volume_id:
            self.claim_given_volume()
            volume = Volume(options.volume_id, options.access_mode, options.volume_context)
            self.caller.step(Action.VOLUME_READY, f"use the volume {volume.id}", volume=volume.id)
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
        name = fresh_name(self.options.name_prefix)
        entry = Entry("volume", name=name, access_mode=access_mode, access_type=access_type)
        answer = self.create(self.ledger.save(entry))
        refused = may_refuse and answer.ending == "answered" and answer.code not in {"OK", *BUSY}
        if refused or answer.code in WITHOUT_EFFECT - {"ALREADY_EXISTS"}:
            self.ledger.drop(entry)
        if not entry.id:
            return answer
        self.caller.step(Action.VOLUME_READY, f"{entry.id} is a new volume", volume=entry.id)
        context = dict(answer.response.volume.volume_context)
        return Volume(entry.id, access_mode, context, access_type)

    def create(self, entry: Entry) -> Answer:
        """Create the entry's volume. Sent again, the same request finds the same volume."""
        request = csi.CreateVolumeRequest(
            name=entry.name,
            capacity_range={"required_bytes": self.options.volume_size},
            volume_capabilities=[self.capability(entry.access_mode, entry.access_type)],
            parameters=self.options.parameters,
        )
        if self.plugin.topology:
            request.accessibility_requirements.requisite.add(segments=self.plugin.topology)
            request.accessibility_requirements.preferred.add(segments=self.plugin.topology)
        answer = self.caller.call("CreateVolume", request)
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
        answer = self.caller.insist("DeleteVolume", csi.DeleteVolumeRequest(volume_id=entry.id))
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
        entry = self.ledger.save(Entry("node", name=fresh_name(self.options.name_prefix)))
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
        self.caller.step(Action.NODE_CREATED, f"{entry.id} is a new node", node=entry.id)
        return entry.id

    def delete_node(self, node: str) -> None:
        entry = self._own(node, "node")
        self.hooks.run("delete-node", entry.id)
        self.ledger.drop(entry)
        self._state_missing("node", node, "was deleted by the hook", made_up=False)

    def detach_behind_driver(self, volume: Volume, node: str) -> None:
        self.hooks.run("detach", volume.id, node)
        text = f"{volume.id} was detached from {node} by the hook"
        self.caller.step(Action.DETACHED, text, volume=volume.id, node=node)

    def is_attached(self, volume: Volume, node: str) -> bool:
        return self.note_hook(volume, node, self.hooks.attachment(volume.id, node) != "detached")

    def note_hook(self, volume: Volume, node: str, attached: bool) -> bool:
        text = f"the hook says that {volume.id} is {'' if attached else 'not '}attached to {node}"
        self.caller.step(Action.ASKED_HOOK, text, volume=volume.id, node=node, attached=attached)
        return attached

    def listed_nodes(self, volume: Volume, node: str = "") -> list[str] | None:
        """The volume's published_node_ids, or None if no page of ListVolumes has it."""

        def only_ours(page: dict[str, Any]) -> dict[str, Any]:
            # The other volumes are the vendor's business, and may be thousands.
            ours = [
                entry
                for entry in page.get("entries", ())
                if entry.get("volume", {}).get("volume_id") == volume.id
            ]
            return page | {"entries": ours}

        nodes: list[str] | None = None
        for entry in self.listing(only_ours):
            if entry.volume.volume_id == volume.id:
                nodes = [*(nodes or ()), *entry.status.published_node_ids]
        shown = "no entry" if nodes is None else ", ".join(nodes) or "no node"
        text = f"ListVolumes shows {shown} for {volume.id}"
        self.caller.step(Action.LISTED, text, volume=volume.id, node=node, nodes=nodes)
        return nodes

    def listing(self, trim: Trim = lambda page: {}) -> list[Any]:
        """The entries of every page of ListVolumes. `trim` gives what is recorded of a page."""
        wait = Wait("ListVolumes to reach its last page", self.options.debug)
        for _ in wait.attempts(self.options.call_timeout):
            if (entries := self._pages(wait, trim)) is not None:
                return entries
        raise Stalled("ListVolumes did not reach its last page within --call-timeout")

    def _pages(self, wait: Wait, trim: Trim) -> list[Any] | None:
        """None if it has to start again, as the spec asks after ABORTED."""
        entries: list[Any] = []
        tokens = {""}
        request = csi.ListVolumesRequest()
        while len(tokens) == 1 or not wait.outlasts(self.options.call_timeout):
            wait.tick()
            answer = self.caller.call("ListVolumes", request, trim, expect=BUSY)
            if answer.code in BUSY:
                return None
            if not answer.ok:
                raise Stalled(f"ListVolumes failed with {answer}")
            entries += answer.response.entries
            if not (token := answer.response.next_token):
                return entries
            if token in tokens or len(tokens) >= _MAX_PAGES:
                raise Stalled("the pages of ListVolumes never end")
            tokens.add(token)
            request.starting_token = token
        return None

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
        self, rpc: str, volume: Volume, node: str, insist: bool = False, expect: Container[str] = ()
    ) -> Answer:
        held = self.may_hold(volume, node)
        request = self.request(rpc, volume, node)
        if insist:
            answer = self.caller.insist(rpc, request)
        else:
            answer = self.caller.call(rpc, request, expect=expect)
        return self.note_answer(rpc, volume, node, answer, held)

    def note_answer(
        self, rpc: str, volume: Volume, node: str, answer: Answer, held: bool = True
    ) -> Answer:
        """Update the ledger. `held` is whether the node may have had the volume before the call."""
        if rpc == PUBLISH and answer.ok:
            self.may_attach(volume, node)
        elif answer.ok or (rpc == PUBLISH and not held and answer.code in WITHOUT_EFFECT):
            self.note_detached(volume, node)
        return answer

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
        self.caller.step(action, f"the {kind} {id} {why}", **{kind: id}, made_up=made_up, **more)

    def capability(self, access_mode: str, access_type: str = "") -> Any:
        options = self.options
        fields: dict[str, Any] = {"access_mode": {"mode": access_mode}}
        if (access_type or options.access_type) == "block":
            fields["block"] = {}
        else:
            fields["mount"] = {"fs_type": options.fs_type, "mount_flags": options.mount_flags}
        return csi.VolumeCapability(**fields)
