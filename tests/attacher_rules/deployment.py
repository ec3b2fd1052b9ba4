"""Histories for the rules about deployments, replicas and upgrades."""

from conformance.history.events import PV, Forbidden
from conformance.history.steps import Action
from conformance.rules.attacher.listings import REPORTS_NODES
from tests.attacher_rules.builder import (
    ATTACH,
    ATTACHED,
    CAUGHT_UP,
    CONTROLLER,
    DETACH,
    FINAL,
    GAVE_UP,
    HANGS,
    LISTS,
    PROTECTED,
    PUBLISHING,
    WINDOW,
    advertise,
    attached,
    backend,
    create_pv,
    create_va,
    delete,
    edit,
    listing,
    part,
    process,
    protect,
    publish,
    release,
    start,
    step,
    unpublish,
    write,
)
from tests.attacher_rules.rows import breaks, keeps, never


@part
def in_tree_pv(draft):
    disk = {"volumeID": "aws://zone-a/v"}
    draft.create(PV, "v", {"accessModes": ["ReadWriteOnce"], "awsElasticBlockStore": disk})


@part
def forbidden(draft, path):
    draft.events.append(Forbidden(draft.now, "GET", path, f"cannot list {path}"))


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


def oust(how):
    return step(Action.OUST, replica=1, how=how)


IN_TREE = [in_tree_pv(), create_va(), protect(), ATTACH, CAUGHT_UP]
ROLL_BACK = edit(PV, Action.ROLL_BACK)
PREVIOUS, ROLES = step(Action.SWITCH, release="previous"), step(Action.ROLES)
UPGRADED = [PREVIOUS, ATTACHED, switch_to("current")]
ROLLED_BACK = [PREVIOUS, attached("old"), switch_to("current"), ATTACHED, switch_to("previous")]
OLD_DETACHED = [delete(name="old"), unpublish(volume="old"), release(name="old")]
ONE, TWO = process("start", 1), [process("start", 1), process("start", 2)]
LED = [TWO, lease(1), ATTACHED, by(1)]
KILLED = [oust("killed"), process("kill", 1)]
TERMINATED = [ONE, lease(1), oust("terminated")]
NEWER = "SINGLE_NODE_MULTI_WRITER"
MENDED = [lost("old"), publish(volume="old")]
BESIDE = [PREVIOUS, ONE, lease(1), step(Action.SWITCH, release="current"), process("start", 2)]
OUTLASTED = step(Action.OUTLASTED)

