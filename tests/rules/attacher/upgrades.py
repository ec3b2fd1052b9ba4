"""Histories for the rules in conformance/rules/attacher/upgrades.py."""

from conformance.history.steps import Action
from conformance.rules.attacher.listings import REPORTS_NODES
from tests.rules.attacher.builder import (
    ATTACHED,
    CONTROLLER,
    CREATED,
    GAVE_UP,
    PUBLISHING,
    WINDOW,
    advertise,
    attached,
    backend,
    create_pv,
    create_va,
    listing,
    process,
    protect,
    publish,
    start,
    step,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never


def switch_to(name):
    return [process("kill"), step(Action.SWITCH, release=name), start()]


def lease(holder, name="ns/a"):
    return step(Action.LEASE, holder=holder, lease=name)


def published(volume, mode="SINGLE_NODE_WRITER", code="OK"):
    capability = {"mount": {}, "access_mode": {"mode": mode}}
    call = publish(code, volume=volume, volume_capability=capability, message="full")
    return [create_pv(volume), create_va(volume), protect(volume), call]


def across_upgrade(before, after):
    offered = advertise(CONTROLLER, PUBLISHING, "LIST_VOLUMES", REPORTS_NODES, NEWER)
    return [PREVIOUS, offered, before, switch_to("current"), after]


def lost(volume):
    return [attached(volume), step(Action.DETACH_BEHIND, volume), backend(False, volume), listing()]


def full(volume, code):
    report = write(name=volume, attach_error="full", attach_error_code=code)
    return [published(volume, code="RESOURCE_EXHAUSTED"), report]


def by(replica):
    return step(Action.CALLED_BY, replica=replica)


PREVIOUS, ROLES = step(Action.SWITCH, release="previous"), step(Action.ROLES)
UPGRADED = [PREVIOUS, ATTACHED, switch_to("current")]
ONE, TWO = process("start", 1), [process("start", 1), process("start", 2)]
NEWER = "SINGLE_NODE_MULTI_WRITER"
REPUBLISHED = [lost("old"), publish(volume="old")]
BESIDE = [PREVIOUS, ONE, lease(1), step(Action.SWITCH, release="current"), process("start", 2)]


TABLES = {
    "upgrade-keeps-features": [
        keeps("the same mode", across_upgrade(published("old", NEWER), published("v", NEWER))),
        keeps(
            "a newer mode",
            across_upgrade(published("old"), published("v", NEWER)),
        ),
        keeps("both republish", across_upgrade(REPUBLISHED, [lost("v"), publish(), GAVE_UP])),
        keeps("neither does", across_upgrade([lost("old"), GAVE_UP], [lost("v"), GAVE_UP])),
        keeps("both set the code", across_upgrade(full("old", 8), full("v", 8))),
        keeps("neither sets it", across_upgrade(full("old", None), full("v", None))),
        breaks(
            "an older mode",
            across_upgrade(published("old", NEWER), published("v")),
            says="this one as SINGLE_NODE_WRITER",
        ),
        breaks("no republish", across_upgrade(REPUBLISHED, [lost("v"), GAVE_UP]), says="left v"),
        breaks("no code", across_upgrade(full("old", 8), full("v", None)), says="release set it"),
        breaks(
            "no call", across_upgrade(published("old"), [CREATED, WINDOW]), says="sends no call"
        ),
        never("nothing to compare", across_upgrade([], published("v"))),
    ],
    "upgrade-shares-lease": [
        keeps("it stands by", BESIDE, by(1), WINDOW),
        keeps("it takes the lease over", BESIDE, lease(2), by(2), WINDOW),
        keeps("it takes both", BESIDE, lease(2, "ns/b"), lease(1), lease(2), by(2), WINDOW),
        breaks("another name", BESIDE, lease(2, "ns/b"), by(2), says="under the Lease ns/b"),
        never("the previous release has none", UPGRADED, lease(2), by(2), WINDOW),
        never("no call", BESIDE, lease(2, "ns/b"), WINDOW),
    ],
}
