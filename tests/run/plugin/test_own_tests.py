"""Users' own tests, in a folder that has nothing of ours."""

import re

import pytest

from mockdriver import MockDriver
from tests.support import attachers
from tests.support.running import ROOT, cli, pytest_in, report

GUIDE = (ROOT / "docs/own-tests.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
MORE = """
def test_wrong(csi_attacher):
    assert csi_attacher.attached_volume().released

def test_unsafe(csi_attacher):
    volume = csi_attacher.attached_volume()
    csi_attacher.driver.fail_unpublish(volume, "NOT_FOUND", times=1)
    volume.delete_attachment()
    csi_attacher.settle()

def test_idle_fault(csi_attacher):
    csi_attacher.driver.fail_unpublish(csi_attacher.attached_volume(), "INTERNAL")

@pytest.mark.csi_rules("not-found-retryed")
def test_misspelt(csi_attacher):
    raise SystemExit
"""


def own_outcomes(folder):
    return {
        test["name"].partition("::")[2]: test["outcome"] for test in report(folder)["own_tests"]
    }


@pytest.mark.slow
def test_the_guides_examples_pass_on_the_built_in_subjects(tmp_path):
    for number, example in enumerate(EXAMPLES):
        (tmp_path / f"test_{number}.py").write_text(example)
    result = pytest_in(tmp_path, "-n2", "--csi-report-dir=r")
    assert result.returncode == 0, result.stdout
    assert f"{GUIDE.count('def test_')} passed" in result.stdout
    assert "Verdict" not in result.stdout
    for folder in (tmp_path / "r/attacher", tmp_path / "r/driver"):
        assert (report(folder)["verdict"], report(folder)["exit_code"]) == ("partial", 0)
        assert not re.search("<(error|failure)", (folder / "junit.xml").read_text())


@pytest.mark.slow
def test_failures_are_explained_and_leave_the_verdict_alone(tmp_path):
    (tmp_path / "test_ours.py").write_text(EXAMPLES[0] + MORE)
    result = pytest_in(
        tmp_path,
        *("test_ours.py", "--pyargs", "conformance.attacher", "--csi-case=node-replaced"),
        *("--csi-command", attachers.command("ReleasesOnNotFound"), "--csi-report-dir=r"),
    )
    assert result.returncode == 1
    assert "4 failed, 1 passed" in result.stdout
    for part in (
        "FAIL not-found-retried",
        "FAIL not-found-keeps-finalizer",
        "never fired",
        "did you mean 'not-found-retried'?",
        "Captured CSI history call",
        "ControllerPublishVolume(vol-1, node-1) -> OK",
    ):
        assert part in result.stdout
    assert own_outcomes(tmp_path / "r") == {
        "test_our_bug": "fail",
        "test_wrong": "fail",
        "test_unsafe": "fail",
        "test_idle_fault": "inconclusive",
    }
    assert report(tmp_path / "r")["verdict"] == "partial"
    assert (tmp_path / "r/report.html").read_text().count('id="own-test-') == 4
    assert cli(tmp_path, "check", "r/cases").returncode == 0


DRIVER_TESTS = """
import pytest
attempts = []

@pytest.fixture
def skipping(csi_driver):
    csi_driver.attached_volume(csi_driver.node)
    pytest.skip("in a fixture")

def test_skipped(csi_driver):
    csi_driver.attached_volume(csi_driver.node)
    pytest.skip("in the body")

def test_skipped_early(skipping): ...

def test_flaky(csi_driver, request):
    attempts.append(csi_driver.attached_volume(csi_driver.node))
    assert len(attempts) == 2

def test_nothing_is_left(csi_driver):
    from mockdriver import Client
    with Client(CONTROL) as mock:
        assert mock.state().volumes == {}
"""


@pytest.mark.slow
def test_a_skipped_or_rerun_test_is_cleaned_up_before_the_next(tmp_path):
    with MockDriver() as mock:
        (tmp_path / "test_ours.py").write_text(DRIVER_TESTS.replace("CONTROL", repr(mock.control)))
        options = f"--csi-endpoint={mock.endpoint}", "--csi-report-dir=r", "--reruns=1"
        result = pytest_in(tmp_path, *options)
    assert "2 passed, 2 skipped, 1 rerun" in result.stdout, result.stdout
    outcomes = {"test_skipped": "skip", "test_flaky": "pass", "test_nothing_is_left": "pass"}
    assert own_outcomes(tmp_path / "r") == outcomes


@pytest.mark.slow
def test_a_known_failure_excuses_a_safety_rule_which_also_sees_what_follows_settle(tmp_path):
    (tmp_path / "known.yaml").write_text("not-found-keeps-finalizer: we know")
    (tmp_path / "test_ours.py").write_text(
        "def test_late(csi_attacher):\n"
        "    volume = csi_attacher.attached_volume()\n"
        "    csi_attacher.settle()\n"
        "    csi_attacher.attacher.restart()\n"
        "    csi_attacher.catch_up()\n"
        "def test_unsafe(csi_attacher):\n"
        "    volume = csi_attacher.attached_volume()\n"
        "    csi_attacher.driver.fail_unpublish(volume, 'NOT_FOUND', times=1)\n"
        "    volume.delete_attachment()\n"
        "    csi_attacher.settle()\n"
    )
    command = attachers.command("ReleasesOnNotFound")
    options = "--csi-known-failures=known.yaml", "--csi-report-dir=r"
    result = pytest_in(tmp_path, "--csi-command", command, *options)
    assert "1 passed, 1 xfailed" in result.stdout, result.stdout
    assert "<failure" not in (tmp_path / "r/junit.xml").read_text()
    (late,) = tmp_path.glob("r/cases/*test_late*/history.jsonl")
    assert "GetPluginInfo" in late.read_text().rpartition('"action": "final"')[2]


@pytest.mark.parametrize("arguments", [["test_ours.py"], ["--pyargs", "conformance.driver"]])
def test_a_package_that_hides_ours_is_named_in_one_line(tmp_path, arguments):
    (tmp_path / "conformance").mkdir()
    (tmp_path / "conformance/__init__.py").touch()
    (tmp_path / "test_ours.py").write_text("def test_it(csi_driver): pass")
    result = pytest_in(tmp_path, *arguments)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    (line,) = result.stderr.strip().splitlines()
    assert "__init__.py hides csi-conformance's package" in line
