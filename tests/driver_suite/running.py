"""Runs the suite's cases in this process, against a mock that a test has set up."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from conformance.driver.opening import open_driver, storage_factory
from conformance.driver.options import DriverOptions
from conformance.driver.selftest import mock_hooks
from conformance.driver.suite import DRIVER_SUITE, record
from conformance.history.events import Subject
from conformance.history.jsonl import dump_lines
from conformance.rules import judge_case
from conformance.rules.judge import worst

TWO_NODES = ("node-1", "node-2")


@dataclass
class Run:
    recordings: dict

    def judgements(self, rule):
        judged = (j for r in self.recordings.values() for j in judge_case(r.history))
        return [j for j in judged if j.rule.id == rule]

    def outcome(self, rule):
        judgements = self.judgements(rule)
        assert judgements, f"no case judged {rule}"
        return worst(judgements)

    def outcomes(self):
        rules = {rule for r in self.recordings.values() for rule in r.history.header.rules}
        return {rule: self.outcome(rule) for rule in rules}

    def reasons(self, rule):
        return " ".join(" ".join([j.reason, *j.untested]) for j in self.judgements(rule))

    def text(self):
        return "".join("".join(dump_lines(r.history)) + r.log for r in self.recordings.values())


def run(mock, directory, *only, hooks=None, **options):
    """`only` names rules or cases. `hooks` is a mapping, or names of the mock's; default all."""
    if not isinstance(hooks, dict):
        hooks = {k: v for k, v in mock_hooks(mock).items() if hooks is None or k in hooks}
    options = replace(DriverOptions(mock.endpoint, node_ids=TWO_NODES, hooks=hooks), **options)
    cases = [c for c in DRIVER_SUITE.cases.values() if not only or {c.name, *c.rules} & set(only)]
    assert cases
    with ExitStack() as stack:
        plugin = open_driver(options, directory, stack)
        new_storage = storage_factory(options, plugin, directory, stack)
        subject = Subject("driver", plugin.name)
        return Run({c.name: record(c, subject, new_storage(), directory) for c in cases})
