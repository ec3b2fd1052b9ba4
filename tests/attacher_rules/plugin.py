"""Histories for the rules in conformance/rules/attacher/plugin.py."""

from conformance.history.steps import Action, Label
from tests.attacher_rules.builder import (
    ATTACH,
    ATTACHED,
    CONTROLLER,
    CRASH,
    CREATED,
    FINAL,
    HANGS,
    LISTS,
    PROTECTED,
    RESTART,
    WATCH_LOST,
    advertise,
    call,
    create_pv,
    create_va,
    delete,
    from_scratch,
    listing,
    node,
    process,
    protect,
    publish,
    start,
    step,
    write,
)
from tests.attacher_rules.rows import breaks, keeps, never

ODD_LISTING = [LISTS, call("ListVolumes", fault=Label.UNUSUAL)]
ODD_START = [process("start"), call("Probe", fault=Label.UNUSUAL), process("exit")]
BEGUN = [from_scratch(), process("start"), node("n")]
NOT_READY = call("Probe", response={"ready": False})
NO_ATTACH = advertise(CONTROLLER)
SEARCHED = step(Action.SEARCHED)
SECRET_SENT = [
    step(Action.SECRET, "s", keys=["key"]),
    create_pv(csi={"controllerPublishSecretRef": {"name": "s"}}),
    create_va(),
    protect(),
    publish(secrets={"key": "<redacted>"}),
]

TABLES = {
    "legal-replies-survived": [
        keeps("an unusual reply", ODD_LISTING, ATTACHED, FINAL),
        keeps("an error", PROTECTED, publish("INTERNAL"), ATTACH),
        keeps("killed by the suite", ODD_LISTING, RESTART),
        keeps("two failed starts", from_scratch(), ODD_START, ODD_START, start()),
        keeps(
            "an exit when the driver hangs up",
            PROTECTED,
            publish("INTERNAL"),
            publish("disconnect"),
            CRASH,
        ),
        keeps(
            "an exit when its watch ends",
            ODD_LISTING,
            WATCH_LOST,
            CRASH,
            also=["watch-loss-converges", "keeps-running"],
        ),
        breaks("an exit after an unusual reply", ODD_LISTING, CRASH, says="reply to ListVolumes"),
        breaks("an exit after an error", PROTECTED, publish("INTERNAL"), CRASH, says="exited"),
        breaks("an exit long after a lost watch", WATCH_LOST, ODD_LISTING, CRASH, says="exited"),
        breaks("three failed starts", from_scratch(), [ODD_START] * 3, says="reply to Probe"),
        breaks("it stops working", ODD_LISTING, CREATED, HANGS, says="never marked attached"),
        never("only plain replies", ATTACHED, FINAL),
    ],
    "capabilities-respected": [
        keeps(
            "it waits until ready",
            BEGUN,
            NOT_READY,
            call("Probe", response={"ready": True}),
            ATTACHED,
        ),
        keeps("no `ready` means ready", BEGUN, call("Probe"), ATTACHED),
        keeps("an advertised listing", LISTS, ATTACHED, listing("n")),
        keeps("no attach is needed", NO_ATTACH, CREATED, write(attached=True), FINAL),
        keeps("no probe", BEGUN, ATTACHED),
        breaks("not ready", BEGUN, NOT_READY, ATTACHED, says="before Probe"),
        breaks(
            "a failed probe", BEGUN, call("Probe", "UNAVAILABLE"), ATTACHED, says="before Probe"
        ),
        breaks("a publish", NO_ATTACH, ATTACHED, says="advertise PUBLISH_UNPUBLISH_VOLUME"),
        breaks("a listing", listing(), says="advertise LIST_VOLUMES"),
        breaks(
            "no Controller service",
            advertise(),
            call("ControllerGetCapabilities"),
            says="no Controller service",
        ),
        breaks("never marked attached", NO_ATTACH, CREATED, HANGS, says="never marked attached"),
        breaks(
            "a needless finalizer stays",
            NO_ATTACH,
            PROTECTED,
            write(attached=True),
            delete(),
            HANGS,
            says="never released",
        ),
        never("no volume", FINAL),
    ],
    "secrets-not-leaked": [
        keeps("searched in vain", SECRET_SENT, SEARCHED),
        breaks(
            "found", SECRET_SENT, step(Action.LEAK, where="the log"), SEARCHED, says="in the log"
        ),
        breaks("found before any call", step(Action.LEAK, where="the log"), says="in the log"),
        never("no secret", ATTACHED, SEARCHED),
        never("searched too early", SEARCHED, SECRET_SENT),
    ],
}
