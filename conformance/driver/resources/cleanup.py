"""Undoes what the ledger lists."""

import contextlib
import json
from collections import Counter
from pathlib import Path

from conformance.driver.client.caller import Caller
from conformance.driver.client.waiting import Wait, say
from conformance.driver.resources.ledger import Entry
from conformance.driver.resources.storage import Storage, Volume
from conformance.errors import SetupError, Stalled
from conformance.history.events import UNPUBLISH
from conformance.report.results import Section
from conformance.report.text import counted
from mockdriver.protocol import csi

_ORDER = ("outage", "volume", "borrowed", "node")
_NOUNS = {"outage": "broken back end", "volume": "volume", "borrowed": "attachment", "node": "node"}
_REMAINS = "left-behind.json"


def clean_up(storage: Storage, caller: Caller) -> None:
    """Undo what this `Storage` did. What cannot be undone stays in the ledger."""
    entries = sorted(storage.ledger.entries.values(), key=lambda entry: _ORDER.index(entry.kind))
    reachable = bool(entries) and caller.reaches_driver()
    with caller.off_the_record():
        for entry in entries:
            try:
                if entry.kind == "outage":
                    storage.hooks.run("mend-backend")
                    storage.ledger.drop(entry)
                elif entry.kind == "node" and entry.id:
                    storage.delete_node(entry.id)
                elif entry.kind == "node":
                    # The name is ours, but may not be the ID. So the entry stays, to be reported.
                    storage.hooks.run("delete-node", entry.name)
                elif entry.kind == "volume" and reachable:
                    _delete(storage, caller, entry)
                elif entry.kind == "borrowed" and reachable:
                    _give_back(storage, caller, entry)
            except Stalled as error:
                storage.log.note(f"clean-up: {error}")
            # Few cases ask for another mode, and a driver may refuse it with any code.
            may_exist = entry.id or entry.access_mode in ("", storage.options.access_mode)
            if may_exist and entry.name in storage.ledger.entries:
                entry.leaked = True
                storage.ledger.save(entry)


def sweep(storage: Storage, caller: Caller) -> None:
    """Finish the clean-up of every process of the run, and print and save what remains."""
    storage.ledger.adopt_all()
    if not all(entry.refused for entry in storage.ledger.entries.values()):
        say("cleaning up what the cases left")
    try:
        if storage.ledger.entries and (supervisor := caller.monitor.supervisor):
            with contextlib.suppress(SetupError):  # What remains is named below.
                supervisor.inject(None)
                # A fault may have left it with a held lock, a dead session or a long back-off.
                # Only a driver with --backend is known to find its volumes again.
                leaked = any(entry.leaked for entry in storage.ledger.entries.values())
                if leaked and storage.options.backend:
                    supervisor.restart()
                else:
                    supervisor.revive()
        caller.connection.reconnect()
        clean_up(storage, caller)
    finally:
        entries = storage.ledger.entries.values()
        remains = [(e.kind, storage.log.redactor.id(_describe(e))) for e in entries]
        for _, text in remains:
            say(f"left behind: {text}")
        if storage.ledger.entries and storage.log.notes:
            say(f"the clean-up ended with: {storage.log.notes[-1].split(maxsplit=1)[1].strip()}")
        (storage.ledger.root / _REMAINS).write_text(json.dumps(remains))


def left_behind(directory: Path) -> list[Section]:
    """What `sweep` could not undo. `directory` is the one that `open_driver` was given."""
    path = directory / _REMAINS
    if not (remains := json.loads(path.read_text()) if path.exists() else []):
        return []
    items = [text for _, text in remains]
    kinds = Counter(_NOUNS[kind] for kind, _ in remains)
    caveat = f"{' and '.join(counted(count, noun) for noun, count in kinds.items())} left behind"
    rows = [("Left behind", text) for text in items]
    return [Section("left_behind", "To clean up by hand", rows, {"items": items}, caveat=caveat)]


def _delete(storage: Storage, caller: Caller, entry: Entry) -> None:
    if not entry.id:
        storage.create(entry)
    if not entry.id:
        if entry.refused:  # By now, a volume that was only slow to create would be there.
            storage.ledger.drop(entry)
        return
    volume = Volume(entry.id, entry.access_mode)
    for node in [node for node, attached in entry.nodes.items() if attached]:
        storage.send(UNPUBLISH, volume, node)
    request = csi.DeleteVolumeRequest(volume_id=entry.id)
    if not caller.call("DeleteVolume", request).ok:
        # An OK may have been false, or a publish may have landed late.
        for node in list(entry.nodes):
            storage.send(UNPUBLISH, volume, node)
            _force_detach(storage, volume, node)
        if not caller.call("DeleteVolume", request, patience=caller.persistence).ok:
            if "delete-volume" not in storage.hooks:
                return
            storage.hooks.run("delete-volume", entry.id)
    storage.ledger.drop(entry)


def _give_back(storage: Storage, caller: Caller, entry: Entry) -> None:
    volume = Volume(entry.id, storage.options.access_mode)
    for node in list(entry.nodes):
        if _detached(storage, caller, volume, node, entry.nodes[node]):
            del entry.nodes[node]
    if entry.nodes:
        storage.ledger.save(entry)
    else:
        storage.ledger.drop(entry)


def _detached(storage: Storage, caller: Caller, volume: Volume, node: str, attached: bool) -> bool:
    said = not attached or storage.send(UNPUBLISH, volume, node).ok
    if "is-attached" not in storage.hooks:
        return said or _force_detach(storage, volume, node)
    if not storage.is_attached(volume, node):
        return True
    storage.send(UNPUBLISH, volume, node)
    _force_detach(storage, volume, node)
    attempts = Wait("the given volume to be detached").attempts(caller.persistence)
    return any(not storage.is_attached(volume, node) for _ in attempts)


def _force_detach(storage: Storage, volume: Volume, node: str) -> bool:
    if "detach" in storage.hooks:
        with contextlib.suppress(Stalled):
            storage.detach_behind_driver(volume, node)
            return True
    return False


def _describe(entry: Entry) -> str:
    if entry.kind == "outage":
        return "the back end may still be broken: the mend-backend hook failed"
    if entry.kind == "borrowed":
        return f"your volume {entry.id} may still be published to {', '.join(entry.nodes)}"
    if entry.kind == "node":
        return f"node {entry.id}" if entry.id else f"perhaps a node named {entry.name}"
    if entry.id:
        return f"volume {entry.id} (named {entry.name})"
    return f"perhaps a volume named {entry.name}: CreateVolume never gave its ID"
