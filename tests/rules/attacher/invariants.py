"""Histories for the rules in conformance/rules/attacher/invariants.py."""

from conformance.history.events import PUBLISH, PV, SECRET
from conformance.history.steps import Action, Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACHED,
    CAUGHT_UP,
    CREATED,
    DETACH,
    DETACHED_BEHIND,
    FINAL,
    GAVE_UP,
    HANGS,
    LISTS,
    NODE_GONE,
    OWN,
    PROTECTED,
    RESTART,
    WINDOW,
    answer,
    create_pv,
    create_va,
    delete,
    edit,
    failed_write,
    header,
    listing,
    node,
    protect,
    publish,
    send,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

REMADE = [ATTACHED, delete(), DETACH, create_va()]
REATTACH = [write(add=[OWN]), ATTACH]
NEW_MACHINE = [NODE_GONE, node("m"), CAUGHT_UP]
TOUCHED = [edit(), publish(), CAUGHT_UP]
REPUBLISHED = [LISTS, ATTACHED, DETACHED_BEHIND, listing(), publish()]
OTHER_VOLUME = [create_pv("a"), create_va("a"), protect("a"), send(PUBLISH, "a", fault=Label.HOLD)]
HANGING = [LISTS, node("m", "far"), create_pv("a"), create_va("a", host="far"), protect("a")]
HANGING += [send(PUBLISH, "a", "m", fault=Label.HOLD)]
SLOW_LISTING = send("ListVolumes", fault=Label.HOLD)
IN_USE = "nobody has deleted"


def with_modes(*modes):
    return [create_pv(accessModes=list(modes)), create_va()]


TABLES = {
    "unpublish-needs-deletion": [
        keeps("an ordinary detach", ATTACHED, delete(), DETACH, FINAL),
        breaks("at a start", ATTACHED, RESTART, unpublish(), publish(), FINAL, says=IN_USE),
        breaks("a fault absorbs it", ATTACHED, unpublish("INTERNAL"), FINAL, says=IN_USE),
        breaks("to undo a publish", PROTECTED, publish(), failed_write(), unpublish(), says=IN_USE),
        breaks("the node's objects are gone", ATTACHED, NODE_GONE, unpublish(), says=IN_USE),
        breaks("from every node", ATTACHED, unpublish(node=""), says="from every node"),
        breaks("it deletes the VA", ATTACHED, write(deleting=True), DETACH, says="itself deleted"),
        breaks("it deletes the PV", ATTACHED, write(PV, deleting=True), says="itself deleted"),
        keeps("from the old machine", ATTACHED, NEW_MACHINE, unpublish(), WINDOW),
        keeps(
            "a stale detach of a name that was made again",
            [REMADE, unpublish(), REATTACH, FINAL],
            also=["unpublish-once"],
        ),
        breaks("it has caught up since", REMADE, REATTACH, CAUGHT_UP, unpublish(), says=IN_USE),
        breaks("it has restarted since", REMADE, REATTACH, RESTART, unpublish(), says=IN_USE),
        never("nothing is attached", CREATED, WINDOW),
    ],
    "attach-completes": [
        keeps("attached", ATTACHED, FINAL),
        keeps("attached and detached", ATTACHED, delete(), DETACH),
        breaks("dropped", CREATED, HANGS, says="never marked attached"),
        breaks("several modes", with_modes("ReadWriteOnce", "ReadWriteMany"), HANGS, says="never"),
        breaks(
            "it sends the narrowest mode, so the driver refuses a second node",
            with_modes("ReadWriteOnce", "ReadWriteMany"),
            [protect(), publish("FAILED_PRECONDITION", fault=""), write(attach_error="no"), HANGS],
            says="never marked attached",
        ),
        never("CSI has no such mode", with_modes("ReadOnlyMany", "ReadWriteOnce"), FINAL),
        never("it has no PV", create_va(), FINAL),
        never(
            "its Secret is gone",
            step(Action.DELETE, "s", SECRET),
            create_pv(csi={"controllerPublishSecretRef": {"name": "s"}}),
            create_va(),
            FINAL,
        ),
        never("it has no node", NODE_GONE, CREATED, FINAL),
        never("the case ends too soon", CREATED),
    ],
    "calls-independent": [
        keeps("an attach during a publish", HANGING, PROTECTED, ATTACH),
        keeps("a detach during a listing", LISTS, ATTACHED, SLOW_LISTING, delete(), DETACH),
        breaks("an attach waits", HANGING, PROTECTED, GAVE_UP, answer(), ATTACH, says="only after"),
        breaks(
            "a detach waits for a listing",
            [LISTS, ATTACHED, SLOW_LISTING, delete(), GAVE_UP, answer(), DETACH],
            says="only after its ListVolumes",
        ),
        never("two calls hang", HANGING, SLOW_LISTING, PROTECTED, GAVE_UP, answer(), ATTACH),
        never(
            "it lacked the node",
            [HANGING, NODE_GONE, PROTECTED, write(attach_error="no node")],
            [GAVE_UP, answer(), node("n"), ATTACH],
        ),
        never("on the same node", LISTS, OTHER_VOLUME, PROTECTED, GAVE_UP, answer(), ATTACH),
        never("nothing hangs", PROTECTED, GAVE_UP, ATTACH),
    ],
    "settled-stays-quiet": [
        keeps("an update changes nothing", ATTACHED, edit(), CAUGHT_UP),
        keeps("one repeat", ATTACHED, TOUCHED, also=["publish-once"]),
        breaks("a publish for each update", ATTACHED, TOUCHED * 2, says="for no reason"),
        breaks("one repeat, long after", ATTACHED, WINDOW, publish(), says="for no reason"),
        breaks("after a forced publish", REPUBLISHED, CAUGHT_UP, TOUCHED * 2, says="for no reason"),
        keeps("one listing causes two", REPUBLISHED, TOUCHED * 2, also=["publish-once"]),
        keeps(
            "it is still going through a listing",
            [REPUBLISHED, WINDOW, publish(), CAUGHT_UP],
            also=["publish-once"],
        ),
        breaks(
            "a storm that only windows divide",
            REPUBLISHED,
            [WINDOW, publish()] * 3,
            says="for no reason",
        ),
        keeps("once at each start", ATTACHED, [WINDOW, RESTART, publish()] * 2),
        keeps(
            "a new leader",
            [ATTACHED, WINDOW, step(Action.LEASE, holder=2), publish()],
            also=["publish-once"],
        ),
        breaks(
            "an unpublish long after the detach",
            [ATTACHED, delete(), DETACH, CAUGHT_UP, WINDOW, unpublish()],
            says="long after its detach",
        ),
        breaks(
            "such an unpublish, and later the name is made again",
            [ATTACHED, delete(), DETACH, CAUGHT_UP, WINDOW, unpublish(), create_va(), REATTACH],
            says="long after its detach",
        ),
        never("no proxy", header(proxied=False), ATTACHED, TOUCHED * 2, also=["publish-once"]),
        never("no time to repeat", ATTACHED),
    ],
}
