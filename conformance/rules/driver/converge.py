"""The rules about calls that overlap, or that the caller gave up on."""

from collections.abc import Iterator

from conformance.history.calls import Exchange, positions
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding
from conformance.rules.driver.answers import excuse, inapplicable, unknown_node
from conformance.rules.driver.calls import Calls
from conformance.rules.driver.evidence import all_of, next_call, no_evidence, stays
from conformance.rules.driver.registry import REGISTRY

_LOOKS = (Action.ASKED_HOOK, Action.TRIED_OTHER_NODE, Action.LISTED)


@REGISTRY.rule(
    "concurrent-calls-converge",
    "baseline",
    "spec",
    must="end in the right state after overlapping calls; ABORTED is allowed",
    otherwise="Calls overlap when an attacher restarts or loses its lease. The volume ends up "
    "attached where Kubernetes thinks that it is not, or the other way round.",
    fix="Allow one operation a volume at a time, and answer ABORTED to the others.",
)
def concurrent_calls_converge(calls: Calls) -> Iterator[Finding]:
    overlapping = [x for x in calls.exchanges if any(x.overlaps(y) for y in calls.on(x.volume))]
    for x in overlapping:
        for y in overlapping:
            rivals = (
                x.volume == y.volume and x.node != y.node and x.start < y.start and x.overlaps(y)
            )
            if rivals and all(z.publishes and z.ok and z.single_node for z in (x, y)):
                message = (
                    f"Overlapping publishes of the single-node volume {x.volume} to {x.node} "
                    f"and {y.node} both got OK."
                )
                yield Broken(message, max(x.end, y.end), (x.start, y.start, min(x.end, y.end)))
    yield from _converged(calls, overlapping, "overlapping calls")


@REGISTRY.rule(
    "abandoned-call-converges",
    "baseline",
    "spec",
    must="end in the right state when the caller times out, then retries or reverses the call",
    otherwise="The attacher gives up on a call after 15 seconds by default. Work that lands after "
    "a later OK takes the disk from a running pod, or leaks an attachment.",
    fix="Hold the volume's lock until the back end has finished, even once the caller is gone, "
    "and answer ABORTED meanwhile.",
)
def abandoned_call_converges(calls: Calls) -> Iterator[Finding]:
    abandoned = [x for x in calls.exchanges if x.reply and x.reply.ending == "abandoned"]
    yield from _converged(calls, abandoned, "a call that timed out")


def _converged(calls: Calls, disturbed: list[Exchange], cause: str) -> Iterator[Finding]:
    for volume in dict.fromkeys(x.volume for x in disturbed):
        ours = [x for x in disturbed if x.volume == volume]
        findings = [
            finding
            for node in dict.fromkeys(x.node for x in ours)
            for finding in _end_states(calls, volume, node, ours, cause)
        ]
        yield from all_of(findings or [no_evidence(calls)])
    if not disturbed:
        yield from inapplicable(calls, Action.TOO_FAST)


def _end_states(
    calls: Calls, volume: str, node: str, disturbed: list[Exchange], cause: str
) -> Iterator[Finding]:
    """Judge each pause between calls in which the suite looked, and the last answer."""
    since = [x for x in calls.on(volume, node) if x.start >= disturbed[0].start]
    last = since[-1]
    # Other rules judge the answer for no node, a missing one, or while another holds the volume.
    taken = last.publishes and last.single_node and calls.holder(last)
    apart = not last.node or calls.gone(volume, node, last.end) or taken
    if not last.ok and not apart and not any(last.overlaps(x) for x in disturbed):
        message = f"After {cause}, {last} kept failing with {last.code}."
        yield excuse(calls, last) or Broken(message, last.end, (disturbed[0].start, last.start))
    elif last.publishes and not calls.accepts(node, volume):
        yield unknown_node(node)

    looks = [at for action in _LOOKS for at, _ in calls.steps(action, volume=volume, node=node)]
    for after in sorted(x.end for x in since):
        if any(x.start < after < x.end for x in since):
            continue
        if not any(after < at < next_call(calls, volume, node, after) for at in looks):
            continue
        cited = positions(*(p for x in disturbed if x.start < after for p in (x.start, x.end)))[-8:]
        if publish := calls.published(volume, node, after + 1):
            wrong = f"After {cause} and an OK publish, {volume} is not attached to {node}"
            yield stays(calls, volume, node, after, True, wrong, *cited, publish.start)
        elif (proof := calls.unpublished(volume, node, after + 1)) is not None:
            wrong = f"After {cause} and an OK unpublish, {volume} is attached to {node}"
            yield stays(calls, volume, node, after, False, wrong, *cited, proof)
