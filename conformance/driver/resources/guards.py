"""Refuses IDs that would have the cases act on a volume or a node that is in use.

Attaching a volume again afterwards would not make up for pulling it from under a workload.
"""

from collections.abc import Iterator
from contextlib import suppress

from conformance.driver.client.caller import Answer, Caller
from conformance.driver.resources.cleanup import clean_up
from conformance.driver.resources.ledger import fresh_name
from conformance.driver.resources.listing import list_volumes, listed_nodes
from conformance.driver.resources.storage import CREATE_ADVICE, Storage
from conformance.errors import SetupError, Stalled, UsageError
from conformance.report.text import clipped, printable
from mockdriver.protocol import csi

_HOOK = "the is-attached hook"
_GIVE_HOOK = "give --hook is-attached=COMMAND, which would"
_NO_ID = "CreateVolume gave no volume_id"
_GET = "ControllerGetVolume"
_VALIDATE = "ValidateVolumeCapabilities"


def check_given_ids(storage: Storage, caller: Caller) -> None:
    """Raises `UsageError`, or `SetupError` if a look-up that should settle it fails."""
    options = storage.options
    for id, check, question in (
        (options.volume_id, _check_spare_volume, "--volume-id is in use"),
        (options.absent_volume_id, _check_absent_volume, "--absent-volume-id exists"),
        (options.absent_node_id, _check_absent_node, "--absent-node-id exists"),
    ):
        try:
            if id and (complaint := check(storage, caller, id)):
                raise UsageError(printable(storage.log.redactor.id(complaint)))
        except Stalled as error:
            raise SetupError(f"cannot tell whether {question}: {error}") from None


def check_creating(storage: Storage, caller: Caller) -> None:
    """Create a volume and delete it, so that a driver that cannot stops the run in one message."""
    if storage.options.volume_id:
        return
    created = storage.try_create(storage.options.access_mode, may_refuse=True)
    if isinstance(created, Answer):
        problem = f"CreateVolume failed with {created}" if not created.ok else _NO_ID
        raise SetupError(f"{problem}; {CREATE_ADVICE}{caller.monitor.background()}")
    clean_up(storage, caller)


def _check_spare_volume(storage: Storage, caller: Caller, id: str) -> str | None:
    plugin, has_hook = storage.plugin, "is-attached" in storage.hooks
    listed = listed_nodes(caller, id) if plugin.lists_nodes else None
    if listed is None and not has_hook:
        return (
            f"nothing shows whether --volume-id {id} is in use, and the suite could detach it; "
            f"{_GIVE_HOOK}"
        )
    # A driver may list more nodes than have the volume, so the hook overrules it.
    overrule = "" if has_hook else ", or overrule the listing with --hook is-attached=COMMAND"
    for node in dict.fromkeys([*(listed or ()), *plugin.nodes]):
        if _hook_says(storage, id, node) if has_hook else node in (listed or ()):
            return (
                f"--volume-id {id} is attached to {clipped(node, 300)}, says "
                f"{_HOOK if has_hook else 'ListVolumes'}, and the suite could detach it; "
                f"give a volume that is not in use{overrule}"
            )
    return None


def _check_absent_volume(storage: Storage, caller: Caller, id: str) -> str | None:
    cleared, failures = False, []
    for source, exists in _look_up(storage, caller, id):
        if isinstance(exists, Stalled):
            failures.append(exists)
        elif exists:
            return (
                f"--absent-volume-id {id} exists, says {source}, and the suite would publish "
                "and unpublish it; give an ID that no volume has"
            )
        elif exists is not None:
            cleared = True
    if cleared:
        return None
    if failures:
        raise failures[0]
    if "is-attached" in storage.hooks:  # It is on no node that the suite unpublishes from.
        return None
    return (
        f"nothing shows whether --absent-volume-id {id} is in use, and the suite would publish "
        f"and unpublish it; {_GIVE_HOOK}"
    )


def _check_absent_node(storage: Storage, caller: Caller, id: str) -> str | None:
    """CSI cannot look a node up. Only the suite's volumes go to it, so doubt stops nothing."""
    advice = "give an ID that no node has"
    own = caller.once("NodeGetInfo", csi.NodeGetInfoRequest())
    if own.ok and own.response.node_id == id:
        return f"--absent-node-id {id} exists, says NodeGetInfo; {advice}"
    with suppress(Stalled):
        if storage.plugin.lists_nodes and any(
            id in entry.status.published_node_ids for entry in list_volumes(caller)
        ):
            return f"--absent-node-id {id} has a volume, says ListVolumes; {advice}"
    with suppress(Stalled):
        if (volume := storage.options.volume_id) and _hook_says(storage, volume, id):
            return f"--absent-node-id {id} has a volume, says {_HOOK}; {advice}"
    return None


def _look_up(
    storage: Storage, caller: Caller, id: str
) -> Iterator[tuple[str, bool | Stalled | None]]:
    """Whether each source shows the volume to exist. None is no opinion."""
    capabilities = storage.plugin.capabilities
    if "LIST_VOLUMES" in capabilities:
        try:
            yield "ListVolumes", any(e.volume.volume_id == id for e in list_volumes(caller))
        except Stalled as error:
            yield "ListVolumes", error
    for rpc in (_GET, _VALIDATE) if "GET_VOLUME" in capabilities else (_VALIDATE,):
        found = _found(rpc, _ask(storage, caller, rpc, id))
        # Some drivers answer OK for any ID, as csi-driver-host-path does to ControllerGetVolume.
        if (
            found is not True
            or not _ask(storage, caller, rpc, fresh_name(storage.options.volume_name_prefix)).ok
        ):
            yield rpc, found
    for node in storage.plugin.nodes:
        try:
            yield _HOOK, _hook_says(storage, id, node) or None
        except Stalled as error:
            yield _HOOK, error


def _ask(storage: Storage, caller: Caller, rpc: str, id: str) -> Answer:
    if rpc == _GET:
        return caller.call(rpc, csi.ControllerGetVolumeRequest(volume_id=id))
    options = storage.options
    request = csi.ValidateVolumeCapabilitiesRequest(
        volume_id=id,
        volume_context=options.volume_context,
        volume_capabilities=[storage.capability(options.access_mode)],
    )
    return caller.call(rpc, request)


def _found(rpc: str, answer: Answer) -> bool | Stalled | None:
    if answer.code in ("OK", "NOT_FOUND"):
        return answer.ok
    if answer.code in ("UNIMPLEMENTED", "INVALID_ARGUMENT"):
        return None
    return Stalled(f"{rpc} failed with {answer}")


def _hook_says(storage: Storage, volume: str, node: str) -> bool:
    """Whether there is a hook, and it shows the volume on the node or on its way."""
    hooks = storage.hooks
    return "is-attached" in hooks and hooks.attachment(volume, node) != "detached"
