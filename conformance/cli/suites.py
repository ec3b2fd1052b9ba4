"""Runs a suite for its command: in this process, or in a pool of workers."""

import itertools
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NoReturn

from conformance.cli.common import DEFAULT_REPORT_DIR, announce, given_options
from conformance.errors import RunError
from conformance.history.events import Recording, SuiteName
from conformance.process.pool import interruptible, process_pool
from conformance.process.signals import uninterrupted
from conformance.report.formats.progress import Progress
from conformance.report.wording import case_label
from conformance.run.cases import in_starting_order
from conformance.run.session import Session
from conformance.run.settings import Settings, open_settings
from conformance.run.suite import Prepared, Suite
from conformance.run.worker import Worker
from conformance.suites import suite_named

_SIGNAL_DELAY = 0.1
Outcome = tuple[Recording, str]
"""With its label, for the progress line."""
_worker: Worker | None = None
"""In a process of the pool."""


def run_suite(name: SuiteName, options: Mapping[str, Any], workers: int | None) -> NoReturn:
    with open_settings(given_options(options), name, report_dir=DEFAULT_REPORT_DIR) as settings:
        suite = suite_named(name)
        session = Session(settings, [suite])
        try:
            _run(session, suite, 1 if settings.debug else suite.workers(settings, workers))
        except KeyboardInterrupt:
            session.interrupted = True
        except RunError as error:
            session.errors.append(str(error))
        except BrokenExecutor:
            session.errors.append("a worker process died; if memory ran out, run fewer with -n")
        finally:
            session.close()
    assert settings.report_dir
    for report in session.reports:
        announce(report, settings.report_dir)
    if session.errors:
        raise RunError(session.error)
    if not session.reports:
        raise KeyboardInterrupt
    sys.exit(session.reports[0].exit_code)


def _run(session: Session, suite: Suite, workers: int) -> None:
    cases = [case.name for case in in_starting_order(session.chosen[suite.name])]
    workers = max(min(workers, len(cases)), 1)
    with ExitStack() as stack:
        pool = stack.enter_context(process_pool(workers)) if workers > 1 else None
        prepared = session.prepare(suite, cases, workers)
        progress = Progress(len(cases), sys.stderr, plain=session.settings.debug)
        stack.callback(progress.close)
        if pool:
            task = partial(_run_in_pool, suite.name, prepared, session.settings, session.selected)
            outcomes = _side_by_side(pool, workers, task, cases, progress)
        else:
            worker = Worker(suite, prepared, session.settings, session.selected)
            outcomes = _in_turn(stack.enter_context(closing(worker)), suite, cases, progress)
        for case, (recording, label) in outcomes:
            session.recordings[suite.name][case] = recording
            progress.finished(case, label)


def _in_turn(
    worker: Worker, suite: Suite, cases: Sequence[str], progress: Progress
) -> Iterator[tuple[str, Outcome]]:
    for case in cases:
        progress.started(case)
        yield case, _outcome(worker, suite, case)


def _side_by_side(
    pool: Executor, size: int, task: "partial[Outcome]", cases: Sequence[str], progress: Progress
) -> Iterator[tuple[str, Outcome]]:
    waiting = iter(cases)
    running: dict[Future[Outcome], str] = {}
    while True:
        # An interrupt inside the pool's code could leave a lock held, and its shutdown would hang.
        with uninterrupted(then_stop=True):
            for case in itertools.islice(waiting, size - len(running)):
                running[pool.submit(interruptible, partial(task, case))] = case
                progress.started(case)
            done = wait(running, _SIGNAL_DELAY, FIRST_COMPLETED).done
        if not running:
            return
        for future in done:
            yield running.pop(future), future.result()


def _run_in_pool(
    name: SuiteName, prepared: Prepared, settings: Settings, selected: Container[str], case: str
) -> Outcome:
    global _worker
    suite = suite_named(name)
    _worker = _worker or Worker(suite, prepared, settings, selected)
    try:
        return _outcome(_worker, suite, case)
    except RunError as error:
        raise RunError(str(error)) from None  # Not every subclass can be pickled.


def _outcome(worker: Worker, suite: Suite, case: str) -> Outcome:
    recording = worker.run(suite.cases[case])
    report = worker.report_on(recording)
    return recording, case_label(report, report.cases[0])
