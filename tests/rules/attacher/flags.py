"""Histories for the rules in conformance/rules/attacher/flags.py."""

from conformance.history.events import PUBLISH, UNPUBLISH, VA
from conformance.history.steps import Action, Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CAUGHT_UP,
    CREATED,
    DETACH,
    GAVE_UP,
    LISTS,
    MOUNT,
    PROTECTED,
    WINDOW,
    attached,
    create_pv,
    create_va,
    delete,
    edit,
    listing,
    page,
    protect,
    publish,
    retries,
    send,
    step,
    unpublish,
    wait,
)
from tests.rules.attacher.rows import breaks, keeps, never


def flags(lacking=(), **given):
    given = {name.replace("_", "-"): str(value) for name, value in given.items()}
    return step(Action.FLAGS, given=given, lacking=list(lacking))


def held(rpc, *volumes):
    return [send(rpc, volume, fault=Label.HOLD) for volume in volumes]


DELETED = [ATTACHED, delete()]

LISTED = [LISTS, ATTACHED]
FIRST_PAGE = page(next_token="2")

ERROR = unpublish("INTERNAL")
FAILED = [PROTECTED, publish("INTERNAL"), ATTACH_ERROR]
BACKING_OFF = [flags(resync="1s", retry_interval_start="120s"), FAILED, CAUGHT_UP]
BTRFS = MOUNT | {"mount": {"fs_type": "btrfs"}}
THROTTLED = [flags(kube_api_qps=1, kube_api_burst=2), CREATED, create_pv("a"), create_va("a")]
THREE = [[create_pv(v), create_va(v), protect(v)] for v in "abc"]
HANGING = [attached("a"), attached("b"), delete(VA, "a"), delete(VA, "b"), held(UNPUBLISH, *"ab")]


TABLES = {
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
        keeps("a listing's own deadline", flags(timeout="60s"), LISTS, listing(timeout=10.0)),
        breaks(
            "a short deadline for listings",
            flags(timeout="60s"),
            listing(timeout=1.0),
            says="ListVolumes was given 1 s",
        ),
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
}
