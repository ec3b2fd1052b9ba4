"""The part of a pytest run that runs cases: the only process, or each xdist worker."""

import os
import shutil
import signal
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import RunError
from conformance.history.events import History, Recording, SuiteName
from conformance.report.formats.terminal import failure_text
from conformance.rules.judge import Judgement, worst
from conformance.rules.safety import with_safety_rules
from conformance.run.cases import Case, suite_module, until_conclusive
from conformance.run.settings import Settings
from conformance.run.store import Store

ERROR_PROPERTY = "csi_error"
OUTCOME_PROPERTY = "csi_outcome"


class RuleWarning(UserWarning):
    """A rule that the profile does not require was broken, or lacked evidence."""


class Worker:
    def __init__(
        self,
        config: pytest.Config,
        given: Mapping[str, Any],
        directory: Path,
        items: list[pytest.Item],
    ) -> None:
        self._config = config
        self._store = Store(directory)
        self._stack = ExitStack()
        self._runners: dict[SuiteName, Callable[[Case], Recording]] = {}
        config.pluginmanager.register(self)
        if hasattr(config, "workerinput"):
            # It is told to stop with SIGINT, which a run in the background inherits as ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Thread(target=self._follow_controller, daemon=True).start()
        elif config.option.collectonly:
            config.add_cleanup(lambda: shutil.rmtree(directory))

        self._suites = list(dict.fromkeys(case.suite for item in items if (case := _case_of(item))))
        try:
            self._settings = Settings.parse(given)
            self._rules = {rule.id for rule in self._settings.selected(*self._suites)}
        except RunError:
            self._rules = set()  # The coordinator meets the same error, and reports it once.
        self._arrange(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Only now is it final: --lf, for one, drops cases after we have seen them.
        cases = [case for item in session.items if (case := _case_of(item))]
        names = {suite: [c.name for c in cases if c.suite == suite] for suite in self._suites}
        self._store.save_selection(names)

    def run(self, case: Case, item: pytest.Item) -> None:
        __tracebackhide__ = True
        rules = tuple(rule for rule in case.rules if rule in self._rules)
        case = replace(case, rules=rules)
        try:
            recording, judgements = until_conclusive(case, self._attempt)
        except RunError as error:
            item.user_properties.append((ERROR_PROPERTY, str(error)))
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        item.user_properties.append((OUTCOME_PROPERTY, worst(judgements)))
        self._conclude(case, recording.history, judgements)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._stack.close()

    def _arrange(self, items: list[pytest.Item]) -> None:
        """Drop the cases that `--rule` leaves out, and put the long ones first."""
        ours = {item: case for item in items if (case := _case_of(item))}
        dropped = [item for item, case in ours.items() if self._rules.isdisjoint(case.rules)]
        kept = sorted(
            (item for item in ours if item not in dropped), key=lambda item: -ours[item].seconds
        )
        # xdist starts each worker with two cases in a row, which must not both be long.
        workers = getattr(self._config, "workerinput", {}).get("workercount", 0)
        for position in range(1, min(2 * workers, len(kept)), 2):
            kept.insert(position, kept.pop())
        items[:] = [item for item in items if item not in ours] + kept
        if dropped:
            self._config.hook.pytest_deselected(items=dropped)

    def _attempt(self, case: Case) -> Recording:
        recording = self._runner(case.suite)(case)
        recording = replace(recording, history=with_safety_rules(recording.history, self._rules))
        self._store.save_recording(case, recording)
        return recording

    def _runner(self, suite: SuiteName) -> Callable[[Case], Recording]:
        if suite not in self._runners:
            self._runners[suite] = suite_module(suite).runner(
                self._settings,
                self._store.prepared(suite),
                self._store.suite_directory(suite),
                self._stack,
            )
        return self._runners[suite]

    def _conclude(self, case: Case, history: History, judgements: list[Judgement]) -> None:
        """Turn the judgements into pytest's outcome for the case."""
        __tracebackhide__ = True
        settings = self._settings
        known_failures = {key.casefold(): why for key, why in settings.known_failures.items()}
        failures, expected = [], []
        for judgement in judgements:
            if judgement.outcome not in ("fail", "inconclusive"):
                continue
            id = judgement.rule.id
            text = failure_text(history, judgement, settings.profile, settings.again(case.suite))
            known = known_failures.get(f"{id}/{case.name}", known_failures.get(id))
            if not judgement.rule.required_by(settings.profile):
                warnings.warn(RuleWarning(text), stacklevel=1)
            elif known is not None and judgement.outcome == "fail":
                expected.append(f"{id}: {known}")
            else:
                failures.append(text)
        if failures:
            pytest.fail("\n\n".join(failures), pytrace=False)
        if expected:
            pytest.xfail("; ".join(expected))
        if all(judgement.outcome == "skip" for judgement in judgements):
            pytest.skip("; ".join(judgements[0].untested) or judgements[0].reason)

    def _follow_controller(self) -> None:
        """Stop when xdist's controller is interrupted, and exit when it is killed."""
        controller = os.getppid()
        interrupted = False
        while os.getppid() == controller:
            if not interrupted and self._store.asked_to_stop():
                interrupted = True
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        os._exit(1)


def _case_of(item: pytest.Item) -> Case | None:
    marker = item.get_closest_marker("csi_case")
    return marker.kwargs["case"] if marker else None
