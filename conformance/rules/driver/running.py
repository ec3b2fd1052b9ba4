"""The rule that a driver survives what it is asked."""

from collections.abc import Iterator

from conformance.history.calls import Exchange
from conformance.history.panics import find_panic
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, Unproven
from conformance.rules.driver.calls import DROPS, REGISTRY, Calls, clear, dropped, lacking_field
from conformance.rules.safety import anywhere

_LOG_CHARACTERS = 600


@REGISTRY.rule(
    "driver-keeps-running",
    "baseline",
    "practice",
    must="not crash on a legal request",
    harm="stuck",
    otherwise="The attacher sends the request again after each restart, so one volume keeps the "
    "controller down for every other.",
    fix="Follow the log to the crash. Often a look-up that finds nothing, or fails, gives a null "
    "that is then used.",
    safety=anywhere,
)
def driver_keeps_running(calls: Calls) -> Iterator[Finding]:
    exits = [(at, step) for at, step in calls.steps(Action.DRIVER_EXITED) if step.data.get("legal")]
    if exits:
        at, step = exits[0]
        lines = [line.strip() for line in str(step.data.get("message", "")).splitlines()]
        log = " | ".join(filter(None, lines))[-_LOG_CHARACTERS:]
        if (panic := find_panic("\n".join(lines))) not in log:
            log = f"{panic[:300]} ... {log}"
        code, request = step.data.get("code"), step.data.get("request")
        ending = f"Its log ends: {log}" if log else "It printed nothing."
        message = f"The driver exited with code {code} after {request}. {ending}"
        yield Broken(message, at, tuple(x.start for x in calls.every_call if x.start < at)[-1:])
        return
    legal = [x for x in calls.every_call if not lacking_field(x.call.rpc, x.call.request)]
    if run := _drops_in_a_row(legal):
        message = (
            f"The connection dropped each of the {len(run)} times that {run[0]} was sent. "
            "With --driver-command, the report would show the driver's log."
        )
        yield Broken(message, run[-1].end, tuple(x.start for x in run))
    elif legal and dropped(legal[-1]):
        yield Unproven(f"the connection dropped during {legal[-1]}")
    elif any(map(clear, legal)):
        yield Kept()


def _drops_in_a_row(exchanges: list[Exchange]) -> list[Exchange]:
    """One request, sent again and again, with no answer in between but that no driver is there."""
    run: list[Exchange] = []
    for x in exchanges:
        same = run and (x.call.rpc, x.call.request) == (run[-1].call.rpc, run[-1].call.request)
        if dropped(x) and same and x.start < run[-1].end:
            continue  # One crash drops every call that is open.
        if dropped(x):
            run = [*run, x] if same else [x]
        elif x.code != "UNAVAILABLE":
            run = []
        if len(run) == DROPS:
            return run
    return []
