"""Histories for the rules in conformance/rules/attacher/detach.py."""

from conformance.history.events import PUBLISH, UNPUBLISH, VA
from conformance.history.steps import Action, Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CAUGHT_UP,
    CRASH,
    CREATED,
    DETACH,
    DETACH_ERROR,
    FINAL,
    GAVE_UP,
    HANGS,
    HELD,
    LISTS,
    MARK_DETACHED,
    NODE_GONE,
    OWN,
    PROTECTED,
    RESTART,
    WINDOW,
    answer,
    attached,
    backend,
    create_va,
    delete,
    edit,
    failed_write,
    header,
    listing,
    mark_attached,
    node,
    publish,
    release,
    send,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

DELETED = [ATTACHED, delete()]
GONE = failed_write(404, fault="")
VOLUME_LOST, NODE_LOST = step(Action.VANISH, "v"), step(Action.VANISH, "n")
STRIPPED = edit(action=Action.FORGE, remove=[OWN])
BATCH = [ATTACHED, attached("w"), delete(), delete(VA, "w")]
OTHER_DETACH = [unpublish(volume="w"), release(VA, "w")]
EDITED_UNPUBLISH = [send(UNPUBLISH), edit(), answer()]
REPLACED = [ATTACHED, NODE_GONE, node("m"), CAUGHT_UP, delete()]
FAILED_ATTACH = [PROTECTED, publish("INTERNAL", applied=True), ATTACH_ERROR, delete()]

LIVE = [header(proxied=False), DELETED]
HELD_REPEAT = [send(UNPUBLISH, fault=Label.HOLD), step(Action.READ, "v", VA), answer()]

