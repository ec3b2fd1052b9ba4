"""Histories for the rules in conformance/rules/attacher/inputs.py."""

from conformance.history.events import PV, SECRET
from conformance.history.steps import Action, Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CONTEXT,
    CREATED,
    DETACH,
    DETACH_ERROR,
    FINAL,
    GAVE_UP,
    HANGS,
    NODE_GONE,
    OWN,
    WINDOW,
    create_pv,
    create_va,
    delete,
    edit,
    protect,
    publish,
    release,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

DELETED = [ATTACHED, delete()]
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


TABLES = {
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
}