TABLES = {
    "one-leader-acts": [
        keeps("the holder calls", LED, OUTLASTED),
        keeps("the next holder calls", LED, KILLED, lease(2), delete(), DETACH, by(2), FINAL),
        keeps("one calls, with a lock of another kind", TWO, ATTACHED, by(2), OUTLASTED),
        keeps("no lease, one after the other", TWO, ATTACHED, by(1), KILLED, by(2), OUTLASTED),
        breaks("both call", TWO, ATTACHED, by(1), by(2), says="1 and 2 both called"),
        breaks("the standby calls", LED, by(2), says="while replica 1 held"),
        breaks("the old leader calls", LED, oust("cut-off"), lease(2), by(1), says="2 held"),
        breaks("a call after the release", LED, lease(0), by(1), says="no one held"),
        breaks("the lease lapses", LED, step(Action.LAPSE, replica=1), says="stopped renewing"),
        never("one replica", ONE, lease(1), ATTACHED, by(1), OUTLASTED),
        never("no call", TWO, lease(1), OUTLASTED),
        never("too short to tell", LED),
    ],
    "standby-takes-over": [
        keeps("it finishes", LED, delete(), KILLED, lease(2), DETACH, FINAL),
        breaks(
            "no one finishes",
            LED,
            delete(),
            oust("driver-dies"),
            HANGS,
            says="never released",
        ),
        never("no standby", ONE, lease(1), ATTACHED, delete(), KILLED, DETACH, FINAL),
        never("detached before", LED, delete(), DETACH, KILLED, FINAL),
    ],
    "lease-released": [
        keeps("given up", TERMINATED, lease(0), process("stop", 1), WINDOW),
        breaks("kept", TERMINATED, process("stop", 1), WINDOW, says="kept its lease"),
        breaks("taken once it ran out", TERMINATED, lease(2), WINDOW, says="kept its lease"),
        never("killed", ONE, lease(1), KILLED, WINDOW),
        never("no lease", ONE, oust("terminated"), WINDOW),
        never("no time to do it", TERMINATED),
    ],
    "migrated-volumes-detach": [
        keeps("detached", IN_TREE, delete(), DETACH, delete(PV), release(PV), FINAL),
        keeps("rolled back", IN_TREE, ROLL_BACK, delete(), DETACH, release(PV), FINAL),
        keeps("the finalizer stays while it is migrated", IN_TREE, delete(), DETACH, FINAL),
        breaks("the PV is released early", IN_TREE, ROLL_BACK, release(PV), says="may be"),
        breaks("never detached", IN_TREE, delete(), HANGS, says="never released"),
        breaks("the PV is kept", IN_TREE, delete(), DETACH, ROLL_BACK, HANGS, says="its rollback"),
        breaks(
            "not found in the listing",
            LISTS,
            IN_TREE,
            [[listing("n"), publish()]] * 3,
            says="keeps publishing",
        ),
        never("never attached", in_tree_pv(), create_va(), delete(), FINAL),
        never("a CSI volume", ATTACHED, delete(), DETACH, FINAL),
    ],
    "upgrade-detaches": [
        keeps("after an upgrade", UPGRADED, delete(), DETACH, FINAL),
        keeps("after a rollback", ROLLED_BACK, OLD_DETACHED, delete(), DETACH, FINAL),
        breaks("stuck after an upgrade", UPGRADED, delete(), HANGS, says="never released"),
        breaks("leaked", UPGRADED, delete(), release(), FINAL, says="still published"),
        breaks("the PV is kept", UPGRADED, delete(), DETACH, delete(PV), HANGS, says="stays on"),
        breaks(
            "stuck after a rollback", ROLLED_BACK, OLD_DETACHED, delete(), HANGS, says="released"
        ),
        breaks(
            "it no longer attaches",
            PREVIOUS,
            switch_to("current"),
            PROTECTED,
            HANGS,
            says="never marked attached",
        ),
        never(
            "the previous release is at fault",
            ROLLED_BACK,
            delete(name="old"),
            delete(),
            HANGS,
            also=["restart-converges"],
        ),
        never("no upgrade", PREVIOUS, ATTACHED, delete(), DETACH, FINAL),
    ],
    "upgrade-keeps-features": [
        keeps("the same mode", across_upgrade(published("old", NEWER), published("v", NEWER))),
        keeps(
            "a newer mode",
            across_upgrade(published("old"), published("v", NEWER)),
        ),
        keeps("both mend", across_upgrade(MENDED, [lost("v"), publish(), GAVE_UP])),
        keeps("neither mends", across_upgrade([lost("old"), GAVE_UP], [lost("v"), GAVE_UP])),
        keeps("both set the code", across_upgrade(full("old", 8), full("v", 8))),
        keeps("neither sets it", across_upgrade(full("old", None), full("v", None))),
        breaks(
            "an older mode",
            across_upgrade(published("old", NEWER), published("v")),
            says="this one as SINGLE_NODE_WRITER",
        ),
        breaks("it mends no more", across_upgrade(MENDED, [lost("v"), GAVE_UP]), says="left v"),
        breaks("no code", across_upgrade(full("old", 8), full("v", None)), says="release set it"),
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
    "within-rbac": [
        keeps("no refusal", ROLES, ATTACHED, delete(), DETACH, FINAL),
        keeps(
            "an Event is refused",
            ROLES,
            forbidden("/api/v1/namespaces/default/events"),
            [ATTACHED, delete(), DETACH, FINAL],
        ),
        breaks("a refusal", ROLES, forbidden("/api/v1/nodes"), says="cannot list /api/v1/nodes"),
        never("no roles", ATTACHED, delete(), DETACH, FINAL),
        never("no detach", ROLES, ATTACHED, FINAL),
    ],
}
