"""Runs the driver suite's cases in one process, in turn with those of the others."""

import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from conformance.driver.client.waiting import say
from conformance.driver.resources.cleanup import clean_up
from conformance.driver.resources.storage import Storage
from conformance.driver.stage import DriverStage
from conformance.driver.stage.features import Inapplicable
from conformance.driver.stage.steps import Steps
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.calls import CallIndex
from conformance.history.events import PUBLISH, End, Header, History, Recording, Skip, Subject
from conformance.process.debugging import pause_before_clean_up
from conformance.rules import RULES
from conformance.rules.driver.answers import broken_by_control
from conformance.rules.driver.calls import Calls
from conformance.run.cases import Case

_BASIC = (
    "unpublish-detaches",
    "unpublish-idempotent",
    "publish-idempotent",
    "publish-elsewhere-refused",
)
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


class DriverRunner:
    """`planned` are the run's cases, whose `seconds` count actions of the back end."""

    def __init__(
        self,
        subject: Subject,
        new_storage: Callable[[], Storage],
        directory: Path,
        selected: Collection[str] = RULES,
        planned: Collection[Case] = (),
    ) -> None:
        self._subject, self._new_storage, self._directory = subject, new_storage, directory
        self._with_control = all(rule in selected for rule in _BASIC)
        self._planned = planned
        self._tried: set[str] = set()
        storage = new_storage()
        self._turns, self._options = storage.caller.turns, storage.options

    def __call__(self, case: Case) -> Recording:
        """A crash hits every case that runs, so one that saw it in company runs again alone."""
        turns = self._turns
        # A second attempt uses the first node, in case the fault lay with another.
        first_node = case.name in self._tried
        self._tried.add(case.name)
        with ExitStack() as suspect:
            with turns.case(self._disturbs(case), first_node) as node:
                in_company, lost = self._record(case, node)
                if not (lost and turns.crowded and case.repeatable):
                    return in_company
                suspect.enter_context(turns.lock("suspects", shared=True))
            with turns.case(alone=True) as node:
                alone, lost = self._record(case, node)
            if lost:
                turns.mark("crash-explained")
                return alone
        # If no case brings the crash about alone, it takes company, and must not be forgotten.
        with turns.lock("suspects"):
            return alone if turns.marked("crash-explained") else in_company

    def _disturbs(self, case: Case) -> bool:
        """Whether it must run alone. It need not if it lacks the means, and so does nothing."""
        hooks = {"break-backend", "restart-driver"} & self._options.hooks.keys()
        may_disturb = case.alone or not case.repeatable  # A user's own test may do anything.
        return may_disturb and bool(hooks or self._options.supervisor)

    def _record(self, case: Case, node: str) -> tuple[Recording, bool]:
        """Run a case and clean up. After an interrupt or an error, the run's sweep does that."""
        storage = self._new_storage()
        log, caller = storage.log, storage.caller
        if not self._turns.marked("estimated"):
            log.listeners.append(lambda _: self._estimate(storage))
        with ExitStack() as claims:
            lock = FileLock(self._directory / "given-volume.lock")
            storage.claim_given_volume = lambda: claims.enter_context(lock)
            self._play(case, Steps(storage, node, case.rules))
            caller.monitor.check(caller.last_request or "an earlier case")
            _check_still_there(storage)
            if storage.options.debug:
                pause_before_clean_up(case.name, _what_is_there(storage))
            clean_up(storage)
            caller.monitor.check(caller.last_request)
            log.add(End(log.now()))
        if any(entry.kind == "outage" for entry in storage.ledger.entries.values()):
            raise SetupError("the mend-backend hook failed, so no further case can be trusted")
        calls = Calls(storage.history())
        basic = tuple(id for id in _BASIC if id not in case.rules and broken_by_control(calls, id))
        header = Header(
            case.name,
            self._subject,
            case.rules + basic,
            case.summary,
            driver=storage.plugin.name,
            time_scale=storage.options.time_scale,
            noticed=basic,
        )
        printed = "".join(log.notes) + caller.monitor.driver_log()
        return Recording(History(header, calls.events), printed), caller.monitor.lost_driver

    def _play(self, case: Case, steps: Steps) -> None:
        storage, log = steps.storage, steps.storage.log
        try:
            case.run(DriverStage(steps))
            steps.witness.check_refusals()
        except CannotRun as stop:
            # A user's test may name no rule that would say "does not apply", so it is skipped.
            if isinstance(stop, Inapplicable) and case.repeatable:
                storage.caller.step(stop.fact, str(stop), **stop.data)
            else:
                log.add(Skip(log.now(), str(stop)))
        except Stalled as stop:
            log.doubt(str(stop))
            with suppress(Stalled):  # A false OK may be what stalled the case.
                steps.witness.check_refusals()
        if self._with_control and steps.broken_rules() & _BUILT_ON_BASIC:
            with suppress(Stalled):
                steps.control()
                steps.witness.check_refusals()

    def _estimate(self, storage: Storage) -> None:
        seconds = storage.caller.slowest
        if seconds < _WORTH_AN_ESTIMATE or not self._planned or self._turns.marked("estimated"):
            return
        published = any(x.call.rpc == PUBLISH and x.ok for x in Calls(storage.history()).everything)
        if published and self._turns.mark("estimated"):
            at_once = min(self._turns.processes, len(storage.plugin.nodes))
            actions = sum(case.seconds for case in self._planned if not case.alone) / at_once
            actions += sum(case.seconds for case in self._planned if self._disturbs(case))
            minutes = math.ceil(actions * seconds / 60)
            say(f"a publish takes {seconds:.1f}s, so this run should take about {minutes} min")


def _what_is_there(storage: Storage) -> str:
    lines = [f"Driver: {storage.options.endpoint}"]
    for entry in storage.ledger.entries.values():
        nodes = ", ".join(node for node, held in entry.nodes.items() if held) or "no node"
        if entry.kind == "node":
            lines.append(f"Node: {entry.id or entry.name}")
        elif entry.id:
            lines.append(f"Volume: {entry.id}, on {nodes}")
    return storage.log.redactor.id("\n".join(lines))


def _check_still_there(storage: Storage) -> None:
    """Otherwise every remaining case would retry until --call-timeout."""
    calls, caller = CallIndex(storage.history()).exchanges, storage.caller
    if calls and calls[-1].code == "UNAVAILABLE" and not caller.reaches_driver():
        lost = [x for x in calls if x.reply and x.reply.ending == "disconnected"]
        during = f" during {lost[-1]}" if lost else ""
        advice = caller.monitor.background() or "; with --driver-command, a crash is judged"
        raise SetupError(
            f"the driver at {caller.connection.endpoint} stopped answering{during}{advice}"
        )
