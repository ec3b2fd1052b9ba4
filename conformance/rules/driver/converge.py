"""The rules about calls that are disturbed: by others, a time-out, a restart or the back end."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from conformance.history.calls import NEVER, Exchange, mapping, positions
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Unproven, Untested
from conformance.rules.driver.answers import excuse, inapplicable, unknown_node, unless_explained
from conformance.rules.driver.calls import BUSY, REGISTRY, Calls, dropped
from conformance.rules.driver.evidence import all_of, next_call, no_evidence, stays

_LOOKS = (Action.ASKED_HOOK, Action.TRIED_OTHER_NODE, Action.LISTED)
_INJECTED = ("500", "429", "401", "403", "dropped", "lost")
_NAMES_A_SLOT = re.compile("lun|slot|dev|unit", re.IGNORECASE)
_ASK_THE_BACK_END = (
    "Before you trust a volume's record, ask the back end whether an action on it is pending, and "
    "answer ABORTED until it has ended. A lock in memory is not enough: a restart loses it."
)


@REGISTRY.rule(
    "concurrent-calls-converge",
    "baseline",
    "spec",
    must="end in the right state after overlapping calls; ABORTED is allowed",
    harm="data at risk",
    otherwise="Calls overlap when an attacher restarts or loses its lease. The volume ends up "
    "attached where Kubernetes thinks that it is not, or the other way round.",
    fix="Allow one operation a volume at a time, and answer ABORTED to the others.",
)
def concurrent_calls_converge(calls: Calls) -> Iterator[Finding]:
    overlapping = [x for x in calls.exchanges if any(x.overlaps(y) for y in calls.on(x.volume))]
    for x in overlapping:
        for y in overlapping:
            rivals = x.volume == y.volume and x.node != y.node and x.start < y.start
            won = all(z.publishes and z.ok and z.single_node for z in (x, y))
            if rivals and won and x.overlaps(y):
                message = (
                    f"Overlapping publishes of the single-node volume {x.volume} to {x.node} "
                    f"and {y.node} both got OK."
                )
                both = Broken(message, max(x.end, y.end), (x.start, y.start, min(x.end, y.end)))
                yield unless_explained(calls, both, "publish-elsewhere-refused")
    yield from _converged(calls, overlapping, "overlapping calls")


@REGISTRY.rule(
    "abandoned-call-converges",
    "baseline",
    "spec",
    must="end in the right state when the caller times out, then retries or reverses the call",
    harm="data at risk",
    otherwise="The attacher gives up on a call after 15 seconds by default. Work that ends after "
    "a later OK takes the disk from a running pod, or leaks an attachment.",
    fix=_ASK_THE_BACK_END,
)
def abandoned_call_converges(calls: Calls) -> Iterator[Finding]:
    abandoned = [x for x in calls.exchanges if x.reply and x.reply.ending == "abandoned"]
    yield from _converged(calls, abandoned, "a call that timed out", cite=1)


@REGISTRY.rule(
    "busy-node-converges",
    "baseline",
    "spec",
    must="end in the right state, with every OK true, when several volumes are published to or "
    "unpublished from one node at once",
    harm="data at risk",
    otherwise="Draining a node detaches all its volumes at once. One that stays attached after its "
    "OK cannot move, and nothing retries. Two that get one slot can be taken for each other.",
    fix="When the back end says that the node is busy, it has done nothing: answer ABORTED. When "
    "you choose a device or a LUN, count the attaches that are still under way.",
)
def busy_node_converges(calls: Calls) -> Iterator[Finding]:
    crowding = [
        x
        for x in calls.exchanges
        if any(x.overlaps(y) and x.node == y.node and x.volume != y.volume for y in calls.exchanges)
    ]
    yield from _converged(calls, crowding, "calls for several volumes on one node")
    yield from _shared_slots(calls, crowding)
    yield from inapplicable(calls, Action.ONE_VOLUME)


def _shared_slots(calls: Calls, crowding: list[Exchange]) -> Iterator[Broken]:
    """Many drivers give all volumes one context, so publishes that did not overlap must differ."""
    began = min((x.start for x in crowding), default=NEVER)
    done = [x for x in calls.publishes if x.ok]
    apart = {x.volume: _context(x) for x in done if calls.published(x.volume, x.node, began) is x}
    keys = {key for context in apart.values() for key in context}
    telling = {key for key in keys if len({c.get(key) for c in apart.values()}) == len(apart)}
    for pair in combinations((x for x in done if x.start >= began and x.volume in apart), 2):
        x, y = sorted(pair, key=lambda z: z.end)
        if x.volume == y.volume or calls.published(x.volume, y.node, y.end) is not x:
            continue
        ours, theirs = _context(x), _context(y)
        same = {key for key in telling & ours.keys() if ours[key] == theirs.get(key)}
        # A key that stays with its volume, such as its name, does not make up for a shared slot.
        own = {
            key
            for key in keys
            if all(_context(z).get(key) == apart[z.volume].get(key) for z in pair)
        }
        differing = {key for key in keys if ours.get(key) != theirs.get(key)}
        if same and (not differing or (differing <= own and any(map(_NAMES_A_SLOT.search, same)))):
            message = (
                f"Overlapping publishes to {x.node} gave {x.volume} and {y.volume} the same "
                f"{', '.join(sorted(same))} in publish_context. One after the other, they differ."
            )
            yield Broken(message, y.end, positions(x.start, x.end, y.start))


def _context(x: Exchange) -> dict[str, str]:
    return {key: str(value) for key, value in mapping(x.response, "publish_context").items()}


@REGISTRY.rule(
    "driver-restart-converges",
    "baseline",
    "spec",
    must="end in the right state when it is killed during a publish or unpublish, which is then "
    "retried or reversed",
    harm="data at risk",
    otherwise="Every upgrade and eviction kills a controller. The back end finishes what the old "
    "one began, after the new one has answered OK for the opposite.",
    fix=_ASK_THE_BACK_END,
)
def driver_restart_converges(calls: Calls) -> Iterator[Finding]:
    killed = calls.next(Action.DRIVER_KILLED, 0)
    cut = [x for x in calls.exchanges if dropped(x) and killed < x.end]
    late = [at for at, _ in calls.steps(Action.BACKEND_REQUEST, fault="released")]
    for finding in _converged(calls, cut, "a restart during a call", cite=1):
        if isinstance(finding, Broken):
            kills = (at for at in calls.marked(Action.DRIVER_KILLED) if at < finding.culprit)
            kill = max(kills, default=killed)
            delivered = (at for at in late if kill < at < finding.culprit)
            finding = replace(finding, evidence=positions(*finding.evidence, kill, *delivered))
        yield finding


@REGISTRY.rule(
    "unpublish-fails-safe",
    "baseline",
    "spec",
    must="never answer OK for a detach, or an attach, that has not happened when its back end is "
    "down or any one request to it fails; and finish once it is back",
    harm="data at risk",
    otherwise="A failure is taken for a volume or node that is gone. Kubernetes forgets an "
    "attachment that still exists, and never retries.",
    fix="Answer OK only when the back end says for certain that the work is done, or that the "
    "volume or node does not exist. Return every other error, and keep no state that it spoils.",
)
def unpublish_fails_safe(calls: Calls) -> Iterator[Finding]:
    faults = [at for at, step in calls.steps(Action.BACKEND_REQUEST) if step.data.get("fault")]
    hit = {x: at for x in calls.exchanges for at in reversed(faults) if x.start < at < x.end}
    for down in calls.marked(Action.BACKEND_DOWN):
        up = calls.next(Action.BACKEND_UP, down)
        for x in (x for x in calls.exchanges if down < x.start < up):
            hit[x] = down
            if x.ok and x.end < up:  # Unless that OK is false, which weighs more.
                reason = f"{x} succeeded, so the break-backend hook did not stop the driver"
                yield Unproven(reason, set_up=True)
    disturbed = sorted(hit, key=lambda x: x.start)
    for finding in _converged(calls, disturbed, "a failure of the back end", cite=1):
        if isinstance(finding, Broken):
            cause = [hit[x] for x in disturbed if x.start < finding.culprit][-1:]
            finding = replace(finding, evidence=positions(*finding.evidence, *cause))
        yield finding
    yield from inapplicable(calls, Action.NO_RELAY)
    # Any back end can fail, so a declaration only deselects this rule.
    yield from (Untested(step.text, "scope") for _, step in calls.steps(Action.CANNOT_ARISE))


def _converged(
    calls: Calls, disturbed: list[Exchange], cause: str, cite: int = 3
) -> Iterator[Finding]:
    """A failure cites the last `cite` of the disturbed calls before it."""
    findings: list[Finding] = []
    for volume in dict.fromkeys(x.volume for x in disturbed):
        ours = [x for x in disturbed if x.volume == volume]
        findings += [
            finding
            for node in dict.fromkeys(x.node for x in ours)
            for finding in _end_states(calls, volume, node, ours, cause, cite)
        ] or [no_evidence(calls)]
    yield from all_of(findings)
    if not disturbed:
        yield from inapplicable(calls, Action.TOO_FAST)


def _end_states(
    calls: Calls, volume: str, node: str, disturbed: list[Exchange], cause: str, cite: int
) -> Iterator[Finding]:
    """Judge each pause between calls in which the suite looked, and the last answer."""
    since = [x for x in calls.on(volume, node) if x.start >= disturbed[0].start]
    last = since[-1]
    # Other rules judge the answer for no node, a missing one, or while another holds the volume.
    taken = last.publishes and last.single_node and calls.holder(last)
    apart = not last.node or calls.gone(volume, node, last.end) or taken
    if not last.ok and any(request.get("fault") in _INJECTED for request in calls.requests(last)):
        yield Unproven(f"{last} failed while its back end did, and was not sent again")
    elif not last.ok and not apart and not any(last.overlaps(x) for x in disturbed):
        yield _kept_failing(calls, last, disturbed[-1], cause)
    elif last.publishes and not calls.accepts(node, volume):
        yield unknown_node(node)

    looks = [at for action in _LOOKS for at, _ in calls.steps(action, volume=volume, node=node)]
    for after in sorted(x.end for x in since):
        if any(x.start < after < x.end for x in since):
            continue
        if not any(after < at < next_call(calls, volume, node, after) for at in looks):
            continue
        latest = [x for x in disturbed if x.start < after][-cite:]
        cited = positions(*(p for x in latest for p in (x.start, x.end)))
        if publish := calls.published(volume, node, after + 1):
            wrong = f"After {cause} and an OK publish, {volume} is not attached to {node}"
            finding = stays(calls, volume, node, after, True, wrong, *cited, publish.start)
            finding = unless_explained(calls, finding, "publish-attaches")
        elif (proof := calls.unpublished(volume, node, after + 1)) is not None:
            wrong = f"After {cause} and an OK unpublish, {volume} is attached to {node}"
            finding = stays(calls, volume, node, after, False, wrong, *cited, proof)
        else:
            continue
        yield unless_explained(calls, finding, "unpublish-detaches")


def _kept_failing(calls: Calls, last: Exchange, disturbed: Exchange, cause: str) -> Finding:
    message = f"After {cause}, {last} kept failing with {last.code or 'a time-out'}."
    broken = Broken(message, last.end, (disturbed.start, last.start))
    basic = "publish-idempotent" if last.publishes else "unpublish-idempotent"
    if last.code in BUSY and calls.next(Action.GAVE_UP, last.end) < NEVER:
        broken = replace(
            broken, message=f"{message} If it only needs longer, raise --call-timeout."
        )
        return unless_explained(calls, broken, basic)
    if last.publishes and last.code == "RESOURCE_EXHAUSTED":
        return Unproven(f"{last} was answered RESOURCE_EXHAUSTED, so {last.node} may be full")
    return excuse(calls, last) or unless_explained(calls, broken, basic)
