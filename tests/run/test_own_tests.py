"""Users' own tests, in a folder that has nothing of ours."""

import re

import pytest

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
    result = pytest_in(tmp_path, "-n2")
    assert result.returncode == 0, result.stdout
    assert f"{GUIDE.count('def test_')} passed" in result.stdout
    assert "Verdict" not in result.stdout


@pytest.mark.slow
def test_failures_are_explained_and_leave_the_verdict_alone(tmp_path):
    (tmp_path / "test_ours.py").write_text(EXAMPLES[0] + MORE)
    result = pytest_in(
        tmp_path,
        *("test_ours.py", "--pyargs", "conformance.attacher", "--csi-case=node-replaced"),
        *("--csi-command", attachers.command("ReleasesOnNotFound"), "--csi-report-dir=r"),
    )
    assert result.returncode == 1
    assert "4 failed, 2 passed" in result.stdout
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
        "test_a_detach_survives_a_restart": "pass",
        "test_wrong": "fail",
        "test_unsafe": "fail",
        "test_idle_fault": "inconclusive",
    }
    assert report(tmp_path / "r")["verdict"] == "partial"
    assert (tmp_path / "r/report.html").read_text().count('id="own-test-') == 5
    assert cli(tmp_path, "check", "r/cases").returncode == 0


@pytest.mark.parametrize("arguments", [["test_ours.py"], ["--pyargs", "conformance.driver"]])
def test_a_package_that_hides_ours_is_named_in_one_line(tmp_path, arguments):
    (tmp_path / "conformance").mkdir()
    (tmp_path / "conformance/__init__.py").touch()
    (tmp_path / "test_ours.py").write_text("def test_it(csi_driver): pass")
    result = pytest_in(tmp_path, *arguments)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    (line,) = result.stderr.strip().splitlines()
    assert "__init__.py hides csi-conformance's package" in line
