"""What commit 8484178 released keeps working, and what users stored with it opens whole.

Never regenerate the folder `8484178`: a later release gets one beside it.
"""

import json
import shutil
from pathlib import Path

from click.testing import CliRunner

from conformance.cli import main
from conformance.explore.plan import load_plan
from mockdriver import MockDriver
from tests.mockdriver.caller import PUBLISH, Caller, capability, python
from tests.support.running import ROOT, cli, report

RELEASE = Path(__file__).with_name("8484178")
SAVED = RELEASE / "report"
HISTORY = SAVED / "cases/not-found-then-ok-volume-alone/history.jsonl"


def test_exit_codes(tmp_path):
    passing = ROOT / "tests/released/9ac0d72/orchestrator-report"
    assert cli(tmp_path, "check", passing).returncode == 0
    assert cli(tmp_path, "check", HISTORY).returncode == 1
    assert cli(tmp_path, "check", HISTORY, "--profile=none").returncode == 2
    assert cli(tmp_path, "check", passing, "--require-complete").returncode == 3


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
