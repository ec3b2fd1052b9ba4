"""Suites as values: their cases, their attempts, and the one path to a verdict."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from conformance.attacher.suite import ATTACHER_SUITE
from conformance.cli import main
from conformance.errors import UsageError
from conformance.history.events import Doubt, History, Recording
from conformance.history.jsonl import dump_lines
from conformance.report.results import CaseRecord
from conformance.report.saved import read_history
from conformance.rules import RULES
from conformance.run.cases import Case
from conformance.run.finish import describe_run, finish
from conformance.run.options import OPTIONS
from conformance.run.settings import Settings
from conformance.run.suite import chosen_cases
from conformance.run.values import read_option
from conformance.run.worker import run_case
from tests.support.running import ROOT, outcomes, report, run

RECORDED = ROOT / "tests/rules/attacher/recorded"
NOT_FOUND = "not-found-then-ok-volume-alone"


def check(folder, *arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments), f"--report-dir={folder}"])


def chosen(**given):
    cases = chosen_cases(Settings.parse(given), [ATTACHER_SUITE])["attacher"]
    return {case.name for case in cases}


def test_choosing_cases():
    assert chosen(case=["Node-Replaced"]) == {"node-replaced"}
    assert chosen(case=["not-found-and-*"]) == {"not-found-and-listed", "not-found-and-unlisted"}
    with pytest.raises(UsageError, match="did you mean 'node-replaced'"):
        chosen(case=["node-replced"])
    with pytest.raises(UsageError, match="leave no case"):
        chosen(case=["node-replaced"], rule=["secrets-not-leaked"])


@pytest.mark.parametrize(
    ("given", "names"),
    [({}, ["a"]), ({"long": True}, ["a", "b"]), ({"case": ["b"]}, ["b"]), ({"case": ["*"]}, ["a"])],
)
def test_a_long_case_runs_only_if_it_is_asked_for(given, names):
    cases = {name: Case(name, ("error-retried",), print, long=name == "b") for name in "ab"}
    suite = replace(ATTACHER_SUITE, cases=cases)
    assert [c.name for c in chosen_cases(Settings.parse(given), [suite])["attacher"]] == names


def test_a_scenario_elsewhere_does_not_replace_a_built_in_one(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from conformance.run.cases import checks\n"
        "@checks('error-retried')\n"
        "def test_node_replaced(stage): raise SystemExit\n"
    )
    result = run(tmp_path, sys.executable, "-m", "pytest", "-p", "no:cacheprovider")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "test_mine has the case node-replaced, but no suite lists" in result.stderr


@pytest.mark.parametrize(
    ("doubtful", "attempts", "outcome"), [(0, 1, "pass"), (2, 3, "pass"), (9, 3, "inconclusive")]
)
def test_a_report_counts_attempts(tmp_path, doubtful, attempts, outcome):
    good = read_history(RECORDED / f"v4.12.0/{NOT_FOUND}.jsonl")
    spoilt = History(good.header, (Doubt(0, "a watch had a gap", spoils=True), *good.events))
    histories = iter([*[spoilt] * doubtful, good])
    runner = SimpleNamespace(attempt=lambda _: Recording(next(histories)))
    recording = run_case(runner, ATTACHER_SUITE.cases[NOT_FOUND], 3, RULES)
    described = describe_run(Settings.parse({}), good.header.subject, ATTACHER_SUITE.rules)
    finish(described, [CaseRecord(recording.history)], tmp_path / "run")
    check(tmp_path / "again", tmp_path / "run")
    for folder in (tmp_path / "run", tmp_path / "again"):
        (case,) = report(folder)["cases"]
        assert (case["attempts"], case["outcome"]) == (attempts, outcome)
        for name in ("summary.md", "junit.xml", "report.html"):
            assert ("(3 attempts)" in (folder / name).read_text()) == (attempts == 3)
    assert ("a watch had a gap" in (tmp_path / "run/report.html").read_text()) == (attempts == 3)


def test_check_applies_the_safety_rules(tmp_path):
    result = check(tmp_path, RECORDED / "v4.8.0/node-loses-its-driver-entry.jsonl")
    assert (result.exit_code, list(outcomes(tmp_path, "fail"))) == (1, ["finalizer-before-status"])


@pytest.mark.parametrize(("release", "outcome"), [("v1.2.1", "fail"), ("v4.12.0", "pass")])
def test_check_applies_a_rule_that_the_case_gained_later(tmp_path, release, outcome):
    history = read_history(RECORDED / f"{release}/{NOT_FOUND}.jsonl")
    older = replace(history, header=replace(history.header, rules=("not-found-keeps-finalizer",)))
    (tmp_path / "older.jsonl").write_text("".join(dump_lines(older)))
    check(tmp_path / "report", tmp_path / "older.jsonl")
    assert "not-found-retried" in outcomes(tmp_path / "report", outcome)


def test_every_path_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "known.yaml").write_text("not-found-keeps-finalizer: a\nnot-found-retried: b")
    (tmp_path / "plan.json").write_text(json.dumps({"version": 0}))
    (tmp_path / "h.jsonl").symlink_to(RECORDED / f"v1.2.1/{NOT_FOUND}.jsonl")
    assert check("~/r", "~/h.jsonl", "--known-failures=~/known.yaml").exit_code == 0
    assert CliRunner().invoke(main, ["compare", "~/r", "--output=~/r.md"]).exit_code == 0
    assert (tmp_path / "r.md").exists()
    assert "version" in CliRunner().invoke(main, ["explore", "--replay=~/plan.json"]).stderr
    assert not (tmp_path / "~").exists()
    paths = [key for key, option in OPTIONS.items() if option.kind == "path"]
    assert {read_option(key, "~/x") for key in paths} == {tmp_path / "x"}


def test_a_misspelt_option_is_an_error_and_not_none():
    with pytest.raises(KeyError, match="time_scal"):
        Settings.parse({"time_scal": "2"})
