"""The rules about ControllerPublishVolume, and about listing what it did."""

from collections.abc import Iterator

from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.driver import facts
from conformance.rules.driver.answers import answered, inapplicable, outcomes, unclear, unknown_node
from conformance.rules.driver.calls import Calls, Exchange, dig, items
from conformance.rules.driver.evidence import stays
from conformance.rules.driver.registry import REGISTRY


@REGISTRY.rule(
    "publish-idempotent",
    "baseline",
    "spec",
    must="answer a repeated publish with OK and the same context",
    otherwise="Attachers repeat publishes as a matter of course. An error keeps the pod from "
    "starting, and a new context can send the node to the wrong device.",
    fix="If the volume is already attached to this node, return the existing attachment's context.",
)
def publish_idempotent(calls: Calls) -> Iterator[Finding]:
    repeats = {x.at: first for x in calls.publishes if (first := _repeated(calls, x))}
    for x in outcomes(x for x in calls.publishes if x.at in repeats):
        first = repeats[x.at]
        if x.ok and _context(x) != _context(first):
            message = f"A repeated publish of {x.volume} to {x.node} gave another publish_context."
            yield Broken(message, x.end, (first.at, first.end, x.at))
        else:
            situation = f"a repeated publish of {x.volume} to {x.node}"
            yield answered(calls, x, "OK", situation, first.at, first.end)


@REGISTRY.rule(
    "publish-missing-not-found",
    "baseline",
    "spec",
    must="answer a publish of a missing volume or node with NOT_FOUND",
    otherwise="OK sends a pod to a device that does not exist. INTERNAL and its like mean that the "
    "attach may still happen, and hide the cause from the user.",
    fix="Look up the volume and the node first, and map the back end's not-found to NOT_FOUND.",
)
def publish_missing_not_found(calls: Calls) -> Iterator[Finding]:
    for x in outcomes(x for x in calls.publishes if calls.gone(x.volume, x.node, x.at)):
        if missing := calls.missing_volume(x.volume, x.at):
            situation = f"a publish of {x.volume}, which does not exist"
            yield answered(calls, x, "NOT_FOUND", situation, missing.at)
        elif missing := calls.missing_node(x.node, x.at):
            situation = f"a publish to {x.node}, which does not exist"
            yield answered(calls, x, "NOT_FOUND", situation, missing.at)


@REGISTRY.rule(
    "publish-elsewhere-refused",
    "baseline",
    "spec",
    must="refuse a second node for a single-node volume, and keep the first",
    otherwise="Two nodes write to one disk, or a running pod loses its disk.",
    fix="If another node holds a single-node volume, change nothing and answer "
    "FAILED_PRECONDITION.",
)
def publish_elsewhere_refused(calls: Calls) -> Iterator[Finding]:
    for x, first in _second_publishes(calls):
        if x.ok:
            message = (
                f"The driver published the single-node volume {x.volume} to {x.node} "
                f"while {first.node} held it."
            )
            yield Broken(message, x.end, (first.at, first.end, x.at))
        elif not x.clear:
            yield unclear(x)
        elif not calls.accepts(x.node, x.volume):
            yield unknown_node(x.node)
        else:
            wrong = f"The driver refused {x.node}, but detached {x.volume} from {first.node}"
            yield stays(calls, x.volume, first.node, x.end, True, wrong, first.end, x.at)


@REGISTRY.rule(
    "list-shows-published",
    "baseline",
    "spec",
    must="with LIST_VOLUMES_PUBLISHED_NODES, list every published node; extra nodes are allowed",
    otherwise="The attacher takes the volume for detached, and publishes it again and again.",
    fix="Fill published_node_ids with the IDs that NodeGetInfo gives, or drop the capability.",
)
def list_shows_published(calls: Calls) -> Iterator[Finding]:
    # A listing may lag, so the last one during each attachment counts.
    last: dict[int, Finding] = {}
    for at, data in calls.steps(facts.LISTED):
        volume = str(data.get("volume"))
        for node in calls.nodes(volume):
            if not (publish := calls.published(volume, node, at)):
                continue
            if node in items(data.get("nodes")):
                last[publish.at] = Kept()
            else:
                message = (
                    f"ListVolumes does not show that {volume} is published to {node}. "
                    "If it only lags, a larger --time-scale waits longer."
                )
                last[publish.at] = Broken(message, at, (publish.at, publish.end))
    yield from last.values()
    yield from inapplicable(calls, facts.NO_LISTING)
    yield from inapplicable(calls, facts.NO_MULTI_NODE)


@REGISTRY.rule(
    "publish-elsewhere-code",
    "strict",
    "spec",
    must="refuse a second node for a single-node volume with FAILED_PRECONDITION",
    otherwise="The caller cannot tell that the volume only has to leave the other node first.",
    fix="Map the back end's in-use error to FAILED_PRECONDITION, and name the node that holds it.",
)
def publish_elsewhere_code(calls: Calls) -> Iterator[Finding]:
    for x, first in _second_publishes(calls):
        if x.clear and not calls.accepts(x.node, x.volume):
            yield unknown_node(x.node)
        else:
            situation = f"a publish of {x.volume} to {x.node} while {first.node} held it"
            yield answered(calls, x, "FAILED_PRECONDITION", situation, first.at, first.end)


def _repeated(calls: Calls, x: Exchange) -> Exchange | None:
    """The publish that this one repeats, if nothing else happened to the volume in between."""
    first = calls.published(x.volume, x.node, x.at)
    if not first or first.call.request != x.call.request:
        return None
    moved = any(
        y.publishes and y.ok and y.single_node and y.node != x.node and first.at < y.at < x.end
        for y in calls.on(x.volume)
    )
    return first if not moved and calls.published(x.volume, x.node, x.end) else None


def _context(x: Exchange) -> object:
    return x.reply and (dig(x.reply.response, "publish_context") or {})


def _second_publishes(calls: Calls) -> Iterator[tuple[Exchange, Exchange]]:
    held = {
        x.at: first
        for x in calls.publishes
        if x.single_node and not calls.gone(x.volume, x.node, x.at) and (first := calls.holder(x))
    }
    return ((x, held[x.at]) for x in outcomes(x for x in calls.publishes if x.at in held))
