"""Histories for the rules about exits, look-ups, listings, flags and stale errors."""

from conformance.history.events import PUBLISH, PV, SECRET, UNPUBLISH, VA, Process
from conformance.history.steps import Action, Label
from tests.attacher_rules.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CAUGHT_UP,
    CONTEXT,
    CONTROLLER,
    CRASH,
    CREATED,
    DETACH,
    DETACH_ERROR,
    DETACHED_BEHIND,
    FINAL,
    GAVE_UP,
    HANGS,
    HELD,
    LISTS,
    MARK_DETACHED,
    MOUNT,
    NODE_GONE,
    OWN,
    PROTECTED,
    PUBLISHING,
    RESTART,
    WINDOW,
    advertise,
    answer,
    attached,
    backend,
    call,
    create_pv,
    create_va,
    delete,
    edit,
    from_scratch,
    listing,
    node,
    page,
    process,
    protect,
    publish,
    release,
    retries,
    send,
    start,
    step,
    unpublish,
    wait,
    write,
)
from tests.attacher_rules.rows import breaks, keeps, never


def flags(lacking=(), **given):
    given = {name.replace("_", "-"): str(value) for name, value in given.items()}
    return step(Action.FLAGS, given=given, lacking=list(lacking))


def panic(draft):
    draft.events.append(Process(draft.now, "exit", 2, message="panic: nil pointer"))


def failed_start(rpc, fault=""):
    return [process("start"), call(rpc, "timeout", fault=fault), process("exit")]


def slow_start(deadline, exit_after):
    slow = send("GetPluginInfo", fault=Label.SLOW_IDENTITY, timeout=deadline)
    ended = answer("DEADLINE_EXCEEDED", ending="abandoned")
    return [process("start"), slow, wait(exit_after), ended, process("exit")]


def held(rpc, *volumes):
    return [send(rpc, volume, fault=Label.HOLD) for volume in volumes]


def forged_error(code):
    """What the API server kept of the error that the suite wrote."""

    def forge(draft):
        draft.add([create_va("other", driver="other.example"), step(Action.FORGE, "other", VA)])
        draft.change(VA, "other", "suite", attach_error="set", attach_error_code=code)

    return forge


DELETED = [ATTACHED, delete()]
SLOPPY = [LISTS, call("ListVolumes", fault=Label.SLOPPY)]
SLOW = "ControllerGetCapabilities", Label.SLOW_CAPABILITIES
PV_GONE = [ATTACHED, delete(PV), edit(PV, Action.FORGE, remove=[OWN]), delete()]

KEY = {"secrets": {"key": "<redacted>"}}
NEW_KEY = KEY | {"fault": Label.RIGHT_SECRET}
WITH_SECRET = [
    step(Action.SECRET, "s", SECRET, keys=["key"]),
    create_pv(csi={"controllerPublishSecretRef": {"name": "s"}}),
]
SECRET_USED = [WITH_SECRET, create_va(), protect(), publish(**KEY)]
SECRET_USED += [write(attached=True, metadata=CONTEXT)]
ROTATED = step(Action.SECRET, "s", SECRET, keys=["key"], rotated=True)
SECRET_GONE = step(Action.DELETE, "s", SECRET)

LISTED = [LISTS, ATTACHED]
NO_NODES = advertise(CONTROLLER, PUBLISHING, "LIST_VOLUMES")
FIRST_PAGE = page(next_token="2")
FAILED_PAGE = call("ListVolumes", "ABORTED", starting_token="2")
BOTH_LOST = [LISTED, attached("a"), WINDOW, DETACHED_BEHIND]
BOTH_LOST += [step(Action.DETACH_BEHIND, "a"), backend(False, "a")]
MENDS_ONE = [listing(), publish(volume="a")]
REPUBLISH_FAILS = [LISTED, DETACHED_BEHIND, listing(), publish("INTERNAL"), ATTACH_ERROR]

