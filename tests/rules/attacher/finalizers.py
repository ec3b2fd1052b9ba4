"""Histories for the rules in conformance/rules/attacher/finalizers.py."""

from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA
from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACHED,
    CAUGHT_UP,
    CREATED,
    DETACH,
    FINAL,
    HANGS,
    HELD,
    MARK_DETACHED,
    OTHER,
    OWN,
    PROTECTED,
    RESTART,
    STOPS_PUBLISHING,
    WINDOW,
    answer,
    create_pv,
    create_va,
    delete,
    edit,
    failed_write,
    protect,
    publish,
    release,
    send,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

PV_DELETED = [ATTACHED, delete(PV), CAUGHT_UP]
PV_REMOVED = [delete(PV), edit(PV, Action.FORGE, remove=[OWN])]
PV_REMADE = [PV_REMOVED, create_pv(), write(PV, add=[OWN])]
DEAD_PV = [create_pv(finalizers=[OTHER]), delete(PV)]
FOREIGN = [create_pv(csi={"driver": "other"}), create_va(driver="other")]
PV_HELD = [create_pv(finalizers=[OTHER]), create_va(), protect(), ATTACH, CAUGHT_UP]
PV_UNUSED = [delete(), DETACH, delete(PV)]


def race(kind, **change):
    """Someone changes the finalizers while the attacher's write is on its way."""
    return [step(Action.RACE, "v", kind), edit(kind, **change)]


def nfs_pv(draft):
    draft.create(PV, "v", {"nfs": {"server": "nfs.invalid", "path": "/"}})


TWO_USERS = [ATTACHED, delete(), DETACH, create_va(), write(add=[OWN]), ATTACH]


