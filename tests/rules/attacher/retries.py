"""Histories for the rules in conformance/rules/attacher/retries.py."""

from conformance.history.events import PUBLISH, VA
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
    PROTECTED,
    RESTART,
    WINDOW,
    answer,
    call,
    delete,
    edit,
    failed_write,
    header,
    listing,
    publish,
    release,
    retries,
    send,
    step,
    unpublish,
    wait,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

DELETED = [ATTACHED, delete()]
ERROR, NOT_FOUND = unpublish("INTERNAL"), unpublish("NOT_FOUND")
UNIMPLEMENTED = [unpublish("UNIMPLEMENTED"), DETACH_ERROR]
DOUBLING = (0.05, 0.1, 0.2, 0.4, 0.8)
HELD_CALL = send(PUBLISH, fault=Label.HOLD)
LONG = unpublish("INTERNAL", message="x" * 1025)
REFUSED = failed_write(422, fault="")


def under_load(rests, delays):
    """Failing unpublishes, each after a rest that was seen and a delay that was not its own."""
    waits = zip(rests, delays, strict=True)
    calls = [[wait(rest + delay), unpublish("INTERNAL", rested=rest)] for rest, delay in waits]
    return [header(retry_cap=1.6), DELETED, ERROR, calls]


def refusal(message):
    return unpublish("INTERNAL", message=message)


SAYS_A, SAYS_B = [refusal("a"), write(detach_error="a")], [refusal("b")] * 2
SEEN_FAILING = [HELD, delete(), ERROR, DETACH_ERROR, CAUGHT_UP, ERROR, DETACH]
FULL = [PROTECTED, publish("RESOURCE_EXHAUSTED"), ATTACH_ERROR]
FIXED = step(Action.CAUSE_FIXED, "v", VA)
USUAL_CAP = step(Action.FLAGS, given={"retry-interval-start": "0.2s", "retry-interval-max": "0.8s"})

SLOW_LISTINGS = [LISTS, USUAL_CAP, step(Action.FLAGS, given={"reconcile-sync": "1s"})]
FAILED_LISTING = call("ListVolumes", "ABORTED")

