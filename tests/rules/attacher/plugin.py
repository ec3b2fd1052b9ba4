"""Histories for the rules in conformance/rules/attacher/plugin.py."""

from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACHED,
    CONTROLLER,
    CREATED,
    FINAL,
    HANGS,
    LISTS,
    PROTECTED,
    advertise,
    call,
    create_pv,
    create_va,
    delete,
    from_scratch,
    header,
    listing,
    node,
    process,
    protect,
    publish,
    step,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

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
        keeps("a shared mock's listing", header(proxied=False), listing(), ATTACHED),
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
