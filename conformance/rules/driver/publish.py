"""The rules about ControllerPublishVolume, and about listing what it did."""

from collections.abc import Callable, Iterator

from conformance.history.calls import Exchange, mapping, texts
from conformance.history.events import PUBLISH
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, Unproven
from conformance.rules.driver.answers import (
    answered,
    inapplicable,
    outcomes,
    set_up_doubt,
    unclear,
    unknown_node,
)
from conformance.rules.driver.calls import REGISTRY, Calls, clear, dropped, lacking_field
from conformance.rules.driver.evidence import Sighting, hook_sightings, stays
from conformance.rules.safety import a_false_ok, in_control_calls, in_plain_calls

_TWO_NODES = "The driver published the single-node volume {} to {} while {} held it."


@REGISTRY.rule(
    "publish-idempotent",
    "baseline",
    "spec",
    "practice",
    must="answer a repeated publish with OK and the same context",
    harm="stuck",
    otherwise="Attachers repeat publishes as a matter of course. An error keeps the pod from "
    "starting, and a new context can send the node to the wrong device.",
    fix="If the volume is already attached to this node, return the existing attachment's context.",
    safety=in_control_calls,
)
def publish_idempotent(calls: Calls) -> Iterator[Finding]:
    repeats = {x: first for x in calls.publishes if (first := _repeated(calls, x))}
    for x in outcomes(calls, repeats):
        first = repeats[x]
        context = mapping(first.response, "publish_context")
        if x.ok and mapping(x.response, "publish_context") != context:
            message = f"A repeated publish of {x.volume} to {x.node} gave another publish_context."
            yield Broken(message, x.end, (first.start, first.end, x.start))
        else:
            situation = f"a repeated publish of {x.volume} to {x.node}"
            yield answered(calls, x, "OK", situation, first.start, first.end)


@REGISTRY.rule(
    "publish-missing-not-found",
    "baseline",
    "spec",
    must="answer a publish of a missing volume or node with NOT_FOUND",
    harm="stuck",
    otherwise="OK sends a pod to a device that does not exist. INTERNAL and its like mean that the "
    "attach may still happen, and hide the cause from the user.",
    fix="Look up the volume and the node first, and map the back end's not-found to NOT_FOUND.",
    safety=a_false_ok,
)
def publish_missing_not_found(calls: Calls) -> Iterator[Finding]:
    for x in outcomes(calls, (x for x in calls.publishes if calls.gone(x.volume, x.node, x.start))):
        if missing := calls.missing_volume(x.volume, x.start):
            situation = f"a publish of {x.volume}, which does not exist"
            yield answered(calls, x, "NOT_FOUND", situation, missing.at)
        elif missing := calls.missing_node(x.node, x.start):
            situation = f"a publish to {x.node}, which does not exist"
            yield answered(calls, x, "NOT_FOUND", situation, missing.at)


@REGISTRY.rule(
    "publish-elsewhere-refused",
    "baseline",
    "spec",
    must="refuse a second node for a single-node volume, and keep the first",
    harm="data at risk",
    otherwise="Two nodes write to one disk, or a running pod loses its disk. While a detach "
    "fails, Kubernetes 1.34 publishes to the next node, and only this refusal protects the data.",
    fix="If another node holds a single-node volume, change nothing and answer "
    "FAILED_PRECONDITION.",
    safety=in_plain_calls,
)
def publish_elsewhere_refused(calls: Calls) -> Iterator[Finding]:
    for x, first in _second_publishes(calls, lambda x: x.single_node):
        if x.ok:
            message = _TWO_NODES.format(x.volume, x.node, first.node)
            yield Broken(message, x.end, (first.start, first.end, x.start))
        elif not clear(x):
            yield unclear(x)
        elif not calls.accepts(x.node, x.volume):
            yield unknown_node(x.node)
        else:
            wrong = f"The driver refused {x.node}, but detached {x.volume} from {first.node}"
            yield stays(calls, x.volume, first.node, x.end, True, wrong, first.end, x.start)
    yield from _taken_by_a_check(calls)


def _taken_by_a_check(calls: Calls) -> Iterator[Broken]:
    """A second node's publish that only gathered evidence counts too, if the hook saw the first."""
    for at, step in calls.steps(Action.TRIED_OTHER_NODE, code="OK"):
        volume, node, other = (str(step.data.get(key)) for key in ("volume", "node", "other"))
        if (first := calls.published(volume, node, at)) and first.single_node:
            for seen in hook_sightings(calls, volume, node, first.end, at)[-1:]:
                if isinstance(seen, Sighting) and seen.attached:
                    yield Broken(_TWO_NODES.format(volume, other, node), at, (first.end, seen.at))


@REGISTRY.rule(
    "list-shows-published",
    "baseline",
    "spec",
    must="with LIST_VOLUMES_PUBLISHED_NODES, list every published node; extra nodes are allowed",
    harm="wasteful",
    otherwise="The attacher takes the volume for detached, and publishes it again and again.",
    fix="Fill published_node_ids with the IDs that NodeGetInfo gives, or drop the capability.",
)
def list_shows_published(calls: Calls) -> Iterator[Finding]:
    # A listing may lag, so the last one during each attachment counts.
    last: dict[int, Finding] = {}
    for at, step in calls.steps(Action.LISTED):
        volume = str(step.data.get("volume"))
        for node in calls.nodes(volume):
            if not (publish := calls.published(volume, node, at)):
                continue
            if node in texts(step.data.get("nodes")):
                last[publish.start] = Kept()
            else:
                message = (
                    f"ListVolumes does not show that {volume} is published to {node}. "
                    "If it only lags, a larger --time-scale waits longer."
                )
                if step.data.get("page_size"):
                    message += " The suite asked for small pages, so check next_token."
                last[publish.start] = Broken(message, at, (publish.start, publish.end))
    yield from last.values()
    yield from inapplicable(calls, Action.NO_LISTING)
    yield from inapplicable(calls, Action.ONE_VOLUME)
    yield from inapplicable(calls, Action.NO_MULTI_NODE)


