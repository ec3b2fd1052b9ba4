"""The soak finds planted bugs, and nothing in the reference attacher."""

import signal
import subprocess

import pytest

from tests.support import attachers
from tests.support.running import CLI, cli, outcomes, report


@pytest.mark.slow
def test_a_soak_with_faults_finds_nothing_in_the_reference_attacher(tmp_path):
    result = cli(tmp_path, "soak", "--volumes=40", "--fault-rate=0.3", "--profile=strict")
    assert result.returncode == 0, result.stdout + result.stderr
    figures = report(tmp_path / "csi-report")["sections"]["soak"]
    assert (figures["volumes"], figures["nodes"]) == (40, 4)
    assert figures["failed_calls"] > 10
    counts = "extra_publishes", "extra_unpublishes", "leaked_attachments", "stuck_objects"
    assert [figures[count] for count in counts] == [0, 0, 0, 0]
    assert 0 < figures["detach"]["p50"] <= figures["detach"]["p99"]
    assert "<polyline" in (tmp_path / "csi-report/report.html").read_text()


@pytest.mark.parametrize(
    ("variant", "count", "rule"),
    [
        ("UnpublishesTwice", "extra_unpublishes", "unpublish-once"),
        ("NeverUnpublishes", "leaked_attachments", "detach-completes"),
        ("NeverAttaches", "never_attached", "attach-needs-ok"),
        ("NeverReleases", "stuck_objects", "detach-completes"),
        ("CrashesInEveryDetach", "stuck_objects", "restart-converges"),
    ],
)
@pytest.mark.slow
def test_a_soak_counts_what_a_broken_attacher_does(tmp_path, variant, count, rule):
    options = "--volumes=12", "--time-scale=0.3", "--command", attachers.command(variant)
    assert cli(tmp_path, "soak", *options).returncode == 1
    assert report(tmp_path / "csi-report")["sections"]["soak"][count] == 12
    assert rule in outcomes(tmp_path / "csi-report", "fail")


@pytest.mark.slow
def test_an_interrupted_soak_writes_its_report(tmp_path):
    argv = [*CLI, "soak", "--volumes=2000"]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("creating PVs") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 3
    assert report(tmp_path / "csi-report")["interrupted"]
