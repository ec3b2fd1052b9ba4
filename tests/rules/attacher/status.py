"""Histories for the rules in conformance/rules/attacher/status.py."""

from conformance.history.events import VA
from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CAUGHT_UP,
    CONTEXT,
    CREATED,
    DETACH,
    DETACH_ERROR,
    FINAL,
    HELD,
    MARK_DETACHED,
    NODE_GONE,
    PROTECTED,
    RESTART,
    WINDOW,
    create_va,
    delete,
    node,
    protect,
    publish,
    step,
    unpublish,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never


def forged_error(code):
    """What the API server kept of the error that the suite wrote."""

    def forge(draft):
        draft.add([create_va("other", driver="other.example"), step(Action.FORGE, "other", VA)])
        draft.change(VA, "other", "suite", attach_error="set", attach_error_code=code)

    return forge


ERROR = unpublish("INTERNAL")
FAILED = [PROTECTED, publish("INTERNAL"), ATTACH_ERROR]
FULL = [PROTECTED, publish("RESOURCE_EXHAUSTED")]


TABLES = {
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
}
