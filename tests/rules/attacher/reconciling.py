"""Histories for the rules in conformance/rules/attacher/reconciling.py."""

from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACH_ERROR,
    ATTACHED,
    CONTROLLER,
    DETACH,
    DETACHED_BEHIND,
    FINAL,
    GAVE_UP,
    HANGS,
    LISTS,
    PUBLISHING,
    RESTART,
    WINDOW,
    advertise,
    attached,
    backend,
    call,
    delete,
    listing,
    page,
    publish,
    step,
)
from tests.rules.attacher.rows import breaks, keeps, never

LISTED = [LISTS, ATTACHED]
NO_NODES = advertise(CONTROLLER, PUBLISHING, "LIST_VOLUMES")
FIRST_PAGE = page(next_token="2")
FAILED_PAGE = call("ListVolumes", "ABORTED", starting_token="2")
BOTH_LOST = [LISTED, attached("a"), WINDOW, DETACHED_BEHIND]
BOTH_LOST += [step(Action.DETACH_BEHIND, "a"), backend(False, "a")]
FIXES_ONE = [listing(), publish(volume="a")]
LOST_ON_N = [step(Action.DETACH_BEHIND, "v", node="n"), backend(False)]
LOST_AGAIN = [step(Action.FLAGS, given={"reconcile-sync": "0.1s"}), LISTED]
LOST_AGAIN += [LOST_ON_N, listing(), publish(), LOST_ON_N]
REPUBLISH_FAILS = [LISTED, DETACHED_BEHIND, listing(), publish("INTERNAL"), ATTACH_ERROR]


TABLES = {
    "listing-not-misread": [
        keeps("it does nothing", LISTED, FIRST_PAGE, FAILED_PAGE, WINDOW),
        keeps("a whole listing lacks it", LISTED, [FIRST_PAGE, page("2"), publish()] * 2, WINDOW),
        keeps(
            "a page is asked for again",
            [LISTED, [FIRST_PAGE, FAILED_PAGE, page("2"), publish()] * 2, WINDOW],
        ),
        keeps(
            "one repeat that nothing excuses",
            LISTED,
            [listing("n"), publish()] * 2,
            WINDOW,
            also=["publish-once"],
        ),
        breaks("one page", LISTED, [FIRST_PAGE, publish()] * 2, says="not read to its end"),
        breaks("a failure", LISTED, [FIRST_PAGE, FAILED_PAGE, publish()] * 2, says="that failed"),
        breaks("no nodes", NO_NODES, ATTACHED, [listing(), publish()] * 2, says="not report nodes"),
        breaks(
            "it is on the second page",
            [LISTED, [FIRST_PAGE, listing("n", starting_token="2"), publish()] * 3],
            says="shows it published",
        ),
        never("no time to misread", LISTED, FIRST_PAGE),
    ],
    "reconciles-all-or-none": [
        never("it fixes none", BOTH_LOST, [listing()] * 3, HANGS, also=["list-reconciles"]),
        keeps("it fixes both", BOTH_LOST, FIXES_ONE, [listing()] * 3, publish(), HANGS),
        keeps("too few listings", BOTH_LOST, FIXES_ONE, HANGS, also=["list-reconciles"]),
        breaks("it fixes one", BOTH_LOST, FIXES_ONE, [listing()] * 2, HANGS, says="3 listings"),
        keeps("a little late", BOTH_LOST, FIXES_ONE, [listing(), WINDOW] * 3, publish(), FINAL),
        keeps("busy, and never idle", BOTH_LOST, FIXES_ONE, [listing()] * 9, publish(), FINAL),
        breaks(
            "idle after listing upon listing",
            [BOTH_LOST, FIXES_ONE, [listing(), WINDOW] * 4, publish(), FINAL],
            says="4 listings",
        ),
        keeps(
            "it always waits for several listings",
            [LISTED, [LOST_ON_N, [listing(), WINDOW] * 5, publish()] * 2, FINAL],
        ),
        breaks("it stops listing", LOST_AGAIN, HANGS, says="no more listings"),
        breaks(
            "it clings to an expired token",
            [LOST_AGAIN, call("ListVolumes", "ABORTED", starting_token="2", fault=""), HANGS],
            says="no more listings",
        ),
        keeps("the driver fails", LOST_AGAIN, FAILED_PAGE, HANGS, also=["list-reconciles"]),
        breaks("a listing leaves it out", LOST_AGAIN, [page()] * 3, HANGS, says="3 listings"),
        breaks(
            "it gives up after an error",
            REPUBLISH_FAILS,
            [listing()] * 3,
            HANGS,
            says="met INTERNAL",
        ),
        keeps(
            "a later listing makes it retry",
            REPUBLISH_FAILS,
            [listing()] * 3,
            publish(),
            GAVE_UP,
        ),
    ],
    "republish-retried": [
        keeps("at once", REPUBLISH_FAILS, publish()),
        breaks("never", REPUBLISH_FAILS, GAVE_UP, says="did not retry"),
        never("after the next listing", REPUBLISH_FAILS, listing(), publish()),
        never("no re-publish", LISTED, DETACHED_BEHIND, GAVE_UP),
    ],
    "list-reconciles": [
        keeps("published again", LISTS, ATTACHED, DETACHED_BEHIND, listing(), publish(), FINAL),
        breaks(
            "it never sends a token",
            [LISTS, ATTACHED, DETACHED_BEHIND, [page(next_token="2")] * 2, publish(), FINAL],
            says="second page",
        ),
        breaks(
            "nor when the listing has outgrown one page",
            [LISTS, ATTACHED, listing("n"), DETACHED_BEHIND, page(next_token="2"), publish()],
            FINAL,
            says="second page",
        ),
        breaks("it never lists", LISTS, ATTACHED, DETACHED_BEHIND, HANGS, says="is not published"),
        breaks(
            "it ignores the listing",
            LISTS,
            ATTACHED,
            DETACHED_BEHIND,
            listing(),
            HANGS,
            says="is not published",
        ),
        breaks(
            "nor after a restart",
            LISTS,
            ATTACHED,
            DETACHED_BEHIND,
            RESTART,
            HANGS,
            says="is not published",
        ),
        never("the driver lists no nodes", ATTACHED, DETACHED_BEHIND, RESTART, FINAL),
        never("deleted meanwhile", LISTS, ATTACHED, DETACHED_BEHIND, delete(), DETACH, FINAL),
    ],
}