@REGISTRY.rule(
    "publish-elsewhere-code",
    "strict",
    "spec",
    must="refuse a second node for a single-node volume with FAILED_PRECONDITION",
    harm="cosmetic",
    otherwise="The caller cannot tell that the volume only has to leave the other node first.",
    fix="Map the back end's in-use error to FAILED_PRECONDITION, and name the node that holds it.",
)
def publish_elsewhere_code(calls: Calls) -> Iterator[Finding]:
    for x, first in _second_publishes(calls, lambda x: x.single_node):
        if clear(x) and not calls.accepts(x.node, x.volume):
            yield unknown_node(x.node)
        else:
            situation = f"a publish of {x.volume} to {x.node} while {first.node} held it"
            yield answered(calls, x, "FAILED_PRECONDITION", situation, first.start, first.end)


@REGISTRY.rule(
    "publish-needs-fields",
    "strict",
    "spec",
    must="answer a publish without a volume ID, node ID or capability with INVALID_ARGUMENT",
    harm="cosmetic",
    otherwise="A caller's bug attaches a volume where no one wants it, or is retried for ever.",
    fix="Check volume_id, node_id and volume_capability before anything else.",
)
def publish_needs_fields(calls: Calls) -> Iterator[Finding]:
    for field in ("volume_id", "node_id", "volume_capability"):
        lacking = [x for x in calls.publishes if lacking_field(PUBLISH, x.call.request) == field]
        for x in outcomes(calls, lacking):
            if dropped(x) and sum(map(dropped, lacking)) > 1:
                message = (
                    f"A publish with no {field} made the driver drop the connection each time."
                )
                yield Broken(message, x.end, (x.start,))
            elif not clear(x):
                yield unclear(x)
            elif x.code != "INVALID_ARGUMENT":
                message = f"The driver answered {x.code} to a publish with no {field}."
                yield Broken(message, x.end, (x.start,))
            elif any(y.ok for y in calls.publishes):
                yield Kept()
            else:
                yield set_up_doubt("no complete publish fared any better; check --secrets")


@REGISTRY.rule(
    "publish-incompatible-refused",
    "strict",
    "spec",
    must="answer ALREADY_EXISTS to a second publish to a node that conflicts with the first",
    harm="data at risk",
    otherwise="A pod that asked for a read-only disk can write to it, or the other way round.",
    fix="Compare readonly and the capability with those of the existing attachment.",
)
def publish_incompatible_refused(calls: Calls) -> Iterator[Finding]:
    conflicts = {
        x: first
        for x in calls.publishes
        if (first := calls.published(x.volume, x.node, x.start))
        and bool(first.call.request.get("readonly")) != bool(x.call.request.get("readonly"))
    }
    for x in outcomes(calls, conflicts):
        first = conflicts[x]
        situation = f"a second publish of {x.volume} to {x.node} with another readonly flag"
        yield answered(calls, x, "ALREADY_EXISTS", situation, first.start, first.end)
    yield from inapplicable(calls, Action.NO_READ_ONLY)


@REGISTRY.rule(
    "multi-node-honoured",
    "strict",
    "spec",
    must="publish to a second node a volume that it created as multi-node",
    harm="stuck",
    otherwise="The claim binds, and then every pod on a second node waits for ever.",
    fix="Refuse in CreateVolume each access mode that a publish cannot honour.",
)
def multi_node_honoured(calls: Calls) -> Iterator[Finding]:
    for x, first in _second_publishes(calls, _for_many):
        if x.code == "RESOURCE_EXHAUSTED":
            yield Unproven(f"{x} was answered RESOURCE_EXHAUSTED, so {x.node} may be full")
        elif clear(x) and not calls.accepts(x.node, x.volume):
            yield unknown_node(x.node)
        else:
            situation = f"a publish of the multi-node volume {x.volume} to a second node, {x.node}"
            yield answered(calls, x, "OK", situation, first.start, first.end)
    yield from inapplicable(calls, Action.NO_MULTI_NODE)


def _for_many(x: Exchange) -> bool:
    """A second publish in MULTI_NODE_SINGLE_WRITER may rightly be refused."""
    mode = mapping(x.call.request, "volume_capability", "access_mode").get("mode")
    return mode in ("MULTI_NODE_MULTI_WRITER", "MULTI_NODE_READER_ONLY")


def _repeated(calls: Calls, x: Exchange) -> Exchange | None:
    """The publish that this one repeats, if nothing else happened to the volume in between."""
    first = calls.published(x.volume, x.node, x.start)
    if not first or first.call.request != x.call.request:
        return None
    meanwhile = (y for y in calls.on(x.volume) if first.start < y.start < x.end)
    moved = any(y.publishes and y.ok and y.single_node and y.node != x.node for y in meanwhile)
    return first if not moved and calls.published(x.volume, x.node, x.end) else None


def _second_publishes(
    calls: Calls, counts: Callable[[Exchange], bool]
) -> Iterator[tuple[Exchange, Exchange]]:
    held = {
        x: first
        for x in calls.publishes
        if counts(x) and not calls.gone(x.volume, x.node, x.start) and (first := calls.holder(x))
    }
    return ((x, held[x]) for x in outcomes(calls, held))
