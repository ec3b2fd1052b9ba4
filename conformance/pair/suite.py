"""How the pair's cases are set up and run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance.attacher.setup import PackedEnvironment, prepare_environment
from conformance.driver.launch.copies import unopened_hosts
from conformance.driver.options import KUBECONFIG
from conformance.driver.resources.cleanup import left_behind
from conformance.driver.setup import prepare_driver
from conformance.errors import UsageError
from conformance.history.events import History, Step
from conformance.history.steps import Action
from conformance.pair import test_pair
from conformance.pair.runner import PairRunner
from conformance.report.results import Section
from conformance.rules import rules_of
from conformance.run.cases import cases_in
from conformance.run.suite import Prepared, RunPlan, Suite

_LEDGER = "ledger"


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    if plan.settings.kubeconfig:
        raise UsageError(
            "a pair cannot use --kubeconfig: that cluster's own attacher would join in"
        )
    if any(KUBECONFIG in word for word in plan.settings.driver_command):
        raise UsageError(f"a pair cannot give the driver {KUBECONFIG}; the driver suite can")
    (plan.directory / _LEDGER).mkdir()
    driver = prepare_driver(plan.settings, plan.directory / _LEDGER, stack)
    plugin = driver.plugin
    environment, versions = prepare_environment(plan, stack, driver.options.endpoint, plugin.name)
    attacher = environment.subject
    subject = replace(
        attacher,
        kind="pair",
        name=f"{plugin.name} {plugin.version} with {attacher.name}",
        self_test=attacher.self_test or bool(driver.mock),
    )
    packed = PackedEnvironment.of(replace(environment, subject=subject))
    return Prepared(subject, partial(PairRunner, packed, driver), versions)


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    folder = directory / _LEDGER
    return [_coverage(), _stuck(histories), *unopened_hosts(folder), *left_behind(folder)]


def _coverage() -> Section:
    named = {id for case in PAIR_SUITE.cases.values() for id in case.rules}
    judged = [rule.id for rule in rules_of("driver") if rule.id in named]
    others = [rule.id for rule in rules_of("driver") if rule.id not in named]
    rows = [
        ("Driver rules judged", ", ".join(judged)),
        ("Left to `csi-conformance driver`", ", ".join(others)),
    ]
    data = {"driver_rules": judged, "other_driver_rules": others}
    return Section("coverage", "What this verdict covers", rows, data)


def _stuck(histories: Sequence[History]) -> Section:
    found = [
        (history.header.case, event)
        for history in histories
        for event in history.events
        if isinstance(event, Step) and event.action == Action.STUCK
    ]
    data = [{"case": case, "fault": step.data["fault"], "why": step.text} for case, step in found]
    rows = [(case, step.text) for case, step in found] or [("Stuck", "none")]
    return Section("pair", "Stuck VolumeAttachments", rows, {"stuck": data})


PAIR_SUITE = Suite(
    "pair",
    cases_in(test_pair),
    prepare,
    attempts=2,
    not_covered=(
        "Races, restarts and failures of the back end: run `driver` and `attacher` for those.",
        "The Node service, the kubelet and the controller manager.",
    ),
    sections=sections,
)