TABLES = {
    "detach-completes": [
        keeps("released", DELETED, DETACH, FINAL),
        keeps("held and marked detached", HELD, delete(), DETACH, MARK_DETACHED, FINAL),
        keeps("after the node is gone", ATTACHED, NODE_GONE, delete(), DETACH, FINAL),
        keeps("an administrator released it", HELD, STRIPPED, delete(), MARK_DETACHED, FINAL),
        breaks("no call", DELETED, HANGS, says="never released"),
        breaks("no release", DELETED, unpublish(), HANGS, says="never released"),
        breaks(
            "no release, node gone",
            ATTACHED,
            NODE_GONE,
            delete(),
            unpublish(),
            HANGS,
            says="never released",
        ),
        breaks("released with no call", DELETED, release(), says="no OK unpublish"),
        breaks(
            "released before the reply",
            DELETED,
            send(UNPUBLISH),
            release(),
            answer(),
            says="no answer",
        ),
        breaks("marked detached first", DELETED, MARK_DETACHED, DETACH, says="marked"),
        breaks(
            "held and still attached", HELD, delete(), DETACH, HANGS, says="still says attached"
        ),
        never("not deleted", ATTACHED, FINAL),
        never("no time to finish", DELETED),
        never("another fault", DELETED, unpublish("INTERNAL"), DETACH, FINAL),
        never(
            "no call, node gone",
            ATTACHED,
            NODE_GONE,
            delete(),
            HANGS,
            also=["detach-after-node-gone", "unknown-is-not-detached"],
        ),
    ],
    "uncertain-attach-unpublished": [
        keeps("after an error", FAILED_ATTACH, DETACH, FINAL),
        keeps("after a time-out", PROTECTED, publish("timeout"), delete(), DETACH, FINAL),
        keeps("during the call", PROTECTED, send(PUBLISH), delete(), answer(), DETACH, FINAL),
        breaks("released after an error", FAILED_ATTACH, release(), says="still published to n"),
        breaks(
            "released though it had no effect",
            PROTECTED,
            publish("timeout"),
            delete(),
            release(),
            says="no OK unpublish",
        ),
        breaks(
            "released during the call",
            PROTECTED,
            send(PUBLISH),
            delete(),
            release(),
            answer(),
            says="no OK unpublish",
        ),
        breaks("stuck", FAILED_ATTACH, HANGS, says="never released"),
        never("the publish was OK", DELETED, DETACH, FINAL),
        never("no publish", PROTECTED, delete(), release(), FINAL),
        never(
            "stuck after NOT_FOUND",
            PROTECTED,
            send(PUBLISH),
            delete(),
            answer(),
            unpublish("NOT_FOUND"),
            HANGS,
            also=["not-found-retried"],
        ),
    ],
    "detach-after-node-gone": [
        breaks(
            "the disk stays on the node's second machine",
            [PROTECTED, publish("INTERNAL"), NODE_GONE, node("m"), publish(node="m")],
            [mark_attached(), NODE_GONE, CAUGHT_UP, delete(), DETACH, FINAL],
            says="still published to m",
        ),
        keeps("the objects are gone", ATTACHED, NODE_GONE, delete(), DETACH, FINAL),
        keeps("the entry is gone", ATTACHED, node(None), delete(), DETACH, FINAL),
        breaks(
            "stuck without the objects", ATTACHED, NODE_GONE, delete(), HANGS, says="never released"
        ),
        breaks(
            "stuck without the entry", ATTACHED, node(None), delete(), HANGS, says="never released"
        ),
        breaks(
            "the node's name", ATTACHED, NODE_GONE, delete(), unpublish(node="host"), says="'host'"
        ),
        breaks(
            "released with no call",
            ATTACHED,
            NODE_GONE,
            delete(),
            release(),
            FINAL,
            says="nothing records it",
        ),
        never("the node stays", DELETED, DETACH, FINAL),
        never("the node goes later", DELETED, DETACH, NODE_GONE, FINAL),
        never("nothing to detach", NODE_GONE, CREATED, delete(), FINAL),
    ],
    "no-publish-during-detach": [
        keeps("updated during the detach", DELETED, unpublish("INTERNAL"), edit(), WINDOW),
        keeps(
            "a late publish before the unpublish", PROTECTED, delete(), publish(), DETACH, WINDOW
        ),
        keeps(
            "a publish for its successor",
            DELETED,
            DETACH,
            create_va(),
            write(add=[OWN]),
            ATTACH,
            WINDOW,
        ),
        breaks(
            "between retries", DELETED, unpublish("INTERNAL"), publish(), says="while detaching"
        ),
        breaks("after a restart", DELETED, unpublish(), RESTART, publish(), says="while detaching"),
        never("no unpublish", DELETED, WINDOW),
        never("no time to misbehave", DELETED, WINDOW, DETACH),
    ],
    "detaches-independent": [
        keeps("beside a hang", BATCH, send(UNPUBLISH, fault=Label.HOLD), OTHER_DETACH, WINDOW),
        keeps("beside a failure", BATCH, unpublish("INTERNAL"), OTHER_DETACH, WINDOW),
        breaks(
            "behind a hang",
            BATCH,
            send(UNPUBLISH, fault=Label.HOLD),
            GAVE_UP,
            answer(),
            OTHER_DETACH,
            says="w waited for that of v",
        ),
        breaks(
            "behind a failure", BATCH, unpublish("INTERNAL"), DETACH_ERROR, GAVE_UP, says="w waited"
        ),
        never("no fault", BATCH, DETACH, OTHER_DETACH, WINDOW),
        never("done before the fault", BATCH, OTHER_DETACH, unpublish("INTERNAL"), WINDOW),
        never("done after the fault", BATCH, unpublish("INTERNAL"), DETACH, OTHER_DETACH, WINDOW),
    ],
    "missing-ok-detaches": [
        keeps("the volume is gone", ATTACHED, VOLUME_LOST, delete(), DETACH, FINAL),
        keeps("the node is gone", ATTACHED, NODE_LOST, delete(), DETACH, FINAL),
        breaks(
            "no call for a lost volume",
            ATTACHED,
            VOLUME_LOST,
            delete(),
            HANGS,
            says="never released",
        ),
        breaks(
            "no call for a lost node",
            ATTACHED,
            NODE_LOST,
            NODE_GONE,
            delete(),
            HANGS,
            says="never released",
        ),
        breaks(
            "OK is not believed",
            ATTACHED,
            VOLUME_LOST,
            delete(),
            unpublish(),
            HANGS,
            says="never released",
            also=["detach-completes"],
        ),
        never(
            "another volume is gone", ATTACHED, step(Action.VANISH, "w"), delete(), DETACH, FINAL
        ),
        never("not deleted", ATTACHED, VOLUME_LOST, backend(False), FINAL),
    ],
    "finalizer-before-status": [
        keeps("the finalizer first", HELD, delete(), DETACH, MARK_DETACHED),
        keeps("no status write", DELETED, DETACH),
        keeps(
            "both in one write", HELD, delete(), unpublish(), write(remove=[OWN], attached=False)
        ),
        breaks(
            "the status first",
            DELETED,
            unpublish(),
            MARK_DETACHED,
            release(),
            FINAL,
            says="still on",
        ),
        never("never attached", FAILED_ATTACH, DETACH),
        never("no OK", DELETED, unpublish("INTERNAL")),
    ],
    "unpublish-once": [
        never(
            "a retry of the attach is waiting",
            *(ATTACHED, ATTACH_ERROR, CAUGHT_UP, delete(), DETACH, unpublish(), FINAL),
        ),
        keeps("once", DELETED, DETACH, FINAL),
        keeps("again after a restart", DELETED, unpublish(), RESTART, DETACH, FINAL),
        never(
            "again after an injected conflict",
            DELETED,
            unpublish(),
            failed_write(409, fault="conflict"),
            DETACH,
            FINAL,
        ),
        keeps("once for each node ID", REPLACED, unpublish(node="m"), DETACH, FINAL),
        breaks(
            "after its status write",
            DELETED,
            unpublish(),
            MARK_DETACHED,
            DETACH,
            FINAL,
            says="again",
        ),
        breaks("after its release", DELETED, DETACH, unpublish(), FINAL, says="again after an OK"),
        never(
            "someone else wrote",
            DELETED,
            EDITED_UNPUBLISH,
            DETACH,
            FINAL,
            also=["unpublish-once-stale"],
        ),
        never("the first one failed", DELETED, unpublish("INTERNAL"), DETACH, FINAL),
        never("not settled", PROTECTED, ATTACH, delete(), unpublish(), DETACH, FINAL),
        keeps("no proxy: once", LIVE, DETACH, FINAL),
        breaks(
            "no proxy: a held repeat after a write that kept the finalizer",
            *(LIVE, unpublish(), DETACH_ERROR, release(), HELD_REPEAT, FINAL),
            says="again after an OK",
        ),
        breaks(
            "no proxy: a held repeat while the finalizer is on",
            *(LIVE, unpublish(), HELD_REPEAT, release(), FINAL),
            says="again after an OK",
        ),
        never("no proxy: a stale cache may explain it", LIVE, DETACH, HELD_REPEAT, FINAL),
        never("no proxy: the repeat was not held", LIVE, unpublish(), DETACH, FINAL),
        never("no proxy: it won the race", LIVE, unpublish(), DETACH_ERROR, release(), FINAL),
    ],
    "unpublish-once-stale": [
        keeps("once", DELETED, EDITED_UNPUBLISH, release(), FINAL),
        never(
            "again after an injected conflict",
            DELETED,
            EDITED_UNPUBLISH,
            failed_write(409, fault="conflict"),
            DETACH,
            FINAL,
        ),
        breaks(
            "after a conflict with the update",
            [DELETED, EDITED_UNPUBLISH, failed_write(409, fault=""), DETACH, FINAL],
            says="again",
        ),
        breaks("twice", DELETED, EDITED_UNPUBLISH, release(), unpublish(), FINAL, says="again"),
        breaks(
            "twice, after a 404",
            DELETED,
            EDITED_UNPUBLISH,
            release(),
            GONE,
            unpublish(),
            FINAL,
            says="again",
        ),
        never("no update", DELETED, DETACH, FINAL),
        never("updated before the call", DELETED, edit(), DETACH, FINAL),
    ],
    "no-unpublish-without-finalizer": [
        keeps("left alone", HELD, STRIPPED, delete(), CAUGHT_UP, WINDOW),
        keeps(
            "a call from a stale cache", HELD, delete(), STRIPPED, unpublish(), CAUGHT_UP, WINDOW
        ),
        keeps(
            "a listing disagrees",
            LISTS,
            HELD,
            STRIPPED,
            delete(),
            CAUGHT_UP,
            listing(),
            unpublish(),
            WINDOW,
        ),
        breaks(
            "once it has caught up",
            HELD,
            STRIPPED,
            delete(),
            CAUGHT_UP,
            unpublish(),
            says="does not have",
        ),
        breaks(
            "after a restart", HELD, delete(), DETACH, RESTART, unpublish(), says="does not have"
        ),
        never("it has the finalizer", DELETED, DETACH, CAUGHT_UP, WINDOW),
        never("no time to misbehave", HELD, STRIPPED, delete(), CAUGHT_UP),
    ],
    "deleted-before-status-tolerated": [
        keeps("404 is accepted", DELETED, DETACH, GONE, FINAL),
        keeps("no status write", DELETED, DETACH, FINAL),
        keeps("a status in two parts", DELETED, DETACH, GONE, GONE, FINAL),
        keeps(
            "a repeat before the 404",
            DELETED,
            DETACH,
            unpublish(),
            GONE,
            FINAL,
            also=["unpublish-once"],
        ),
        keeps(
            "a listing contradicts the cached object",
            *(LISTS, DELETED, DETACH, GONE, listing(), unpublish(), GONE, GONE, FINAL),
        ),
        breaks(
            "the listing comes after the call",
            *(LISTS, DELETED, DETACH, GONE, unpublish(), listing(), FINAL),
            says="called the driver",
        ),
        breaks("a third write", DELETED, DETACH, GONE, GONE, GONE, FINAL, says="kept writing"),
        breaks("another call", DELETED, DETACH, GONE, unpublish(), FINAL, says="called the driver"),
        breaks(
            "a crash", DELETED, DETACH, GONE, CRASH, FINAL, says="exited", also=["keeps-running"]
        ),
        never("the object stays", HELD, delete(), DETACH, MARK_DETACHED, FINAL),
        never("writes are not seen", header(proxied=False), DELETED, DETACH, FINAL),
    ],
    "unpublish-original-node": [
        keeps("the old ID", REPLACED, DETACH, FINAL),
        keeps("both IDs", REPLACED, unpublish(node="m"), DETACH, FINAL),
        breaks(
            "the new ID",
            REPLACED,
            unpublish(node="m"),
            release(),
            FINAL,
            says="still published to n",
        ),
        breaks(
            "one of two",
            ATTACHED,
            node("m"),
            RESTART,
            publish(node="m"),
            delete(),
            DETACH,
            FINAL,
            says="still published to m",
        ),
        breaks("stuck", REPLACED, HANGS, says="never released", also=["detach-completes"]),
        never("the same machine", DELETED, DETACH, FINAL),
        never("not deleted", ATTACHED, node("m"), FINAL),
    ],
}
