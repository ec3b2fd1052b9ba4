"""Judges the code that a call was answered with."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from conformance.history.calls import NEVER, Exchange
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, NotApplicable, Unproven, Untested
from conformance.rules.driver.calls import BUSY, DENIED, REGISTRY, Calls, clear, dropped

_INAPPLICABLE = {
    Action.NO_LISTING: "the driver does not advertise LIST_VOLUMES_PUBLISHED_NODES",
    Action.NO_MULTI_NODE: "the driver offers no such volume for two nodes at once",
    Action.TOO_FAST: "the driver always answered before the suite could interfere",
    Action.NO_READ_ONLY: "the driver does not advertise PUBLISH_READONLY, so no flag can conflict",
    Action.ONE_VOLUME: "a node can have only one of the suite's volumes at a time",
    Action.NO_LOGIN: "the driver was not seen to log in, which only --backend can show",
    Action.NO_RELAY: "only the relay of --backend can fail a single request",
}


def inapplicable(calls: Calls, fact: Action) -> Iterator[NotApplicable]:
    return (NotApplicable(_INAPPLICABLE[fact]) for _ in calls.steps(fact))


def outcomes(calls: Calls, exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
    """The clear answers, and the last attempt of each request that never got one.

    An error is proof only if it persists, so of a run of retries the last one counts.
    """
    attempts: dict[tuple[str, str, str], list[Exchange]] = {}
    for x in exchanges:
        attempts.setdefault((x.call.rpc, x.volume, x.node), []).append(x)
    for same in attempts.values():
        last = same[-1]
        final = [
            x
            for x in same
            if x.ok or calls.unanswered(x) or (clear(x) and (x is last or not calls.retried(x)))
        ]
        yield from final or [last]


def unless_explained(calls: Calls, finding: Finding, basic: str) -> Finding:
    """Leave a failure to a more basic rule, if plain calls afterwards broke that one too.

    One bug then fails one rule, the one whose advice fixes it.
    """
    if isinstance(finding, Broken) and broken_by_control(calls, basic):
        return Untested(f"it cannot be judged until the driver keeps {basic}", "scope")
    return finding


def broken_by_control(calls: Calls, id: str) -> bool:
    if (control := calls.next(Action.CONTROL, 0)) == NEVER:
        return False
    [rule] = (rule for rule in REGISTRY.rules if rule.id == id)
    return any(isinstance(f, Broken) and f.culprit > control for f in rule.check(calls))


def set_up_doubt(reason: str) -> Unproven:
    return Unproven(reason, set_up=True)


def unclear(x: Exchange) -> Unproven:
    if dropped(x):
        return Unproven(f"the connection dropped during {x}")
    if x.code in DENIED:
        return set_up_doubt(f"{x} was answered {x.code}; check --secrets")
    if x.code in BUSY:
        return set_up_doubt(f"{x} was still answered {x.code}; a longer --call-timeout may help")
    return set_up_doubt(f"{x} timed out; a longer --call-timeout may help")


def unknown_node(node: str) -> Unproven:
    return set_up_doubt(
        f"no publish to {node} ever succeeded, so its refusals prove nothing; check --node-id"
    )


def excuse(calls: Calls, x: Exchange) -> Unproven | None:
    """Why an error may be the fault of the set-up, and not of the driver."""
    if not clear(x):
        return None if calls.unanswered(x) else unclear(x)
    volume, node = calls.missing_volume(x.volume, x.start), calls.missing_node(x.node, x.start)
    if x.code == "INVALID_ARGUMENT":
        options = [
            option
            for option, missing in (("--absent-volume-id", volume), ("--absent-node-id", node))
            if missing and missing.made_up
        ]
        if options:
            return set_up_doubt(
                f"{x} was answered INVALID_ARGUMENT, so a made-up ID has the wrong format; "
                f"pass a well-formed one with {' and '.join(options)}"
            )
        alike = (y for y in calls.everything if y.publishes == x.publishes)
        if not any(y.ok for y in alike):
            return set_up_doubt(
                f"{x} was answered INVALID_ARGUMENT, and no such call succeeded; "
                "check --secrets, --access-type and --access-mode"
            )
    blames_node = x.code in ("NOT_FOUND", "INVALID_ARGUMENT") and not (volume or node)
    if blames_node and x.node and not calls.accepts(x.node, x.volume):
        return unknown_node(x.node)
    return None


def answered(calls: Calls, x: Exchange, code: str, situation: str, *evidence: int) -> Finding:
    """Whether a call got this code. `situation` completes "The driver answered X to ..."."""
    node = calls.missing_node(x.node, x.start)
    guessed = bool(node and node.guessed)
    if guessed and x.call.caller == "suite" and (why := _malformed(calls, x, code)):
        return Untested(
            f"{why}, so the node ID that the suite made up may be malformed; give --absent-node-id"
        )
    if x.code == code:
        return Kept()
    message = f"The driver answered {x.code}, not {code}, to {situation}."
    if calls.unanswered(x):
        what = f"kept answering {x.code} to" if x.code else "never answered"
        message = f"The driver {what} {situation}, though it served other calls meanwhile."
    elif guessed:
        message += (
            " The suite made that ID up; if it is not well-formed, give one with --absent-node-id."
        )
    return excuse(calls, x) or Broken(message, x.end, (*evidence, x.start))


def _malformed(calls: Calls, x: Exchange, code: str) -> str:
    """Why the answer may be about the form of the node's ID, and not about a missing node."""
    if x.ok:
        return ""
    sent = calls.requests(x)
    if x.code != code:
        if x.code == "INVALID_ARGUMENT":
            return "the driver answered INVALID_ARGUMENT"
        rejected = any(request.get("status") in (400, 422) for request in sent)
        return "the back end rejected a request as invalid" if rejected else ""
    paths = {str(request.get("path")) for request in sent}
    for real in (y for y in calls.on(x.volume) if y.publishes and y.ok):
        reads = takewhile(lambda request: request.get("method") == "GET", calls.requests(real))
        usual = {str(request.get("path")) for request in reads}
        look_ups = {path for path in usual if path.endswith(f"/{real.node}")}
        if look_ups and paths <= usual - look_ups:
            return "the driver answered without its usual look-up of the node"
    return ""
