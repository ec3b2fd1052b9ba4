"""Runs the driver suite's cases in one process, in turn with those of the others."""

import math
from collections.abc import Collection, Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import cast

from filelock import FileLock

from conformance.driver.client.caller import Caller
from conformance.driver.client.learned import Learned
from conformance.driver.client.waiting import say
from conformance.driver.drivers import Drivers
from conformance.driver.resources.cleanup import clean_up
from conformance.driver.resources.storage import Storage
from conformance.driver.stage import DriverStage
from conformance.driver.stage.features import Feature, require
from conformance.driver.stage.steps import Steps
from conformance.errors import SetupError, Stalled
from conformance.history.calls import CallIndex
from conformance.history.events import PUBLISH, Header, History, Recording, Subject
from conformance.process.remote import Remote
from conformance.rules import RULES
from conformance.rules.driver.calls import Calls
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import worst
from conformance.rules.safety import in_control_calls
from conformance.run.attempt import OpenCase, Runner, play
from conformance.run.cases import Case

_BASIC = [rule.id for rule in RULES.values() if rule.safety is in_control_calls]
"""A driver that breaks one of these also fails cases that were written for other rules."""
_BUILT_ON_BASIC = {
    "concurrent-calls-converge",
    "abandoned-call-converges",
    "busy-node-converges",
    "driver-restart-converges",
    "unpublish-fails-safe",
    "unpublish-keeps-other-node",
    "unpublish-all-nodes",
}
_WORTH_AN_ESTIMATE = 0.25
_TRIES_ALONE = 2


class DriverCase(OpenCase):
    def __init__(self, subject: Subject, steps: Steps, with_control: bool) -> None:
        self._subject, self._steps, self._with_control = subject, steps, with_control
        self._storage = storage = steps.storage
        self._caller, self._monitor = steps.caller, steps.monitor
        self.stage, self.log, self.debug = DriverStage(steps), storage.log, storage.options.debug

    def need(self, feature: str) -> None:
        require(self._storage, cast(Feature, feature))

    def completed(self) -> None:
        self._steps.witness.check_refusals()

    def stalled(self) -> None:
        with suppress(Stalled):  # A false OK may be what stalled the case.
            self._steps.witness.check_refusals()

    def finish(self) -> None:
        steps = self._steps
        if self._with_control and steps.broken_rules() & _BUILT_ON_BASIC:
            with suppress(Stalled):
                steps.control()
                steps.witness.check_refusals()
        self._monitor.check(self._caller.last_request or "an earlier case")
        _check_still_there(self._storage, self._caller)

    def recording(self) -> Recording:
        storage = self._storage
        header = Header(
            "", self._subject, (), driver=storage.plugin.name, time_scale=storage.options.time_scale
        )
        printed = "".join(self.log.notes) + self._monitor.driver_log()
        return Recording(History(header, tuple(self.log.events)), printed)

    def addresses(self) -> str:
        return _what_is_there(self._storage)


