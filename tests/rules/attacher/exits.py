"""Histories for the rules in conformance/rules/attacher/exits.py."""

from conformance.history.events import Process
from conformance.history.steps import Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACHED,
    CRASH,
    CREATED,
    FINAL,
    HANGS,
    LISTS,
    PROTECTED,
    RESTART,
    WATCH_LOST,
    answer,
    call,
    delete,
    from_scratch,
    process,
    publish,
    send,
    start,
    wait,
)
from tests.rules.attacher.rows import breaks, keeps, never


def panic(draft):
    draft.events.append(Process(draft.now, "exit", 2, message="panic: nil pointer"))


def failed_start(rpc, fault=""):
    return [process("start"), call(rpc, "timeout", fault=fault), process("exit")]


def slow_start(deadline, exit_after):
    slow = send("GetPluginInfo", fault=Label.SLOW_IDENTITY, timeout=deadline)
    ended = answer("DEADLINE_EXCEEDED", ending="abandoned")
    return [process("start"), slow, wait(exit_after), ended, process("exit")]


def start_with_gap(gap, exit_after, fault=""):
    last = call("GetPluginCapabilities", timeout=1 - gap, fault=fault)
    return [
        process("start"),
        call("GetPluginInfo"),
        wait(gap),
        last,
        wait(exit_after),
        process("exit"),
    ]


DELETED = [ATTACHED, delete()]
SLOPPY = [LISTS, call("ListVolumes", fault=Label.SLOPPY)]
SLOW = "ControllerGetCapabilities", Label.SLOW_CAPABILITIES

ODD_LISTING = [LISTS, call("ListVolumes", fault=Label.UNUSUAL)]
ODD_START = [process("start"), call("Probe", fault=Label.UNUSUAL), process("exit")]


REFUSED_START = [process("start"), call("GetPluginInfo", "UNAVAILABLE"), process("exit")]


TABLES = {
    "keeps-running": [
        keeps("to the end", ATTACHED, FINAL),
        keeps("killed by the suite", ATTACHED, RESTART, FINAL),
        keeps("the driver hangs up", PROTECTED, publish("disconnect"), CRASH, ATTACH, FINAL),
        keeps("two failed starts", from_scratch(), [failed_start("Probe")] * 2, start(), FINAL),
        keeps("load uses up a deadline", from_scratch(), [slow_start(1, 1.1)] * 3, start(), FINAL),
        keeps("starved of CPU", from_scratch(), [start_with_gap(0.9, 0.2)] * 3, start(), FINAL),
        breaks("a late exit", from_scratch(), [start_with_gap(0, 2)] * 3, says="exited"),
        breaks(
            "starved, with time left", from_scratch(), [start_with_gap(0.5, 0)] * 3, says="exit"
        ),
        breaks("a short deadline", from_scratch(), [slow_start(0.4, 0.5)] * 3, says="exited"),
        breaks("an exit with time left", from_scratch(), [slow_start(1, 0.7)] * 3, says="exited"),
        breaks("a panic", DELETED, panic, says="It said: panic: nil pointer"),
        breaks("an exit at rest", CRASH, FINAL, says="exited by itself"),
        breaks("three failed starts", from_scratch(), [failed_start("Probe")] * 3, says="exited"),
        breaks("in the life after a sloppy reply", SLOPPY, RESTART, CRASH, says="exited"),
        never("no end state", ATTACHED),
        keeps("a Probe hangs once its watches run", call("Probe", "timeout"), CRASH, FINAL),
        keeps(
            "the driver will not say its name", from_scratch(), [REFUSED_START] * 3, start(), FINAL
        ),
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
        breaks(
            "too little time", from_scratch(), [start_with_gap(0.5, 1, SLOW[1])] * 3, says="slow"
        ),
        never("a prompt driver", ATTACHED, FINAL),
    ],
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
}
