"""Runs the suite's cases in this process, against a mock that a test has set up."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace

from conformance.driver.drivers import Drivers
from conformance.driver.launch.copies import Launcher
from conformance.driver.options import DriverOptions
from conformance.driver.runner import DriverRunner
from conformance.driver.selftest import mock_hooks
from conformance.driver.setup import open_driver
from conformance.driver.suite import DRIVER_SUITE
from conformance.history.events import Subject
from conformance.history.jsonl import dump_lines
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import worst
from conformance.run.settings import Settings

TWO_NODES = ("node-1", "node-2")


@dataclass
class Run:
    recordings: dict

    def judgements(self, rule):
        judged = (j for r in self.recordings.values() for j in evaluate(r.history).judgements)
        return [j for j in judged if j.rule.id == rule]

    def outcome(self, rule):
        judgements = self.judgements(rule)
        assert judgements, f"no case judged {rule}"
        return worst(judgements)

    def outcomes(self):
        rules = {
            rule
            for r in self.recordings.values()
            for rule in evaluate(r.history).history.header.rules
        }
        return {rule: self.outcome(rule) for rule in rules}

    def failed(self):
        return {rule for rule, outcome in self.outcomes().items() if outcome == "fail"}

    def messages(self, rule):
        return " ".join(b.message for j in self.judgements(rule) for b in j.broken)

    def reasons(self, rule):
        return " ".join(" ".join([j.reason, *j.untested]) for j in self.judgements(rule))

    def text(self):
        return "".join("".join(dump_lines(r.history)) + r.log for r in self.recordings.values())


def driver_options(**fields):
    return replace(DriverOptions.of(Settings.parse({}, "driver")), **fields)


def run(mock, directory, *only, hooks=None, **options):
    """`only` names rules or cases. `hooks` is a mapping, or names of the mock's; default all."""
    if not isinstance(hooks, dict):
        hooks = {k: v for k, v in mock_hooks(mock).items() if hooks is None or k in hooks}
    options = {"endpoint": mock.endpoint, "node_id": TWO_NODES, "hooks": hooks} | options
    return run_with(driver_options(**options), directory, *only)


def run_with(options, directory, *only):
    """With no names, every case that need not run alone."""
    cases = [
        case
        for case in DRIVER_SUITE.cases.values()
        if {case.name, *case.rules} & set(only) or not (only or case.alone)
    ]
    assert cases
    with ExitStack() as stack:
        if options.driver_command:
            options = Launcher(options, stack).first()
        plugin = open_driver(options, directory, stack)
        drivers = Drivers([options], plugin, directory, stack)
        runner = DriverRunner(Subject("driver", plugin.name), drivers)
        return Run({case.name: runner.attempt(case) for case in cases})


COMMAND = [sys.executable, "-m", "conformance", "driver"]


def driver(directory, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=directory, capture_output=True, text=True)


def report(directory):
    return json.loads((directory / "csi-report" / "report.json").read_text())