class DriverRunner(Runner):
    """`planned` are the run's cases. Their `seconds` hold where a publish takes one second."""

    def __init__(
        self,
        subject: Subject,
        drivers: Drivers,
        selected: Container[str] = RULES,
        planned: Collection[Case] = (),
    ) -> None:
        self._subject, self._drivers = subject, drivers
        self._with_control = all(rule in selected for rule in _BASIC)
        self._planned, self._selected = planned, selected
        self._tried: set[str] = set()
        self._turns, self._options = drivers.turns, drivers.options
        self._learned = Learned(drivers.directory)

    @contextmanager
    def open(self, case: Case) -> Iterator[OpenCase]:
        with (
            self._turn(case) as node,
            self._open_on(node, case, *self._drivers.for_case()) as opened,
        ):
            yield opened

    def attempt(self, case: Case) -> Recording:
        """A crash hits every running case, so one that saw it beside others runs again alone."""
        turns = self._turns
        if turns.drivers > 1:
            return self._attempt_beside_copies(case)
        with ExitStack() as suspect:
            with self._turn(case) as node:
                beside_others, crashed = self._play_on(node, case)
                if not (crashed and turns.crowded):
                    return beside_others
                suspect.enter_context(turns.lock("suspects", shared=True))
            with turns.case(alone=True) as node:
                alone, crashed = self._play_on(node, case)
            if crashed:
                self._learned.crash_reproduced.set(True)
                return alone
        # If no case reproduces the crash alone, it needs concurrent calls: report the original run.
        with turns.lock("suspects"):
            return alone if self._learned.crash_reproduced.get() else beside_others

    def _attempt_beside_copies(self, case: Case) -> Recording:
        """A driver may assume that it is the only one, as if it caches a node's disks.

        So each rule's first failure must also happen alone, and a second attempt runs alone.
        """
        turns = self._turns
        if case.name in self._tried:
            return self._play_alone(case)
        with self._turn(case) as node:
            first, beside_copies = self._play_on(node, case)[0], turns.copies_in_use
        broken = self._broken_rules(first)
        if not beside_copies or all(rule in self._learned.failed_alone for rule in broken):
            return first
        for _ in range(_TRIES_ALONE):
            if confirmed := self._broken_rules(alone := self._play_alone(case)):
                for rule in confirmed:
                    self._learned.failed_alone.add(rule)
                return alone
        if worst(evaluate(alone.history, self._selected).judgements) == "inconclusive":
            return first
        if turns.stop_using_copies():
            say(
                f"{case.name} failed only while other copies of the driver were at work, so the "
                "remaining cases take turns on one"
            )
        return alone

    def _play_alone(self, case: Case) -> Recording:
        """On a driver that is started anew, and so has cached nothing that a copy has changed."""
        with self._turns.case(alone=True) as node:
            Remote(self._options.supervisor).restart()
            return self._play_on(node, case)[0]

    def _broken_rules(self, recording: Recording) -> list[str]:
        judgements = evaluate(recording.history, self._selected).judgements
        return [judgement.rule.id for judgement in judgements if judgement.broken]

    def _turn(self, case: Case) -> AbstractContextManager[str]:
        # A second attempt uses the first node, in case the fault lay with another.
        first_node = case.name in self._tried
        self._tried.add(case.name)
        return self._turns.case(self._disturbs(case), first_node)

    def _disturbs(self, case: Case) -> bool:
        """Whether it must run alone. It need not if it lacks the means, and so does nothing."""
        hooks = {"break-backend", "restart-driver"} & self._options.hooks.keys()
        shares_driver = self._options.supervisor and self._turns.drivers == 1
        return (case.alone or case.own_test) and bool(hooks or shares_driver)

    def _play_on(self, node: str, case: Case) -> tuple[Recording, bool]:
        """Also returns whether the driver crashed meanwhile."""
        storage, caller = self._drivers.for_case()
        return play(self._open_on(node, case, storage, caller), case), caller.monitor.lost_driver

    @contextmanager
    def _open_on(
        self, node: str, case: Case, storage: Storage, caller: Caller
    ) -> Iterator[OpenCase]:
        """After an interrupt or an error, the run's sweep cleans up in place of this."""
        if self._planned and not self._learned.estimated_seconds.get():
            storage.log.listeners.append(lambda _: self._estimate(storage, caller.slowest))
        with ExitStack() as claims:
            lock = FileLock(self._drivers.directory / "given-volume.lock")
            storage.claim_given_volume = lambda: claims.enter_context(lock)
            steps = Steps(storage, caller, node, case.rules)
            yield DriverCase(self._subject, steps, self._with_control)
            clean_up(storage, caller)
            caller.monitor.check(caller.last_request)
        if any(entry.kind == "outage" for entry in storage.ledger.entries.values()):
            raise SetupError("the mend-backend hook failed, so no further case can be trusted")

    def _estimate(self, storage: Storage, slowest: float) -> None:
        """Say once, after the run's first slow publish, how long the run should take."""
        if slowest < _WORTH_AN_ESTIMATE or self._learned.estimated_seconds.get():
            return
        if not any(x.call.rpc == PUBLISH and x.ok for x in Calls(storage.history()).everything):
            return
        at_once = min(self._turns.processes, len(storage.plugin.nodes))
        alone = sum(case.seconds for case in self._planned if self._disturbs(case))
        possible = [case for case in self._planned if not case.alone or self._turns.drivers > 1]
        beside = sum(case.seconds for case in possible if not self._disturbs(case))
        seconds = (alone + beside / at_once) * slowest
        if seconds and self._learned.estimated_seconds.set(seconds):
            minutes = math.ceil(seconds / 60)
            say(f"a publish takes {slowest:.1f}s, so this run should take about {minutes} min")


def _what_is_there(storage: Storage) -> str:
    lines = [f"Driver: {storage.options.endpoint}"]
    for entry in storage.ledger.entries.values():
        nodes = ", ".join(node for node, held in entry.nodes.items() if held) or "no node"
        if entry.kind == "node":
            lines.append(f"Node: {entry.id or entry.name}")
        elif entry.id:
            lines.append(f"Volume: {entry.id}, on {nodes}")
    return storage.log.redactor.id("\n".join(lines))


def _check_still_there(storage: Storage, caller: Caller) -> None:
    """Otherwise every remaining case would retry until --call-timeout."""
    calls = CallIndex(storage.history()).exchanges
    if calls and calls[-1].code == "UNAVAILABLE" and not caller.reaches_driver():
        lost = [x for x in calls if x.reply and x.reply.ending == "disconnected"]
        during = f" during {lost[-1]}" if lost else ""
        advice = caller.monitor.background() or "; with --driver-command, a crash is judged"
        raise SetupError(
            f"the driver at {caller.connection.endpoint} stopped answering{during}{advice}"
        )