ERROR = unpublish("INTERNAL")
FAILED = [PROTECTED, publish("INTERNAL"), ATTACH_ERROR]
FULL = [PROTECTED, publish("RESOURCE_EXHAUSTED")]
BACKING_OFF = [flags(resync="1s", retry_interval_start="120s"), FAILED, CAUGHT_UP]
BTRFS = MOUNT | {"mount": {"fs_type": "btrfs"}}
THROTTLED = [flags(kube_api_qps=1, kube_api_burst=2), CREATED, create_pv("a"), create_va("a")]
THREE = [[create_pv(v), create_va(v), protect(v)] for v in "abc"]
HANGING = [attached("a"), attached("b"), delete(VA, "a"), delete(VA, "b"), held(UNPUBLISH, *"ab")]
TWO_USERS = [ATTACHED, delete(), DETACH, create_va(), write(add=[OWN]), ATTACH]

TABLES = {
    "keeps-running": [
        keeps("to the end", ATTACHED, FINAL),
        keeps("killed by the suite", ATTACHED, RESTART, FINAL),
        keeps("the driver hangs up", PROTECTED, publish("disconnect"), CRASH, ATTACH, FINAL),
        keeps("two failed starts", from_scratch(), [failed_start("Probe")] * 2, start(), FINAL),
        keeps("load uses up a deadline", from_scratch(), [slow_start(1, 1.1)] * 3, start(), FINAL),
        breaks("a short deadline", from_scratch(), [slow_start(0.4, 0.5)] * 3, says="exited"),
        breaks("an exit with time left", from_scratch(), [slow_start(1, 0.7)] * 3, says="exited"),
        breaks("a panic", DELETED, panic, says="It said: panic: nil pointer"),
        breaks("an exit at rest", CRASH, FINAL, says="exited by itself"),
        breaks("three failed starts", from_scratch(), [failed_start("Probe")] * 3, says="exited"),
        breaks("in the life after a sloppy reply", SLOPPY, RESTART, CRASH, says="exited"),
        never("no end state", ATTACHED),
    ],
    "sloppy-replies-survived": [
        keeps("it goes on", SLOPPY, ATTACHED, FINAL),
        breaks("a listing", SLOPPY, CRASH, says="sloppy reply to ListVolumes"),
        breaks("an error", PROTECTED, publish("UNKNOWN", fault=Label.SLOPPY), CRASH, says="exited"),
        never("only legal replies", ATTACHED, FINAL),
    ],
    "slow-start-survived": [
        keeps("it starts", call(SLOW[0], fault=SLOW[1]), ATTACHED, FINAL),
        keeps("at the second try", from_scratch(), failed_start(*SLOW), start(), FINAL),
        breaks("it does not", from_scratch(), [failed_start(*SLOW)] * 3, says="a slow Controller"),
        never("a prompt driver", ATTACHED, FINAL),
    ],
    "unknown-is-not-detached": [
        keeps("until the PV is back", PV_GONE, DETACH_ERROR, create_pv(), DETACH, FINAL),
        keeps("it needs no PV", PV_GONE, DETACH, FINAL),
        keeps("a late PV", create_va(), ATTACH_ERROR, create_pv(), protect(), ATTACH, FINAL),
        breaks("released with no PV", PV_GONE, release(), says="With the PV gone"),
        breaks("with no Secret", SECRET_USED, SECRET_GONE, delete(), release(), says="the Secret"),
        breaks("with no node", ATTACHED, NODE_GONE, delete(), release(), says="the node's ID"),
        breaks("a silent detach", PV_GONE, GAVE_UP, says="never reported that the PV"),
        breaks("a silent attach", NODE_GONE, CREATED, GAVE_UP, says="never reported"),
        breaks("it gives up", PV_GONE, DETACH_ERROR, create_pv(), HANGS, says="never released"),
        never("nothing is missing", DELETED, DETACH, FINAL),
        never("it is still missing", NODE_GONE, CREATED, ATTACH_ERROR, HANGS),
    ],
    "secrets-current": [
        keeps("the new value", SECRET_USED, ROTATED, WINDOW, delete(), unpublish(**NEW_KEY)),
        breaks("the old", SECRET_USED, ROTATED, WINDOW, delete(), unpublish(**KEY), says="new val"),
        breaks("none", WITH_SECRET, create_va(), protect(), publish(), says="without its Secret"),
        breaks(
            "a deleted one",
            [WITH_SECRET, SECRET_GONE, WINDOW, create_va(), protect(), publish(**KEY)],
            says="was deleted",
        ),
        breaks(
            "the old, refused",
            [SECRET_USED, ROTATED, WINDOW, delete()],
            unpublish("INTERNAL", fault=Label.OLD_SECRET, **KEY),
            says="new value",
        ),
        never(
            "another fault hides the value",
            [SECRET_USED, ROTATED, WINDOW, delete(), unpublish("INTERNAL", **KEY)],
        ),
        never("it had no time", SECRET_USED, ROTATED, delete(), WINDOW, unpublish(**KEY)),
        never("no change", SECRET_USED, WINDOW, delete(), unpublish(**KEY)),
    ],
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
        keeps("it mends none", BOTH_LOST, [listing()] * 3, HANGS, also=["list-reconciles"]),
        keeps("it mends both", BOTH_LOST, MENDS_ONE, [listing()] * 3, publish(), HANGS),
        keeps("too few listings", BOTH_LOST, MENDS_ONE, HANGS, also=["list-reconciles"]),
        breaks("it mends one", BOTH_LOST, MENDS_ONE, [listing()] * 2, HANGS, says="did nothing"),
        never("no time to misread", LISTED, FIRST_PAGE),
    ],
    "republish-retried": [
        keeps("at once", REPUBLISH_FAILS, publish()),
        breaks("never", REPUBLISH_FAILS, GAVE_UP, says="did not retry"),
        never("after the next listing", REPUBLISH_FAILS, listing(), publish()),
        never("no re-publish", LISTED, DETACHED_BEHIND, GAVE_UP),
    ],
    "flags-honoured": [
        keeps("the time-out", flags(timeout="60s"), ATTACHED),
        keeps(
            "a time-out that load has used up", flags(timeout="1s"), PROTECTED, publish(timeout=0.1)
        ),
        keeps(
            "the type", flags(default_fstype="btrfs"), PROTECTED, publish(volume_capability=BTRFS)
        ),
        keeps(
            "the pause", flags(retry_interval_start="0.6s"), DELETED, retries(ERROR, 0, 0.6), DETACH
        ),
        keeps(
            "a first pause that load has stretched",
            [flags(retry_interval_start="0.05s"), DELETED, ERROR, wait(3)],
            [unpublish("INTERNAL", rested=0.04), DETACH],
        ),
        keeps(
            "pauses under the user's own cap",
            flags(["retry-interval-max"], retry_interval_start="0.6s"),
            [DELETED, retries(ERROR, 0.1, 0.1), DETACH],
        ),
        keeps("the workers", flags(worker_threads=2), THREE, held(PUBLISH, *"ab"), WINDOW),
        keeps("the page size", flags(max_entries=2), LISTS, listing(max_entries=2)),
        keeps("the API rate", THROTTLED, [wait(1), ATTACH_ERROR] * 9, WINDOW),
        keeps("the burst of two clients", THROTTLED, [ATTACH_ERROR] * 4, WINDOW),
        breaks("a longer burst", THROTTLED, [ATTACH_ERROR] * 5, says="5 writes came"),
        breaks("a higher rate", THROTTLED, [wait(0.2), ATTACH_ERROR] * 9, says="within 1.4 s"),
        breaks("a capped time-out", flags(timeout="900s"), ATTACHED, says="was given 60 s"),
        breaks("a longer time-out", flags(timeout="8s"), ATTACHED, says="With --timeout=8s"),
        breaks("no type", flags(default_fstype="btrfs"), ATTACHED, says="published as ''"),
        breaks(
            "a late retry",
            [flags(retry_interval_start="0.05s"), DELETED, retries(ERROR, 1, 2), DETACH],
            says="came after 1.00 s",
        ),
        breaks(
            "early retries",
            [flags(retry_interval_start="0.6s"), DELETED, retries(ERROR, 0.05, 0.1), DETACH],
            says="within 0.10 s",
        ),
        breaks("more workers", flags(worker_threads=2), THREE, held(PUBLISH, *"abc"), says="3 pub"),
        breaks("no page size", flags(max_entries=2), LISTS, listing(), says="all entries"),
        breaks("endless listings", flags(reconcile_sync="0.2s"), LISTS, [FIRST_PAGE] * 6, says="6"),
        breaks(
            "one listing", flags(reconcile_sync="0.2s"), LISTED, listing("n"), GAVE_UP, says="not"
        ),
        never("no flags", flags(lacking=["timeout"]), ATTACHED),
    ],
    "resync-keeps-back-off": [
        keeps("it waits", BACKING_OFF, wait(1.5), WINDOW),
        keeps("a late first retry", BACKING_OFF, wait(0.3), publish("INTERNAL"), wait(2), WINDOW),
        breaks("it does not", BACKING_OFF, [wait(1), publish("INTERNAL")] * 2, says="after 1.00 s"),
        never("no resync since the retry", BACKING_OFF, wait(1), publish("INTERNAL"), WINDOW),
        never("an update woke it", BACKING_OFF, edit(), publish("INTERNAL"), wait(2), WINDOW),
        never(
            "the user's own cap",
            [flags(["retry-interval-max"]), BACKING_OFF, [wait(1), publish("INTERNAL")] * 2],
        ),
        never("no resync passed", BACKING_OFF, wait(0.5), WINDOW),
        never("no such flag", flags(lacking=["resync"]), FAILED, CAUGHT_UP, wait(2), WINDOW),
    ],
    "attach-not-starved": [
        keeps("attached", flags(worker_threads=2), HANGING, PROTECTED, ATTACH),
        breaks("starved", flags(worker_threads=2), HANGING, CREATED, GAVE_UP, says="2 detaches"),
        never("workers to spare", HANGING, PROTECTED, ATTACH),
    ],
    "no-stale-error": [
        keeps(
            "cleared",
            [FAILED, publish(), write(attached=True, metadata=CONTEXT, attach_error=None)],
            [CAUGHT_UP, FINAL],
        ),
        keeps("a quiet start", CREATED, RESTART, protect(), ATTACH),
        breaks("an attach", FAILED, ATTACH, CAUGHT_UP, FINAL, says="still shows attachError"),
        breaks(
            "a detach",
            [HELD, delete(), ERROR, DETACH_ERROR, DETACH, MARK_DETACHED, CAUGHT_UP, FINAL],
            says="still shows detachError",
        ),
        breaks("a cold cache", CREATED, RESTART, ATTACH_ERROR, protect(), ATTACH, says="its start"),
        never(
            "the node came late",
            NODE_GONE,
            CREATED,
            RESTART,
            ATTACH_ERROR,
            node("n"),
            protect(),
            ATTACH,
        ),
        never("no error", ATTACHED, FINAL),
    ],
    "error-code-reported": [
        keeps("set", forged_error(2), FULL, write(attach_error="full", attach_error_code=8)),
        breaks("not set", forged_error(2), FULL, ATTACH_ERROR, WINDOW, says="is not set"),
        never("the API lacks it", forged_error(None), FULL, ATTACH_ERROR, WINDOW),
        never("nobody asked the API", FULL, ATTACH_ERROR, WINDOW),
    ],
    "pv-finalizer-once": [
        keeps("two attaches", TWO_USERS),
        breaks("twice", TWO_USERS, write(PV, add=[OWN]), says="twice"),
        never("one attach", ATTACHED),
    ],
}
