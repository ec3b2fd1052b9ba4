"""Histories for the rules in conformance/rules/attacher/recovery.py."""

from conformance.history.events import PV
from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACHED,
    CRASH,
    CREATED,
    DETACH,
    DETACH_ERROR,
    FINAL,
    HANGS,
    HELD,
    MARK_DETACHED,
    NODE_GONE,
    OWN,
    PROTECTED,
    RESTART,
    WATCH_LOST,
    create_va,
    delete,
    failed_write,
    process,
    protect,
    publish,
    release,
    start,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

DELETED = [ATTACHED, delete()]
RECREATED = [DELETED, DETACH, create_va()]
HALF_DETACHED = [HELD, delete(), DETACH]


TABLES = {
    "recreated-attaches": [
        keeps("attached again", RECREATED, write(add=[OWN]), ATTACH, FINAL),
        breaks("ignored", RECREATED, HANGS, says="never marked attached"),
        breaks(
            "a late unpublish",
            RECREATED,
            write(add=[OWN]),
            ATTACH,
            unpublish(),
            HANGS,
            says="is not published",
        ),
        never("the first of its name", ATTACHED, FINAL),
        never("deleted again", RECREATED, delete(), FINAL),
        never("no time to finish", RECREATED),
    ],
    "api-error-converges": [
        keeps("a retried attach", CREATED, failed_write(), protect(), ATTACH, FINAL),
        keeps("a retried release", DELETED, unpublish(), failed_write(409), release(), FINAL),
        keeps(
            "only the status is stale",
            HALF_DETACHED,
            failed_write(),
            HANGS,
            also=["status-settles"],
        ),
        breaks("no attach", CREATED, failed_write(), HANGS, says="never marked attached"),
        breaks("no release", DELETED, unpublish(), failed_write(), HANGS, says="never released"),
        breaks(
            "the PV hangs",
            DELETED,
            DETACH,
            delete(PV),
            failed_write(kind=PV),
            HANGS,
            says="deleted, unused",
        ),
        never("every write succeeds", DELETED, DETACH, FINAL),
        never("a 404 that was not planned", DELETED, DETACH, failed_write(404, fault=""), FINAL),
    ],
    "restart-converges": [
        keeps("killed during an attach", PROTECTED, publish(), RESTART, ATTACH, FINAL),
        keeps(
            "deleted while it is down", ATTACHED, process("kill"), delete(), start(), DETACH, FINAL
        ),
        keeps("only the status is stale", HALF_DETACHED, RESTART, HANGS, also=["status-settles"]),
        breaks(
            "the attach is forgotten", PROTECTED, publish(), RESTART, HANGS, says="never marked"
        ),
        breaks("the detach is forgotten", DELETED, RESTART, HANGS, says="never released"),
        breaks(
            "the node ID is forgotten",
            ATTACHED,
            NODE_GONE,
            delete(),
            RESTART,
            HANGS,
            says="never released",
        ),
        breaks(
            "the publish is forgotten",
            PROTECTED,
            publish(),
            RESTART,
            delete(),
            release(),
            FINAL,
            says="nothing records it",
        ),
        breaks(
            "the PV is forgotten",
            DELETED,
            DETACH,
            delete(PV),
            RESTART,
            HANGS,
            says="deleted, unused",
        ),
        breaks(
            "a pair's attacher is to blame",
            DELETED,
            RESTART,
            HANGS,
            step(Action.STUCK, fault="attacher"),
            says="never released",
        ),
        never("no restart", DELETED, DETACH, FINAL),
        never(
            "a pair's driver is to blame",
            DELETED,
            RESTART,
            unpublish("INTERNAL", fault=""),
            DETACH_ERROR,
            HANGS,
            step(Action.STUCK, fault="driver"),
        ),
    ],
    "watch-loss-converges": [
        keeps("it catches up", ATTACHED, WATCH_LOST, delete(), DETACH, FINAL),
        keeps("an earlier exit", CRASH, ATTACHED, WATCH_LOST, FINAL, also=["keeps-running"]),
        breaks("it exits", ATTACHED, WATCH_LOST, CRASH, FINAL, says="exited"),
        breaks(
            "it misses a deletion", ATTACHED, WATCH_LOST, delete(), HANGS, says="never released"
        ),
        breaks("it misses a creation", WATCH_LOST, CREATED, HANGS, says="never marked attached"),
        never("the watch lasts", ATTACHED, FINAL),
        never("it keeps no watch", ATTACHED, step(Action.WATCH_EXPIRED, watches=0), FINAL),
    ],
    "status-settles": [
        keeps("after a failed write", HALF_DETACHED, failed_write(), MARK_DETACHED, FINAL),
        keeps("after a restart", HALF_DETACHED, RESTART, MARK_DETACHED, FINAL),
        breaks("after a failed write", HALF_DETACHED, failed_write(), HANGS, says="still says"),
        breaks("after a restart", HALF_DETACHED, RESTART, HANGS, says="still says"),
        never("no fault", HALF_DETACHED, MARK_DETACHED, FINAL),
        never(
            "a restart before the deletion", HELD, RESTART, delete(), DETACH, MARK_DETACHED, FINAL
        ),
        never("the object is gone", DELETED, DETACH, RESTART, FINAL),
    ],
}
