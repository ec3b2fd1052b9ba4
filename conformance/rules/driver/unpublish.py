"""The rules about ControllerUnpublishVolume."""

from collections.abc import Iterator

from conformance.history.calls import Exchange
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, NotApplicable, Unproven, Untested
from conformance.rules.driver.answers import (
    answered,
    excuse,
    inapplicable,
    outcomes,
    set_up_doubt,
    unclear,
    unless_explained,
)
from conformance.rules.driver.calls import REGISTRY, Calls, Missing, clear
from conformance.rules.driver.evidence import Sighting, all_of, next_call, sightings, stays
from conformance.rules.safety import in_control_calls, in_plain_calls

_STUCK = (
    "The attacher retries for ever: the VolumeAttachment and its PersistentVolume cannot be "
    "deleted until someone removes their finalizers by hand."
)


@REGISTRY.rule(
    "unpublish-idempotent",
    "baseline",
    "spec",
    must="answer OK for a volume that is already unpublished, or never was published",
    harm="stuck",
    otherwise=f"A lost reply or a failed attach leads to just this call. {_STUCK}",
    fix="Treat the back end's not-attached error as success.",
    safety=in_control_calls,
)
def unpublish_idempotent(calls: Calls) -> Iterator[Finding]:
    proofs = {
        x: proof
        for x in calls.unpublishes
        if x.node
        and not calls.gone(x.volume, x.node, x.end)
        and not any(y.publishes and y.overlaps(x) for y in calls.on(x.volume, x.node))
        and (proof := calls.unpublished(x.volume, x.node, x.start)) is not None
    }
    for x in outcomes(calls, proofs):
        situation = f"an unpublish of {x.volume}, which was not published to {x.node}"
        yield answered(calls, x, "OK", situation, proofs[x])


@REGISTRY.rule(
    "unpublish-detaches",
    "baseline",
    "spec",
    must="answer OK only once the volume is really detached",
    harm="data at risk",
    otherwise="Kubernetes forgets the attachment and never retries. The next node cannot attach "
    "the volume, or both nodes write to it.",
    fix="Wait until the back end reports the detach as finished, and return every error that "
    "leaves it in doubt.",
    safety=in_plain_calls,
)
def unpublish_detaches(calls: Calls) -> Iterator[Finding]:
    detaching = [
        x for x in calls.unpublishes if x.node and calls.may_be_attached(x.volume, x.node, x.start)
    ]
    for x in outcomes(calls, detaching):
        if x.ok:
            yield _detached(calls, x, x.node)
        elif not clear(x):
            yield unclear(x)
        elif calls.gone(x.volume, x.node, x.start):
            yield NotApplicable("the driver did not answer OK, so it claimed no detach")
        else:
            yield Unproven(f"{x} failed with {x.code}")


@REGISTRY.rule(
    "unpublish-keeps-other-node",
    "baseline",
    "spec",
    must="answer OK for the wrong node, or late for an old one, and leave the other node published",
    harm="data at risk",
    otherwise="A retried detach for a pod's old node takes the disk away from its new one.",
    fix="Compare node_id with the node that holds the volume. If they differ, do nothing and "
    "answer OK.",
)
def unpublish_keeps_other_node(calls: Calls) -> Iterator[Finding]:
    held = {x: first for x in calls.unpublishes if x.node and (first := calls.holder(x))}
    for x in outcomes(calls, held):
        first = held[x]
        wrong = f"An unpublish for {x.node} detached {x.volume} from {first.node}"
        kept = stays(calls, x.volume, first.node, x.end, True, wrong, first.end, x.start)
        if x.ok or isinstance(kept, Broken):
            yield kept
        elif clear(x) and calls.missing_node(x.node, x.start):
            yield NotApplicable(
                "the answer for a missing node belongs to unpublish-missing-node-ok"
            )
        else:
            situation = f"an unpublish of {x.volume} for {x.node} while {first.node} held it"
            finding = answered(calls, x, "OK", situation, first.start, first.end)
            yield unless_explained(calls, finding, "unpublish-idempotent")
    yield from inapplicable(calls, Action.NO_MULTI_NODE)


