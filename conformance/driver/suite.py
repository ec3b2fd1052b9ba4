"""How the driver suite is set up, and what its report says beside the rules."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from conformance.driver import (
    test_converge,
    test_missing,
    test_outages,
    test_publish,
    test_unpublish,
)
from conformance.driver.launch.copies import unopened_hosts
from conformance.driver.resources.cleanup import left_behind
from conformance.driver.runner import DriverRunner
from conformance.driver.setup import PreparedDriver, prepare_driver
from conformance.history.calls import CallIndex
from conformance.history.events import History, Subject
from conformance.history.steps import Action
from conformance.report.results import Section
from conformance.report.text import counted
from conformance.run.attempt import Runner
from conformance.run.cases import cases_in
from conformance.run.suite import Prepared, RunPlan, Suite


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    driver = prepare_driver(plan.settings, plan.directory, stack, plan.workers)
    plugin = driver.plugin
    subject = Subject("driver", plugin.name, plugin.version, self_test=bool(driver.mock))
    return Prepared(subject, partial(_runner, subject, driver, plan))


def _runner(subject: Subject, driver: PreparedDriver, plan: RunPlan, stack: ExitStack) -> Runner:
    planned = [DRIVER_SUITE.cases[name] for name in plan.cases]
    return DriverRunner(subject, driver.connect(stack), plan.rules, planned)


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    return [*_coverage(histories), *unopened_hosts(directory), *left_behind(directory)]


def _coverage(histories: Sequence[History]) -> list[Section]:
    """What a pass leaves out without making the verdict `partial`."""
    indexes = [CallIndex(history) for history in histories]
    declared = {
        str(step.data.get("situation")): step.text
        for index in indexes
        for _, step in index.steps(Action.CANNOT_ARISE)
    }
    rows = [("Not tested", text) for text in declared.values()]
    if no_relay := any(index.marked(Action.NO_RELAY) for index in indexes):
        rows.append(("Not tested", "the failure of a single request, which needs --backend"))
    if late := [step.text for index in indexes for _, step in index.steps(Action.LATE_RESTART)]:
        what = "a restart while the back end is still at work, which --backend forces"
        rows.append(("Not tested", f"{what} ({late[0]})"))
    caveat = f"{counted(len(declared), 'situation')} declared impossible" if declared else ""
    data = {"cannot_arise": declared, "whole_back_end_only": no_relay, "slow_restart": bool(late)}
    section = Section("coverage", "What this verdict covers", rows, data, caveat=caveat)
    return [section] if rows else []


# A report tells of a rule through its first failing case, so the plain ones come first.
DRIVER_SUITE = Suite(
    "driver",
    cases_in(test_unpublish, test_publish, test_missing, test_converge, test_outages),
    prepare,
    attempts=2,
    not_covered=(
        "The Node service: staging, mounting and the data on a volume.",
        "Snapshots, expansion, and creating and deleting volumes beyond what the cases need.",
        "Several controllers at once, and faults of the back end other than failed requests.",
    ),
    sections=sections,
)
