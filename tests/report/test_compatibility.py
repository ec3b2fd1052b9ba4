"""Users keep reports and histories. Never regenerate `version-1`: add a folder beside it."""

import json
from pathlib import Path

import jsonschema
from click.testing import CliRunner

from conformance.cli import main
from conformance.history.jsonl import dump_lines
from conformance.report.saved import read_history
from tests.support.reports import SCHEMA

SAVED = Path(__file__).with_name("version-1")
REPORT = json.loads((SAVED / "report.json").read_text())


def without_new_keys(now, then):
    if isinstance(then, dict):
        return {key: without_new_keys(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [without_new_keys(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_history_is_read_without_loss():
    path = SAVED / "cases/every-field/history.jsonl"
    written = map(json.loads, dump_lines(read_history(path)))
    assert list(written) == list(map(json.loads, path.read_text().splitlines()))


def test_report_is_judged_alike_and_keeps_its_keys(tmp_path):
    jsonschema.validate(REPORT, SCHEMA)
    result = CliRunner().invoke(main, ["check", str(SAVED), "--report-dir", str(tmp_path)])
    assert result.exit_code == REPORT["exit_code"] == 1
    again = json.loads((tmp_path / "report.json").read_text())
    assert again.keys() >= REPORT.keys()
    rules = {rule["id"]: rule for rule in again["rules"]}
    for rule in REPORT["rules"]:
        assert without_new_keys(rules[rule["id"]], rule) == rule


def test_report_can_be_compared():
    shown = CliRunner().invoke(main, ["compare", str(SAVED), "--format", "markdown"]).stdout
    assert "| keeps-finalizer | yes | fail |" in shown