TABLES = {
    "error-keeps-finalizer": [
        keeps("kept and reported", DELETED, ERROR, DETACH_ERROR, GAVE_UP),
        keeps("a retry succeeds before any report", DELETED, ERROR, DETACH, GAVE_UP),
        keeps("the report met a fault", DELETED, ERROR, failed_write(), GAVE_UP),
        breaks(
            "released",
            DELETED,
            ERROR,
            release(),
            says="released the VolumeAttachment after INTERNAL",
        ),
        breaks(
            "released after a final code",
            DELETED,
            unpublish("INVALID_ARGUMENT"),
            release(),
            says="after INVALID_ARGUMENT",
        ),
        breaks(
            "released though the detach happened",
            DELETED,
            unpublish("INTERNAL", applied=True),
            release(),
            says="after INTERNAL",
        ),
        breaks("marked detached", DELETED, ERROR, MARK_DETACHED, says="marked"),
        breaks("not reported", DELETED, ERROR, GAVE_UP, says="never set detachError"),
        breaks(
            "the longest message that fits",
            DELETED,
            unpublish("INTERNAL", message="x" * 1024),
            GAVE_UP,
            says="never set",
        ),
        never("no error", DELETED, DETACH),
        never("NOT_FOUND", DELETED, NOT_FOUND, GAVE_UP),
        keeps("the latest error", DELETED, SAYS_A, SAYS_B, write(detach_error="b"), GAVE_UP),
        keeps("its own words", DELETED, refusal("busy"), DETACH_ERROR, SAYS_B, GAVE_UP),
        keeps("no time to report the latest", DELETED, SAYS_A, refusal("b"), GAVE_UP),
        breaks(
            "an earlier error", DELETED, SAYS_A, SAYS_B, GAVE_UP, says="not the driver's latest"
        ),
        keeps("cleared", SEEN_FAILING, write(attached=False, detach_error=None), CAUGHT_UP, FINAL),
        breaks("not cleared", SEEN_FAILING, MARK_DETACHED, CAUGHT_UP, FINAL, says="still shows"),
    ],
    "error-retried": [
        keeps("an unpublish", DELETED, ERROR, ERROR, DETACH, FINAL),
        keeps("a publish", PROTECTED, publish("UNAVAILABLE"), ATTACH, FINAL),
        keeps(
            "until a final code",
            DELETED,
            ERROR,
            unpublish("PERMISSION_DENIED"),
            DETACH_ERROR,
            HANGS,
        ),
        breaks("an unpublish", DELETED, ERROR, DETACH_ERROR, HANGS, says="never released"),
        breaks(
            "a publish", PROTECTED, publish("UNAVAILABLE"), ATTACH_ERROR, HANGS, says="never marked"
        ),
        breaks(
            "a code that is final only for a publish",
            DELETED,
            unpublish("FAILED_PRECONDITION"),
            DETACH_ERROR,
            HANGS,
            says="never released",
        ),
        never(
            "it stops at a later NOT_FOUND",
            [DELETED, ERROR, NOT_FOUND, DETACH_ERROR, HANGS],
            also=["not-found-retried"],
        ),
        never("a final code", PROTECTED, publish("NOT_FOUND"), ATTACH_ERROR, HANGS),
        never("no error", DELETED, DETACH, FINAL),
        never("no time to retry", DELETED, ERROR),
        keeps("the node has room again", FULL, FIXED, ATTACH, FINAL),
        breaks("the node has room again", FULL, FIXED, HANGS, says="never marked"),
        breaks(
            "the Secret is fixed",
            [DELETED, unpublish("UNAUTHENTICATED"), DETACH_ERROR, FIXED, HANGS],
            says="never released",
        ),
    ],
    "timeout-retried": [
        keeps("reported", DELETED, unpublish("timeout"), DETACH_ERROR, GAVE_UP, DETACH, FINAL),
        breaks(
            "not reported", DELETED, unpublish("timeout"), GAVE_UP, DETACH, FINAL, says="never set"
        ),
        keeps("an unpublish", DELETED, unpublish("timeout"), DETACH, FINAL),
        keeps("a publish", PROTECTED, publish("timeout", applied=True), ATTACH, FINAL),
        keeps(
            "an exit when the driver hangs up",
            DELETED,
            unpublish("disconnect"),
            CRASH,
            DETACH,
            FINAL,
        ),
        breaks("no deadline", PROTECTED, publish(timeout=None), says="no deadline"),
        breaks("no deadline on a listing", LISTS, listing(timeout=None), says="no deadline"),
        breaks(
            "released after a time-out", DELETED, unpublish("timeout"), release(), says="no answer"
        ),
        breaks(
            "released though the detach happened",
            DELETED,
            unpublish("disconnect", applied=True),
            release(),
            FINAL,
            says="no answer",
        ),
        breaks("no retry", DELETED, unpublish("timeout"), HANGS, says="never released"),
        never("every call is answered", DELETED, DETACH, FINAL),
        never("a probe with no deadline", call("Probe", timeout=None)),
        never(
            "perhaps another client's listing", header(proxied=False), LISTS, listing(timeout=None)
        ),
    ],
    "retry-backs-off": [
        keeps("doubling", DELETED, retries(ERROR, *DOUBLING), DETACH),
        keeps("a publish", PROTECTED, retries(publish("INTERNAL"), *DOUBLING), ATTACH),
        keeps("time-outs", DELETED, retries(unpublish("timeout"), *DOUBLING), DETACH),
        keeps(
            "up to the cap",
            header(retry_cap=1),
            DELETED,
            retries(ERROR, *DOUBLING, 1, 1, 3.4),
            DETACH,
        ),
        keeps(
            "a cap too low to see growth",
            header(retry_cap=0.4),
            DELETED,
            retries(ERROR, *[0.4] * 10),
            DETACH,
        ),
        never(
            "a fixed pause, after reports that wait longer and longer for the API rate limit",
            header(proxied=False),
            DELETED,
            [[ERROR, wait(seconds), DETACH_ERROR, wait(1)] for seconds in (0, 0, 0, 2, 4)],
            DETACH,
        ),
        breaks("a hot loop", DELETED, retries(ERROR, *[0] * 10), DETACH, says="did not grow"),
        breaks("a fixed pause", DELETED, retries(ERROR, *[1] * 10), DETACH, says="did not grow"),
        breaks(
            "a hot loop with one stall",
            DELETED,
            retries(ERROR, *[0] * 9, 5),
            DETACH,
            says="did not grow",
        ),
        breaks(
            "a publish's NOT_FOUND",
            PROTECTED,
            retries(publish("NOT_FOUND"), *[0] * 10),
            ATTACH,
            says="did not grow",
        ),
        breaks(
            "past the cap",
            header(retry_cap=1),
            DELETED,
            retries(ERROR, *DOUBLING, 3.6),
            DETACH,
            says="past the cap",
        ),
        keeps("on a busy machine", under_load([*DOUBLING, *[1.6] * 5], [0.4] * 10)),
        keeps("one stall is not past the cap", under_load([*DOUBLING, 1.6], [0] * 5 + [9])),
        breaks("a hot loop, slowed", under_load([0] * 10, [0] * 3 + [0.6] * 7), says="not grow"),
        breaks("a fixed pause, slowed", under_load([0.2] * 10, [0] * 3 + [0.5] * 7), says="not"),
        never("two stalls in a short hot loop", under_load([0] * 5, [0, 0, 0, 0.5, 0.9])),
        never("a slow API server at first", under_load([*DOUBLING, *[1.6] * 5], [2] * 3 + [0] * 7)),
        never("too busy to see any rest", under_load([0] * 10, [*DOUBLING, *[1.6] * 5])),
        never("a fixed pause, at first unseen", under_load([0] * 3 + [1] * 7, [1] * 3 + [0] * 7)),
        never("too few pauses to pass", DELETED, retries(ERROR, *DOUBLING[:4]), DETACH),
        never("too few pauses to fail", DELETED, retries(ERROR, *[0] * 9), DETACH),
        never(
            "each retry follows a restart", DELETED, retries([ERROR, RESTART], *[0] * 10), DETACH
        ),
        keeps(
            "ten quick writes an attempt, and halved pauses",
            USUAL_CAP,
            CREATED,
            retries([failed_write()] * 10, 0.1, 0.2, *[0.4] * 10),
            WINDOW,
        ),
        breaks(
            "failed writes with no pause",
            USUAL_CAP,
            CREATED,
            [failed_write(), wait(0.01)] * 61,
            says="60 times",
        ),
        breaks(
            "look-ups with no pause",
            USUAL_CAP,
            CREATED,
            [ATTACH_ERROR, wait(0.01)] * 61,
            says="60 times",
        ),
        keeps(
            "each listing is tried thrice",
            SLOW_LISTINGS,
            retries([FAILED_LISTING] * 3, *[1] * 30),
            WINDOW,
        ),
        breaks(
            "listings with no pause",
            SLOW_LISTINGS,
            [FAILED_LISTING, wait(0.01)] * 61,
            says="a listing",
        ),
        never("many writes, and no known cap", CREATED, [failed_write()] * 61, WINDOW),
    ],
    "one-call-at-a-time": [
        keeps("it waits", PROTECTED, HELD_CALL, delete(), WINDOW, answer(), DETACH),
        keeps("it was killed meanwhile", PROTECTED, HELD_CALL, delete(), WINDOW, RESTART, DETACH),
        keeps(
            "the deadline has passed", PROTECTED, HELD_CALL, delete(), WINDOW, wait(59.8), DETACH
        ),
        keeps(
            "it has just given up",
            PROTECTED,
            HELD_CALL,
            delete(),
            WINDOW,
            DETACH,
            wait(0.2),
            answer("CANCELLED", ending="abandoned"),
        ),
        breaks("an unpublish", PROTECTED, HELD_CALL, delete(), unpublish(), says="still awaited"),
        breaks(
            "a second publish",
            PROTECTED,
            HELD_CALL,
            edit(),
            publish(),
            answer(),
            says="still awaited",
        ),
        breaks(
            "before the deadline", PROTECTED, HELD_CALL, wait(59.7), publish(), says="still awaited"
        ),
        breaks(
            "it gives up too late",
            PROTECTED,
            HELD_CALL,
            publish(),
            wait(0.3),
            answer("CANCELLED", ending="abandoned"),
            says="still awaited",
        ),
        never("no call is held", DELETED, DETACH, WINDOW),
        never("nothing provokes it", PROTECTED, HELD_CALL, WINDOW, answer()),
    ],
    "not-found-keeps-finalizer": [
        keeps("until OK", DELETED, NOT_FOUND, DETACH, FINAL),
        keeps("for ever", DELETED, NOT_FOUND, HANGS, also=["not-found-retried"]),
        breaks(
            "released",
            DELETED,
            NOT_FOUND,
            release(),
            FINAL,
            says="after NOT_FOUND. v is still published",
        ),
        breaks("marked detached", DELETED, NOT_FOUND, MARK_DETACHED, says="marked"),
        breaks(
            "after another error",
            DELETED,
            ERROR,
            NOT_FOUND,
            release(),
            FINAL,
            says="after NOT_FOUND",
        ),
        breaks(
            "after a restart, with the node gone",
            ATTACHED,
            NODE_GONE,
            delete(),
            RESTART,
            NOT_FOUND,
            release(),
            FINAL,
            says="after NOT_FOUND",
        ),
        never("another error", DELETED, ERROR, DETACH),
        never("a publish's NOT_FOUND", PROTECTED, publish("NOT_FOUND")),
    ],
    "not-found-retried": [
        keeps("once", DELETED, NOT_FOUND, DETACH, FINAL),
        never(
            "a stale repeat after the release",
            DELETED,
            DETACH,
            NOT_FOUND,
            FINAL,
            also=["unpublish-once"],
        ),
        keeps("with back-off", DELETED, retries(NOT_FOUND, *DOUBLING, *[1] * 15), DETACH, FINAL),
        breaks("released", DELETED, NOT_FOUND, release(), FINAL, says="did not try v again"),
        breaks("it gives up", DELETED, NOT_FOUND, HANGS, says="never released"),
        breaks(
            "it gives up after a restart, with the node gone",
            ATTACHED,
            NODE_GONE,
            delete(),
            RESTART,
            NOT_FOUND,
            HANGS,
            says="never released",
        ),
        breaks(
            "a hot loop", DELETED, retries(NOT_FOUND, *[0] * 10), DETACH, FINAL, says="did not grow"
        ),
        never("another error", DELETED, ERROR, DETACH, FINAL),
        never("no time to retry", DELETED, NOT_FOUND),
    ],
    "unimplemented-not-retried": [
        keeps("it stops", DELETED, UNIMPLEMENTED, WINDOW, FINAL),
        keeps("until it restarts", DELETED, UNIMPLEMENTED, RESTART, UNIMPLEMENTED, WINDOW),
        breaks("an unpublish", DELETED, UNIMPLEMENTED, UNIMPLEMENTED, FINAL, says="again"),
        breaks("a publish", PROTECTED, [publish("UNIMPLEMENTED")] * 2, FINAL, says="again"),
        breaks(
            "released",
            DELETED,
            UNIMPLEMENTED,
            release(),
            WINDOW,
            says="released",
            also=["error-keeps-finalizer"],
        ),
        never("another error", DELETED, ERROR, ERROR, WINDOW),
        never("no time to retry", DELETED, UNIMPLEMENTED),
    ],
    "long-error-reported": [
        keeps("reported", DELETED, LONG, DETACH_ERROR),
        breaks("refused", DELETED, LONG, REFUSED, GAVE_UP, says="never set detachError"),
        breaks(
            "long in bytes only",
            DELETED,
            unpublish("INTERNAL", message="é" * 513),
            REFUSED,
            GAVE_UP,
            says="never set",
        ),
        never("it fits", DELETED, unpublish("INTERNAL", message="x" * 1024), DETACH_ERROR),
        never("nobody waited for the report", DELETED, LONG, REFUSED),
    ],
}