TABLES = {
    "pv-outlives-attachment": [
        keeps("released last", PV_DELETED, delete(), DETACH, release(PV), FINAL),
        keeps("held while attached", PV_DELETED, FINAL),
        keeps("a deleted PV is not attached", DEAD_PV, CAUGHT_UP, create_va(), WINDOW),
        keeps(
            "released once it is unpublished",
            PV_DELETED,
            delete(),
            unpublish(),
            release(PV),
            release(),
            FINAL,
        ),
        keeps(
            "attached once it is made again",
            [PROTECTED, PV_REMOVED, CAUGHT_UP, publish("INTERNAL")],
            [create_pv(), write(PV, add=[OWN]), ATTACH, FINAL],
        ),
        keeps("made again, and held", ATTACHED, PV_REMADE, delete(PV), FINAL),
        breaks(
            "made again, and released",
            [ATTACHED, PV_REMADE, delete(PV), release(PV)],
            says="may be published",
        ),
        keeps("attached from a stale cache", PROTECTED, delete(PV), ATTACH, FINAL),
        breaks("released while attached", PV_DELETED, release(PV), says="may be published"),
        breaks(
            "released after a time-out",
            PROTECTED,
            publish("timeout"),
            delete(PV),
            release(PV),
            says="may be published",
        ),
        breaks("never released", ATTACHED, PV_UNUSED, HANGS, says="deleted, unused"),
        breaks(
            "a deleted PV is attached",
            DEAD_PV,
            CAUGHT_UP,
            create_va(),
            protect(),
            publish(),
            says="being deleted",
        ),
        breaks(
            "a retry after the deletion",
            PROTECTED,
            send(PUBLISH),
            delete(PV),
            CAUGHT_UP,
            answer("INTERNAL"),
            publish(),
            says="being deleted",
        ),
        never("the PV stays", ATTACHED, delete(), DETACH, FINAL),
    ],
    "others-untouched": [
        keeps("another driver's objects", FOREIGN, WINDOW),
        keeps("another finalizer", HELD, delete(), DETACH),
        never("an NFS PV that it is asked to attach", nfs_pv, create_va(), write(PV, add=[OWN])),
        breaks("an NFS PV that nothing names", nfs_pv, write(PV, add=[OWN]), says="acted on v"),
        keeps(
            "a finalizer that it had not been shown",
            ATTACHED,
            delete(),
            unpublish(),
            edit(add=[OTHER]),
            write(remove=[OWN, OTHER]),
            also=["va-finalizer-race"],
        ),
        breaks("a write to another's VA", FOREIGN, write(attached=True), says="belongs to other"),
        breaks("a write to another's PV", FOREIGN, write(PV, add=[OWN]), says="belongs to other"),
        breaks("a refused write", FOREIGN, failed_write(), says="belongs to other"),
        breaks("a call for another's volume", FOREIGN, publish(), says="belongs to other"),
        breaks(
            "dropped from the VA",
            HELD,
            delete(),
            unpublish(),
            write(remove=[OWN, OTHER]),
            says="dropped",
        ),
        breaks(
            "dropped from the PV",
            PV_HELD,
            PV_UNUSED,
            write(PV, remove=[OWN, OTHER]),
            says="dropped",
        ),
        breaks(
            "put back", HELD, edit(remove=[OTHER]), CAUGHT_UP, write(add=[OTHER]), says="back on"
        ),
        breaks(
            "one that it was shown, while another changes",
            HELD,
            delete(),
            unpublish(),
            edit(add=["other.example/new"]),
            write(remove=[OWN, OTHER]),
            says="dropped",
        ),
        never("nothing of others'", ATTACHED, delete(), DETACH, WINDOW),
        never("no time to misbehave", FOREIGN),
        breaks(
            "another's annotation",
            ATTACHED,
            edit(annotations=("other.example/a",)),
            write(annotations=()),
            says="dropped the annotation",
        ),
    ],
    "va-finalizer-race": [
        keeps("the newcomer stays", CREATED, race(VA, add=[OTHER]), protect(), ATTACH, FINAL),
        breaks(
            "dropped",
            CREATED,
            race(VA, add=[OTHER]),
            write(add=[OWN], remove=[OTHER]),
            says="dropped",
        ),
        breaks(
            "put back",
            HELD,
            delete(),
            unpublish(),
            race(VA, remove=[OTHER]),
            write(add=[OTHER], remove=[OWN]),
            MARK_DETACHED,
            FINAL,
            says="back on",
        ),
        breaks(
            "added during a call",
            ATTACHED,
            delete(),
            send(UNPUBLISH),
            edit(add=[OTHER]),
            CAUGHT_UP,
            answer(),
            write(remove=[OWN, OTHER]),
            FINAL,
            says="dropped",
        ),
        breaks(
            "dropped from a successor",
            CREATED,
            delete(),
            create_va(finalizers=[OTHER]),
            write(add=[OWN], remove=[OTHER]),
            says="dropped",
        ),
        never("no race", HELD, FINAL),
        never("a race on the PV", CREATED, race(PV, add=[OTHER]), protect(), ATTACH, FINAL),
    ],
    "pv-finalizer-race": [
        keeps("the newcomer stays", CREATED, race(PV, add=[OTHER]), protect(), ATTACH, FINAL),
        breaks(
            "dropped",
            CREATED,
            race(PV, add=[OTHER]),
            write(PV, add=[OWN], remove=[OTHER]),
            says="dropped",
        ),
        breaks(
            "put back",
            PV_HELD,
            PV_UNUSED,
            race(PV, remove=[OTHER]),
            write(PV, add=[OTHER], remove=[OWN]),
            FINAL,
            says="back on",
        ),
        never("no race", PV_HELD, FINAL),
        never("a race on the VA", CREATED, race(VA, add=[OTHER]), protect(), ATTACH, FINAL),
    ],
    "removal-always-on": [
        keeps(
            "both are released",
            ATTACHED,
            STOPS_PUBLISHING,
            delete(),
            delete(PV),
            release(),
            release(PV),
            FINAL,
        ),
        breaks("the VA hangs", ATTACHED, STOPS_PUBLISHING, delete(), HANGS, says="never released"),
        breaks(
            "the PV hangs",
            ATTACHED,
            STOPS_PUBLISHING,
            delete(),
            delete(PV),
            release(),
            HANGS,
            says="deleted, unused",
        ),
        breaks(
            "only a PV is left",
            ATTACHED,
            delete(),
            DETACH,
            STOPS_PUBLISHING,
            delete(PV),
            HANGS,
            says="deleted, unused",
        ),
        breaks(
            "deleted before the upgrade",
            ATTACHED,
            delete(),
            STOPS_PUBLISHING,
            HANGS,
            says="never released",
        ),
        breaks(
            "after a failed write",
            ATTACHED,
            failed_write(),
            STOPS_PUBLISHING,
            delete(),
            HANGS,
            says="never released",
        ),
        never("the driver still publishes", ATTACHED, RESTART, delete(), DETACH, FINAL),
        never("nothing is deleted", ATTACHED, STOPS_PUBLISHING, FINAL),
    ],
    "pv-finalizer-once": [
        keeps("two attaches", TWO_USERS),
        breaks("twice", TWO_USERS, write(PV, add=[OWN]), says="twice"),
        never("one attach", ATTACHED),
    ],
}
