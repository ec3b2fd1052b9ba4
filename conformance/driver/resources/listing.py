"""Reads a driver's ListVolumes, page by page."""

from typing import Any

from conformance.driver.client.caller import Caller, Trim
from conformance.driver.client.waiting import Wait
from conformance.errors import Stalled
from conformance.history.steps import Action
from conformance.rules.driver.calls import BUSY
from mockdriver.protocol import csi

_MAX_PAGES = 10_000
# An account with more volumes than this is listed in pages of the driver's own size.
_MAX_SMALL_PAGES = 100
_BAD_PAGE_SIZE = ("INVALID_ARGUMENT", "OUT_OF_RANGE")


def listed_nodes(
    caller: Caller, volume: str, node: str = "", page_size: int = 0
) -> list[str] | None:
    """The volume's published_node_ids, or None if no page has it. `node` is the one in question."""

    def only_ours(page: dict[str, Any]) -> dict[str, Any]:
        # The other volumes are the vendor's business, and may be thousands.
        entries = page.get("entries", ())
        ours = [entry for entry in entries if entry.get("volume", {}).get("volume_id") == volume]
        return page | {"entries": ours}

    nodes: list[str] | None = None
    for entry in list_volumes(caller, only_ours, page_size):
        if entry.volume.volume_id == volume:
            nodes = [*(nodes or ()), *entry.status.published_node_ids]
    shown = "no entry" if nodes is None else ", ".join(nodes) or "no node"
    text = f"ListVolumes shows {shown} for {volume}"
    caller.step(Action.LISTED, text, volume=volume, node=node, nodes=nodes, page_size=page_size)
    return nodes


def list_volumes(caller: Caller, trim: Trim = lambda page: {}, page_size: int = 0) -> list[Any]:
    """The entries of every page. `trim` gives what is recorded of a page."""
    wait = Wait("ListVolumes to reach its last page", caller.options.debug)
    for _ in wait.attempts(caller.options.call_timeout):
        if (entries := _pages(caller, wait, trim, page_size)) is not None:
            return entries
    raise Stalled("ListVolumes did not reach its last page within --call-timeout")


def _pages(caller: Caller, wait: Wait, trim: Trim, page_size: int) -> list[Any] | None:
    """None if it has to start again, as the spec asks after ABORTED."""
    entries: list[Any] = []
    tokens = {""}
    request = csi.ListVolumesRequest(max_entries=page_size)
    while len(tokens) == 1 or not wait.outlasts(caller.options.call_timeout):
        wait.tick()
        answer = caller.call("ListVolumes", request, trim, expect=BUSY)
        if answer.code in BUSY:
            return None
        if page_size and (answer.code in _BAD_PAGE_SIZE or len(tokens) > _MAX_SMALL_PAGES):
            return _pages(caller, wait, trim, 0)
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
