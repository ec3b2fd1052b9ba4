"""Histories for the rules in conformance/rules/attacher/replicas.py."""

from conformance.history.steps import Action
from tests.rules.attacher.builder import (
    ATTACHED,
    DETACH,
    FINAL,
    GAVE_UP,
    HANGS,
    WINDOW,
    delete,
    process,
    step,
)
from tests.rules.attacher.rows import breaks, keeps, never


def lease(holder, name="ns/a"):
    return step(Action.LEASE, holder=holder, lease=name)


def by(replica):
    return step(Action.CALLED_BY, replica=replica)


def fail_leader(how):
    return step(Action.LEADER_FAILS, replica=1, how=how)


ONE, TWO = process("start", 1), [process("start", 1), process("start", 2)]
LED = [TWO, lease(1), ATTACHED, by(1)]
KILLED = [fail_leader("killed"), process("kill", 1)]
SIGTERM = fail_leader("terminated")
TERMINATED = [ONE, lease(1), SIGTERM]
OUTLASTED = step(Action.OUTLASTED)


TABLES = {
    "one-leader-acts": [
        keeps("the holder calls", LED, OUTLASTED),
        keeps("the next holder calls", LED, KILLED, lease(2), delete(), DETACH, by(2), FINAL),
        keeps("one calls, with a lock of another kind", TWO, ATTACHED, by(2), OUTLASTED),
        keeps("no lease, one after the other", TWO, ATTACHED, by(1), KILLED, by(2), OUTLASTED),
        breaks("both call", TWO, ATTACHED, by(1), by(2), says="1 and 2 both called"),
        breaks("the standby calls", LED, by(2), says="while replica 1 held"),
        breaks("the old leader calls", LED, fail_leader("cut-off"), lease(2), by(1), says="2 held"),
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
            fail_leader("driver-dies"),
            HANGS,
            says="never released",
        ),
        keeps(
            "it exits on SIGTERM",
            LED,
            SIGTERM,
            process("stop", 1),
            GAVE_UP,
            lease(2),
            delete(),
            DETACH,
            FINAL,
        ),
        keeps("it drains, and lets go", LED, SIGTERM, GAVE_UP, lease(2), delete(), DETACH, FINAL),
        breaks(
            "it ignores SIGTERM", LED, SIGTERM, GAVE_UP, delete(), DETACH, FINAL, says="still runs"
        ),
        never("no standby", ONE, lease(1), ATTACHED, delete(), KILLED, DETACH, FINAL),
        never("detached before", LED, delete(), DETACH, KILLED, FINAL),
    ],
    "lease-released": [
        keeps("given up", TERMINATED, lease(0), process("stop", 1), WINDOW),
        breaks("kept", TERMINATED, process("stop", 1), WINDOW, says="kept its lease"),
        breaks("taken once it ran out", TERMINATED, lease(2), WINDOW, says="kept its lease"),
        never("killed", ONE, lease(1), KILLED, WINDOW),
        never("no lease", ONE, fail_leader("terminated"), WINDOW),
        never("no time to do it", TERMINATED),
    ],
}
