"""What commit 8484178 released keeps working, and what users stored with it opens whole.

Never regenerate the folder `8484178`: a later release gets one beside it.
"""

import json
import shutil
from pathlib import Path

import jsonschema
from click.testing import CliRunner

from conformance.cli import main
from conformance.explore.plan import load_plan
from conformance.history.jsonl import dump_lines
from conformance.report.saved import read_history
from mockdriver import MockDriver
from tests.mockdriver_tests.caller import PUBLISH, Caller, capability, python
from tests.released.interface import facts
from tests.report.test_files import SCHEMA
from tests.support.running import ROOT, cli, report

RELEASE = Path(__file__).with_name("8484178")
SAVED = RELEASE / "report"
HISTORY = SAVED / "cases/not-found-then-ok-volume-alone/history.jsonl"
REPORT = json.loads((SAVED / "report.json").read_text())


def test_the_interface_has_lost_nothing():
    released = set((RELEASE / "interface.txt").read_text().splitlines())
    assert sorted(released - set(facts())) == []


def test_exit_codes(tmp_path):
    passing = ROOT / "tests.support/recorded/v4.12.0/not-found-then-ok-volume-alone.jsonl"
    assert cli(tmp_path, "check", passing).returncode == 0
    assert cli(tmp_path, "check", HISTORY).returncode == 1
    assert cli(tmp_path, "check", HISTORY, "--profile=none").returncode == 2
    assert cli(tmp_path, "check", passing, "--require-complete").returncode == 3


def test_history_is_read_without_loss():
    written = map(json.loads, dump_lines(read_history(HISTORY)))
    assert list(written) == list(map(json.loads, HISTORY.read_text().splitlines()))


def test_report_is_judged_alike_and_keeps_its_keys(tmp_path):
    jsonschema.validate(REPORT, SCHEMA)
    result = CliRunner().invoke(main, ["check", str(SAVED), "--report-dir", str(tmp_path)])
    assert result.exit_code == REPORT["exit_code"] == 1
    again = json.loads((tmp_path / "report.json").read_text())
    assert again.keys() >= REPORT.keys()
    rules = {rule["id"]: rule for rule in again["rules"]}
    for rule in REPORT["rules"]:
        assert rules[rule["id"]].keys() >= rule.keys()
        assert rule["outcome"] in ("skip", rules[rule["id"]]["outcome"])


def test_report_can_be_compared():
    shown = CliRunner().invoke(main, ["compare", str(SAVED), "--format", "markdown"]).stdout
    assert "| not-found-keeps-finalizer | yes | fail" in shown


def test_plan_is_read_without_loss():
    path = RELEASE / "plan.json"
    assert json.loads(load_plan(path).dump()) == json.loads(path.read_text())


def test_known_failures_still_excuse(tmp_path):
    known = f"--known-failures={RELEASE / 'known-failures.yaml'}"
    assert cli(tmp_path, "check", SAVED, known).returncode == 0
    rules = report(tmp_path / "csi-report-check")["rules"]
    known = [rule["id"] for rule in rules if rule["known_failure"]]
    assert known == ["not-found-keeps-finalizer", "not-found-retried"]


def test_mock_config_means_the_same():
    understood = python("-m", "mockdriver", "check-config", RELEASE / "mock.yaml").stdout
    released = json.loads((RELEASE / "mock-understood.json").read_text())
    assert {key: json.loads(understood)[key] for key in released} == released


def test_mock_state_opens_whole(tmp_path):
    saved = json.loads((RELEASE / "state.json").read_text())["volumes"]
    made = saved[1]["id"]
    copy = shutil.copy(RELEASE / "state.json", tmp_path)
    for _ in range(2):  # The second start reads whatever the first one wrote.
        with MockDriver(state_file=copy) as mock:
            volumes, caller = mock.state().volumes, Caller(mock.endpoint)
            assert {
                id: (v.name, v.capacity_bytes, v.published_to) for id, v in volumes.items()
            } == {v["id"]: (v["name"], v["capacity_bytes"], tuple(v["attachments"])) for v in saved}
            again = caller.create("made", capacity_range={"required_bytes": 2**31})
            assert again.volume.volume_id == made
            writable = {"node_id": "node-2", "volume_capability": capability()}
            assert caller.code(PUBLISH, volume_id="vol-1", **writable) == "ALREADY_EXISTS"
            source = {"volume": {"volume_id": made}}
            clone = caller.create("clone", volume_content_source=source).volume
            assert (clone.volume_id, clone.content_source.volume.volume_id) == (
                saved[2]["id"],
                made,
            )
            for path in (*saved[1]["staged"], *saved[1]["targets"]):
                assert caller.code("NodeGetVolumeStats", volume_id=made, volume_path=path) == "OK"
