"""Each folder here pins a release: its interface, and reports that it wrote.

Never regenerate one: a later release gets a folder beside it.
"""

import json
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from conformance.cli import main
from conformance.history.jsonl import dump_lines
from conformance.report.saved import read_history
from tests.released.interface import ROOT, facts
from tests.support.reports import SCHEMA

HERE = Path(__file__).parent
# Each fact that no longer holds, and words of the changelog's row about it.
BREAKS = {
    "rule unpublish-fails-safe driver proposed": "`unpublish-fails-safe` (now `baseline`)",
    "action input kubernetes=1.34": "The action passes nothing for an input that is not set",
    "action input profile=proposed": "The action passes nothing for an input that is not set",
    "action input report-dir=csi-report": "The action passes nothing for an input that is not set",
    "action input require-complete=true": "The action passes nothing for an input that is not set",
}


def each(pattern):
    paths = sorted(HERE.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def test_the_interface_has_lost_only_what_the_changelog_names():
    released = {x for path in HERE.glob("*/interface.txt") for x in path.read_text().splitlines()}
    assert sorted(released - set(facts())) == sorted(BREAKS)
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert [words for words in BREAKS.values() if words not in changelog] == []


@each("*/*report/cases/*/history.jsonl")
def test_a_history_is_read_without_loss(path):
    written = map(json.loads, dump_lines(read_history(path)))
    assert list(written) == list(map(json.loads, path.read_text().splitlines()))


@each("*/*report/report.json")
def test_a_report_is_judged_alike_and_keeps_its_keys(path, tmp_path):
    saved = json.loads(path.read_text())
    jsonschema.validate(saved, SCHEMA)
    result = CliRunner().invoke(main, ["check", str(path), "--report-dir", str(tmp_path)])
    again = json.loads((tmp_path / "report.json").read_text())
    assert again["verdict"] == saved["verdict"]
    assert result.exit_code == (saved["verdict"] == "nonconformant")
    assert again.keys() >= saved.keys()
    rules = {rule["id"]: rule for rule in again["rules"]}
    for rule in saved["rules"]:
        assert rules[rule["id"]].keys() >= rule.keys()
        assert rule["outcome"] in ("skip", rules[rule["id"]]["outcome"])
