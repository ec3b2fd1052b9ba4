"""Ways to run the attacher suite: one case in this process, or the whole command."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from conformance.attacher.runner import AttacherRunner
from conformance.attacher.runtime.command import FLAGS
from conformance.attacher.suite import ATTACHER_SUITE
from conformance.rules import RULES
from conformance.rules.evaluation import evaluate
from conformance.run import worker
from tests.support.attachers import words
from tests.support.attachers.registry import IGNORED_FLAGS

ROOT = Path(__file__).parents[2]
RBAC = ROOT / "tests/support/attachers/rbac.yaml"
CASES = ATTACHER_SUITE.cases
CLI = [sys.executable, "-m", "conformance"]


def with_variant(environment, variant):
    flags = [*environment.command.flags, *IGNORED_FLAGS.get(variant, ())]
    command = replace(environment.command, words=[*words(variant), FLAGS], flags=flags)
    return replace(environment, command=command)


def run_case(environment, name, attempts=ATTACHER_SUITE.attempts):
    """Return the recording and each rule's judgement, trying again as the suite would."""
    recording = worker.run_case(AttacherRunner(environment), CASES[name], attempts, RULES)
    judgements = evaluate(recording.history).judgements
    return recording, {judgement.rule.id: judgement for judgement in judgements}


def cli(directory, *arguments, **keys):
    return run(directory, *CLI, *arguments, **keys)


def run(directory, *argv, **keys):
    argv = list(map(str, argv))
    return subprocess.run(argv, cwd=directory, text=True, capture_output=True, timeout=900, **keys)


def report(directory):
    return json.loads((directory / "report.json").read_text())


def outcomes(directory, *wanted):
    rules = report(directory)["rules"]
    return {rule["id"]: rule["outcome"] for rule in rules if rule["outcome"] in wanted}


def pytest_in(directory, *arguments):
    plain = "-p", "no:cacheprovider", "--color=no"  # tox passes FORCE_COLOR on.
    return run(directory, sys.executable, "-m", "pytest", *plain, *arguments)


def read_until(process, words):
    text = ""
    while words not in text:
        text += (line := process.stderr.readline())
        assert line, text
    return text
