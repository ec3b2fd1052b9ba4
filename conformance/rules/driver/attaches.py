"""The rule that an OK publish is true."""

from collections.abc import Iterator

from conformance.history.calls import Exchange
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, Unproven, Untested
from conformance.rules.driver.answers import inapplicable
from conformance.rules.driver.calls import REGISTRY, Calls, refused_by_back_end
from conformance.rules.driver.evidence import hook_sightings, next_call
from conformance.rules.safety import in_plain_calls


@REGISTRY.rule(
    "publish-attaches",
    "baseline",
    "spec",
    must="answer OK to a publish, first or retried, only once the volume is attached",
    harm="data at risk",
    otherwise="The node looks for a device that is not there yet, and may find another. If the "
    "attach then fails, Kubernetes never retries it.",
    fix="Wait until the back end reports the attach as finished. A retry that finds it under way "
    "must wait too, or answer ABORTED.",
    safety=in_plain_calls,
)
def publish_attaches(calls: Calls) -> Iterator[Finding]:
    looked_at = []
    for x in (x for x in calls.publishes if x.ok and _undisputed(calls, x)):
        until = next_call(calls, x.volume, x.node, x.end)
        # What undoes the attachment later is other rules' business.
        for seen in hook_sightings(calls, x.volume, x.node, x.end, until)[:1]:
            looked_at.append(x)
            if isinstance(seen, Unproven):
                yield seen
            elif seen.attached:
                yield Kept()
            else:
                message = f"The driver answered OK before {x.volume} was attached to {x.node}"
                yield Broken(f"{message}: {seen.how}.", seen.at, (x.start, x.end))
    yield from _still_at_work(calls, looked_at)
    if not looked_at:
        yield from inapplicable(calls, Action.TOO_FAST)
    if any(x.ok for x in calls.publishes) and not calls.marked(Action.ASKED_HOOK):
        yield Untested("only the back end shows an attach; give --hook is-attached=COMMAND")


def _undisputed(calls: Calls, x: Exchange) -> bool:
    """Whether no unpublish could still have been at work when the publish ended."""
    unpublishes = [y for y in calls.on(x.volume, x.node) if not y.publishes and y.start < x.end]
    settled = not unpublishes or unpublishes[-1].ok
    return settled and calls.published(x.volume, x.node, x.end + 1) is x


def _still_at_work(calls: Calls, publishes: list[Exchange]) -> Iterator[Finding]:
    """A slow hook misses an early OK. The driver's own answers to a repeat may not."""
    busy = {
        x: at
        for x in publishes
        for at, _ in calls.steps(Action.STILL_BUSY, volume=x.volume, node=x.node)
        if x.end < at < next_call(calls, x.volume, x.node, x.end)
    }
    if len(busy) < max(2, len(publishes)):
        return
    what = "After each OK publish, the driver stayed busy for longer than the publish had taken"
    if all(_back_end_was_busy(calls, x, at) for x, at in busy.items()):
        x, at = next(iter(busy.items()))
        yield Broken(f"{what}, on the word of its back end.", at, (x.start, x.end))
    else:
        yield Untested(f"{what}; give a quicker --hook is-attached, or --backend")


def _back_end_was_busy(calls: Calls, publish: Exchange, until: int) -> bool:
    """Whether each repeat that was turned down had asked the back end, and got an answer."""
    repeats = [y for y in calls.everything if publish.end < y.start < until and not y.ok]
    asked = [calls.requests(y) for y in repeats]
    return bool(asked) and all(sent and not any(map(refused_by_back_end, sent)) for sent in asked)
