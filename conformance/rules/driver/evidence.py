"""What a history shows about a volume's real state, apart from the driver's word for it.

A witness counts only if it was seen to tell both states apart. A hook that always exits with 1,
or a node that refuses every volume, would otherwise decide the verdict.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from conformance.history.calls import Exchange, texts
from conformance.history.events import Step
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, Unproven, Untested
from conformance.rules.driver.answers import unknown_node
from conformance.rules.driver.calls import UNCLEAR, Calls


@dataclass(frozen=True, slots=True)
class Sighting:
    at: int
    attached: bool | None
    """None while an attach or a detach is under way."""
    how: str


def no_evidence(calls: Calls) -> Untested:
    if calls.marked(Action.ASKED_HOOK):
        return Untested("the is-attached hook gave no answer after the call")
    reason = "nothing shows whether the volume is attached; give --hook is-attached=COMMAND"
    # A second node is no help where an attacher makes the calls, if one was tried already, or if
    # two nodes may have the volume.
    if calls.marked(Action.TRIED_OTHER_NODE) or any(
        x.call.caller == "attacher" or _multi_node(x) for x in calls.everything
    ):
        return Untested(reason)
    return Untested(f"{reason}, or a second --node-id for a single-node volume")


def _multi_node(x: Exchange) -> bool:
    return "volume_capability" in x.call.request and not x.single_node


def sightings(
    calls: Calls, volume: str, node: str, after: int, before: int
) -> list[Sighting | Unproven]:
    """What the witnesses said between two positions. One that agrees hides none that does not."""
    hook = hook_sightings(calls, volume, node, after, before)
    other_node, listing = (
        [
            sighting
            for at, step in calls.steps(action, volume=volume, node=node)
            if after < at < before and (sighting := read(calls, volume, node, at, step.data))
        ]
        for action, read in (
            (Action.TRIED_OTHER_NODE, _by_other_node),
            (Action.LISTED, _by_listing),
        )
    )
    if not hook:
        return other_node or listing
    return hook + [s for s in other_node if isinstance(s, Sighting) and _took_it(calls, s.at)]


def hook_sightings(
    calls: Calls, volume: str, node: str, after: int, before: int
) -> list[Sighting | Unproven]:
    asked = calls.steps(Action.ASKED_HOOK, volume=volume, node=node)
    return [_by_hook(calls, volume, node, at, s.data) for at, s in asked if after < at < before]


def _took_it(calls: Calls, tried_at: int) -> bool:
    """Whether the node tried there ever took that very volume, and so is not in another zone."""
    step = calls.events[tried_at]
    data = step.data if isinstance(step, Step) else {}
    return any(
        x.publishes and x.ok and (x.volume, x.node) == (data.get("volume"), data.get("other"))
        for x in calls.everything
    )


def next_call(calls: Calls, volume: str, node: str, after: int) -> int:
    """The position of the next call that may change what a witness sees."""
    return next((x.start for x in calls.on(volume, node) if x.start > after), len(calls.events))


def stays(
    calls: Calls, volume: str, node: str, after: int, attached: bool, wrong: str, *evidence: int
) -> Finding:
    """Whether the volume was in this state from a position until the next call for it."""
    seen = sightings(calls, volume, node, after, next_call(calls, volume, node, after))
    findings: list[Finding] = []
    for sighting in seen:
        if isinstance(sighting, Unproven):
            findings.append(sighting)
        elif sighting.attached == attached:
            findings.append(Kept())
        else:
            findings.append(Broken(f"{wrong}: {sighting.how}.", sighting.at, (*evidence, after)))
    return next(all_of(findings), no_evidence(calls))


def all_of(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The worst of these findings, so that a half-seen situation does not pass."""
    found = list(findings)
    for kind in (Broken, Unproven, Untested):
        if worst := [finding for finding in found if isinstance(finding, kind)]:
            return iter(worst)
    return iter(found)


def _by_hook(
    calls: Calls, volume: str, node: str, at: int, data: dict[str, Any]
) -> Sighting | Unproven:
    attached = _hook_said(data)
    if attached is False and (refusal := _refusal_after_hook(calls, volume, node, at)):
        return refusal
    word = {True: "attached", False: "not attached", None: "still under way"}[attached]
    others = calls.steps(Action.ASKED_HOOK, volume=volume)
    if all(_hook_said(other.data) == attached for _, other in others):
        return Unproven(f"the is-attached hook never said anything but {word!r} of {volume}")
    return Sighting(at, attached, f"the is-attached hook says that it is {word}")


def _hook_said(data: dict[str, Any]) -> bool | None:
    return None if data.get("changing") else bool(data.get("attached"))


def _refusal_after_hook(
    calls: Calls, volume: str, node: str, at: int
) -> Sighting | Unproven | None:
    """A hook may miss an attachment to a deleted node, so trust a second node's refusal more."""
    if not calls.missing_node(node, at):
        return None
    asked = [p for p, _ in calls.steps(Action.ASKED_HOOK, volume=volume, node=node) if p > at]
    until = min([next_call(calls, volume, node, at), *asked])
    for p, tried in calls.steps(Action.TRIED_OTHER_NODE, volume=volume, node=node):
        if at < p < until and tried.data.get("code") != "OK":
            return _by_other_node(calls, volume, node, p, tried.data)
    return None


def _by_other_node(
    calls: Calls, volume: str, node: str, at: int, data: dict[str, Any]
) -> Sighting | Unproven | None:
    other, code = str(data.get("other")), str(data.get("code"))
    if code in UNCLEAR or data.get("crowded"):
        return Unproven(f"the publish to {other}, sent as a check, ended with {code}")
    earlier = calls.steps(Action.TRIED_OTHER_NODE, volume=volume)
    refusals = {str(tried.data.get("code")) for p, tried in earlier if p < at} - UNCLEAR - {"OK"}
    if code == "OK":
        how = f"{other} could take it, although a second node was refused before"
        return Sighting(at, False, how) if refusals else None
    if not calls.accepts(other, volume):
        return unknown_node(other)
    if code != "FAILED_PRECONDITION" and code not in refusals:
        return Unproven(f"the publish to {other}, sent as a check, ended with {code}")
    return Sighting(at, True, f"a publish to {other} is still refused with {code}")


def _by_listing(
    calls: Calls, volume: str, node: str, at: int, data: dict[str, Any]
) -> Sighting | None:
    # A driver may list more nodes than it should, so only leaving the list says anything.
    if data.get("nodes") is None or node in texts(data["nodes"]):
        return None
    listings = calls.steps(Action.LISTED, volume=volume)
    has_node = {p: node in texts(listing.data.get("nodes")) for p, listing in listings}
    until = next_call(calls, volume, node, at)
    if any(has_node[p] for p in has_node if at < p < until):
        return None  # A later listing has the node again, so this one was out of date.
    shown = [has_node[p] for p in has_node if p < at and calls.published(volume, node, p)]
    if shown and all(shown):
        return Sighting(at, False, f"{node} has left its published_node_ids")
    return None
