"""Histories for the rules in conformance/rules/attacher/deployment.py."""

from conformance.history.events import PV, Forbidden
from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACHED,
    CAUGHT_UP,
    DETACH,
    FINAL,
    HANGS,
    LISTS,
    PROTECTED,
    attached,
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
from tests.rules.attacher.rows import breaks, keeps, never


@part
def in_tree_pv(draft):
    disk = {"volumeID": "aws://zone-a/v"}
    draft.create(PV, "v", {"accessModes": ["ReadWriteOnce"], "awsElasticBlockStore": disk})


USUAL, NODE_ID = "external-attacher/driver-example", "csi.alpha.kubernetes.io/node-id"


def stored(finalizer, *annotations):
    protection = [write(PV, add=[finalizer]), write(add=[finalizer], annotations=annotations)]
    return [create_pv(), create_va(), protection, ATTACH]


def lease(name):
    return step(Action.LEASE, holder=1, lease=f"ns/{name}")


@part
def forbidden(draft, path):
    draft.events.append(Forbidden(draft.now, "GET", path, f"cannot list {path}"))


def switch_to(name):
    return [process("kill"), step(Action.SWITCH, release=name), start()]


def published(volume, mode="SINGLE_NODE_WRITER", code="OK"):
    capability = {"mount": {}, "access_mode": {"mode": mode}}
    call = publish(code, volume=volume, volume_capability=capability, message="full")
    return [create_pv(volume), create_va(volume), protect(volume), call]


def full(volume, code):
    report = write(name=volume, attach_error="full", attach_error_code=code)
    return [published(volume, code="RESOURCE_EXHAUSTED"), report]


IN_TREE = [in_tree_pv(), create_va(), protect(), ATTACH, CAUGHT_UP]
ROLL_BACK = edit(PV, Action.ROLL_BACK)
PREVIOUS, ROLES = step(Action.SWITCH, release="previous"), step(Action.ROLES)
UPGRADED = [PREVIOUS, ATTACHED, switch_to("current")]
ROLLED_BACK = [PREVIOUS, attached("old"), switch_to("current"), ATTACHED, switch_to("previous")]
OLD_DETACHED = [delete(name="old"), unpublish(volume="old"), release(name="old")]


TABLES = {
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
    "stored-names-kept": [
        keeps(
            "the usual names",
            stored(USUAL, NODE_ID),
            lease("external-attacher-leader-driver-example"),
        ),
        keeps("a history with no annotations", stored(USUAL)),
        keeps(
            "a new Lease beside the old",
            lease("external-attacher-leader-2"),
            lease("external-attacher-leader-driver-example"),
        ),
        breaks("dots stay", stored("external-attacher/driver.example"), says=f"and not {USUAL}"),
        breaks(
            "another annotation", stored(USUAL, "csi.storage.k8s.io/node-id"), says=f"no {NODE_ID}"
        ),
        breaks("a short Lease", lease("external-attacher-leader-driver"), says="The Lease is"),
        breaks("one Lease for all", lease("external-attacher-leader"), says="The Lease is"),
        never("prefixes of its own", ATTACHED, lease("mine")),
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
