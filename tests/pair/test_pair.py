"""An attacher and a driver together: both are judged, and the right one is blamed."""

import pytest

from mockdriver import Config, Fault, MockDriver
from tests.support import attachers
from tests.support.drivers.launched import arguments
from tests.support.drivers.storage_array import Array
from tests.support.running import cli, outcomes, report

pytestmark = pytest.mark.slow


def pair(directory, config, *options):
    with MockDriver(config) as driver:
        result = cli(directory, "pair", "--endpoint", driver.endpoint, *options)
        assert len(driver.state().volumes) == len(config.volumes)
        calls = driver.calls("ControllerUnpublishVolume")
    stuck = report(directory / "csi-report")["sections"]["pair"]["stuck"]
    return result, {entry["case"]: entry["fault"] for entry in stuck}, calls


def test_nothing_is_stuck_with_a_good_driver_and_its_secret_stays_out_of_the_report(tmp_path):
    secret = "correct-horse-battery"
    sections = "ControllerPublishVolumeSecret", "ControllerUnpublishVolumeSecret"
    (tmp_path / "secrets.yaml").write_text("".join(f"{s}: {{token: {secret}}}\n" for s in sections))
    required = {section.removesuffix("Secret"): {"token": secret} for section in sections}
    busy = [Fault(rpc=rpc, reply="ABORTED", message=f"busy {secret}", times=2) for rpc in required]
    config = Config(required_secrets=required, faults=busy)
    result, stuck, calls = pair(tmp_path, config, "--secrets=secrets.yaml")
    assert (result.returncode, stuck) == (3, {}), result.stdout + result.stderr
    assert "add or change: --hook is-attached." in result.stdout
    assert {call.code for call in calls} == {"OK", "ABORTED"}
    files = [path for path in (tmp_path / "csi-report").rglob("*") if path.is_file()]
    text = "".join(path.read_text() for path in files)
    assert "busy" in text
    assert secret not in text + result.stdout
    assert "Left to `csi-conformance driver`" in result.stdout
    assert report(tmp_path / "csi-report")["subject"]["self_test"]
    assert cli(tmp_path, "check", "csi-report", "--allow-partial").returncode == 0
    first, again = (tmp_path / name for name in ("csi-report", "csi-report-check"))
    assert outcomes(again, "pass", "skip") == outcomes(first, "pass", "skip")


@pytest.mark.parametrize(
    ("config", "case", "rule"),
    [
        (Config(missing_node="not_found"), "missing-node", "unpublish-missing-node-ok"),
        (Config(quirks=["error-when-detached"]), "timed-out-detach", "unpublish-idempotent"),
    ],
)
def test_the_driver_is_blamed_for_its_answer(tmp_path, config, case, rule):
    rules = f"--rule={rule}", "--rule=timeout-retried", "--rule=missing-ok-detaches"
    result, stuck, _ = pair(tmp_path, config, *rules)
    assert (result.returncode, stuck) == (1, {case: "driver"}), result.stdout + result.stderr
    assert outcomes(tmp_path / "csi-report", "fail") == {rule: "fail"}


def test_no_one_is_blamed_for_a_node_id_that_the_suite_made_up(tmp_path):
    malformed = Fault(
        rpc="Controller*ublishVolume", match={"node_id": "node-9*"}, reply="INVALID_ARGUMENT"
    )
    result, stuck, _ = pair(
        tmp_path, Config(faults=[malformed]), "--rule=unpublish-missing-node-ok"
    )
    assert (result.returncode, stuck) == (3, {"missing-node": "set-up"})
    assert "--absent-node-id" in result.stdout


def test_the_attacher_is_blamed_when_the_driver_said_ok(tmp_path):
    options = "--command", attachers.command("NeverReleases"), "--rule=detach-completes"
    result, stuck, _ = pair(tmp_path, Config(), *options)
    assert (result.returncode, stuck) == (1, {"attach-and-detach": "attacher"})
    assert outcomes(tmp_path / "csi-report", "fail") == {"detach-completes": "fail"}


@pytest.mark.slow
def test_a_vendors_other_volumes_stay_out_of_the_histories(tmp_path):
    config = Config(volumes=[f"vendor-{number:0120}" for number in range(28_000)])
    result, _, _ = pair(tmp_path, config, "--rule=detach-completes")
    assert result.returncode == 0, result.stdout + result.stderr
    history = (tmp_path / "csi-report/cases/attach-and-detach/history.jsonl").read_text()
    assert "ListVolumes" in history
    assert "vendor-" not in history


@pytest.mark.slow
def test_a_driver_that_crashes_under_the_attacher_is_blamed(tmp_path):
    with Array() as array:
        options = *arguments(array, "dies-on-missing-host"), "--case=missing-node"
        result = cli(tmp_path, "pair", *options)
        assert array.disks == {}
    assert result.returncode == 1, result.stdout + result.stderr
    assert outcomes(tmp_path / "csi-report", "fail") == {"driver-keeps-running": "fail"}