@REGISTRY.rule(
    "unpublish-needs-volume-id",
    "baseline",
    "spec",
    must="answer an empty volume_id with INVALID_ARGUMENT",
    harm="cosmetic",
    otherwise="A caller's bug passes for a finished detach, or is retried for ever.",
    fix="Check that volume_id is set before treating an unknown volume as detached.",
)
def unpublish_needs_volume_id(calls: Calls) -> Iterator[Finding]:
    for x in outcomes(calls, (x for x in calls.unpublishes if not x.volume)):
        if not clear(x):
            yield unclear(x)
        elif x.code != "INVALID_ARGUMENT":
            message = f"The driver answered {x.code}, not INVALID_ARGUMENT, to an empty volume_id."
            yield Broken(message, x.end, (x.start,))
        elif any(y.volume and clear(y) and y.code != x.code for y in calls.unpublishes):
            yield Kept()
        else:
            yield set_up_doubt("no unpublish with a volume_id fared any better; check --secrets")


@REGISTRY.rule(
    "unpublish-missing-volume-ok",
    "proposed",
    "proposal",
    must="answer OK for a volume that never existed or was deleted, also while attached",
    harm="stuck",
    otherwise=_STUCK,
    fix="Answer OK when the back end says for certain that the volume does not exist. Keep "
    "returning an error when the look-up itself fails.",
)
def unpublish_missing_volume_ok(calls: Calls) -> Iterator[Finding]:
    missing = {
        x: fact
        for x in calls.unpublishes
        if (fact := calls.missing_volume(x.volume, x.start))
        and not calls.missing_node(x.node, x.start)
    }
    for x in outcomes(calls, missing):
        yield _missing_ok(calls, x, missing[x], f"of {x.volume}, which does not exist")


@REGISTRY.rule(
    "unpublish-missing-node-ok",
    "proposed",
    "proposal",
    must="answer OK for a node that never existed or was deleted, also when the volume is gone too",
    harm="stuck",
    otherwise=f"Every scale-down or replaced node can lead to this call. {_STUCK}",
    fix="When the node does not exist, remove any attachment that the volume still records for "
    "it, then answer OK.",
)
def unpublish_missing_node_ok(calls: Calls) -> Iterator[Finding]:
    missing = {x: fact for x in calls.unpublishes if (fact := calls.missing_node(x.node, x.start))}
    for x in outcomes(calls, missing):
        yield _missing_ok(calls, x, missing[x], f"from {x.node}, which does not exist")


@REGISTRY.rule(
    "unpublish-all-nodes",
    "strict",
    "spec",
    must="unpublish from every node when node_id is empty",
    harm="stuck",
    otherwise="Kubernetes never sends this call. Another orchestrator that does cannot free the "
    "volume.",
    fix="Take an empty node_id to mean every node that the volume is attached to.",
)
def unpublish_all_nodes(calls: Calls) -> Iterator[Finding]:
    for x in outcomes(calls, (x for x in calls.unpublishes if x.volume and not x.node)):
        nodes = [n for n in calls.nodes(x.volume) if calls.may_be_attached(x.volume, n, x.start)]
        if nodes and x.ok:
            for finding in all_of(_detached(calls, x, node) for node in nodes):
                yield unless_explained(calls, finding, "unpublish-detaches")
        elif nodes:
            yield answered(calls, x, "OK", f"an unpublish of {x.volume} with an empty node_id")
    yield from inapplicable(calls, Action.NO_MULTI_NODE)


def _detached(calls: Calls, x: Exchange, node: str) -> Finding:
    wrong = f"The driver answered OK, but {x.volume} is still attached to {node}"
    return stays(calls, x.volume, node, x.end, False, wrong, x.start)


def _missing_ok(calls: Calls, x: Exchange, missing: Missing, what: str) -> Finding:
    """OK is due only where the volume can be regarded as unpublished."""
    situation = f"an unpublish {what}"
    if x.ok or not calls.may_be_attached(x.volume, x.node, missing.at):
        return answered(calls, x, "OK", situation, missing.at)
    if (proof := calls.unpublished(x.volume, x.node, x.start)) is not None:
        return answered(calls, x, "OK", situation, missing.at, proof)
    if excused := excuse(calls, x):
        return excused
    for seen in sightings(calls, x.volume, x.node, missing.at, x.start):
        if isinstance(seen, Sighting) and seen.attached is False:
            return answered(
                calls, x, "OK", f"{situation}, although {seen.how}", missing.at, seen.at
            )
    until = next_call(calls, x.volume, x.node, x.end)
    for seen in sightings(calls, x.volume, x.node, missing.at, until):
        if isinstance(seen, Unproven):
            return seen
        if seen.attached is not False:
            return NotApplicable(
                "the volume was still attached, so the driver was right not to answer OK"
            )
    return Untested(
        f"{x.code} after a deletion while attached is wrong only if the volume is detached; "
        "give --hook is-attached=COMMAND to find out"
    )
