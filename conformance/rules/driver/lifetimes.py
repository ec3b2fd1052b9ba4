"""The rules about what a long run brings: a machine is switched off, and a session expires."""

from collections.abc import Iterator

from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, NotApplicable
from conformance.rules.driver.answers import inapplicable, outcomes, unclear, unless_explained
from conformance.rules.driver.calls import REGISTRY, Calls, dropped
from conformance.rules.driver.evidence import Sighting, sightings, stays


@REGISTRY.rule(
    "unpublish-stopped-node",
    "proposed",
    "proposal",
    must="detach from a node that is switched off, or answer an error",
    harm="data at risk",
    otherwise="A stopped machine keeps its disks. Kubernetes forgets the attachment, and the "
    "machine may start again and write to a volume that has moved on.",
    fix="Only a node that does not exist is gone. Detach from a stopped one as from any other.",
    extended=True,
)
def unpublish_stopped_node(calls: Calls) -> Iterator[Finding]:
    for stopped, step in calls.steps(Action.NODE_STOPPED):
        detaching = [
            x
            for x in calls.unpublishes
            if x.start > stopped
            and x.node == step.data.get("node")
            and calls.may_be_attached(x.volume, x.node, x.start)
        ]
        for x in outcomes(calls, detaching):
            before = sightings(calls, x.volume, x.node, stopped, detaching[0].start)
            if any(isinstance(seen, Sighting) and seen.attached is False for seen in before):
                yield NotApplicable("the back end detaches the volumes of a node that stops")
            elif x.ok:
                wrong = (
                    f"The driver answered OK, but the stopped node {x.node} still has {x.volume}"
                )
                finding = stays(calls, x.volume, x.node, x.end, False, wrong, stopped, x.start)
                yield unless_explained(calls, finding, "unpublish-detaches")
            else:
                yield unclear(x) if dropped(x) else Kept()


@REGISTRY.rule(
    "session-renewed",
    "strict",
    "practice",
    must="log in again once its session is refused, if it logs in at all",
    harm="stuck",
    otherwise="A session expires or is revoked, and no volume moves until someone restarts the "
    "controller.",
    fix="When the back end answers 401, drop the session, log in, and send the request again.",
)
def session_renewed(calls: Calls) -> Iterator[Finding]:
    for expired in calls.marked(Action.SESSIONS_EXPIRED):
        if not (since := [x for x in calls.exchanges if x.start > expired]):
            continue
        last = since[-1]
        requests = [(at, s.data) for at, s in calls.steps(Action.BACKEND_REQUEST) if at > expired]
        refusals = [at for at, request in requests if request.get("fault") == "expired"]
        if last.ok and requests and requests[-1][0] not in refusals:
            yield Kept()
        elif refusals and refusals[-1] > last.start:
            answer = last.code or "nothing"
            message = f"The driver kept using a session that was refused, and answered {answer}."
            yield Broken(message, last.end, (expired, last.start, refusals[-1]))
        elif refusals and last.failed:
            message = f"After its session was refused, {last} kept failing with {last.code}."
            yield Broken(message, last.end, (expired, refusals[0], last.start))
    yield from inapplicable(calls, Action.NO_LOGIN)
