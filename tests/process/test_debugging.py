"""--debug: a breakpoint is no failure, and the case can be looked at before its clean-up."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from conformance.history.events import CSI_NODE
from conformance.kube.client import connect
from conformance.kube.kubeconfig import load_cluster
from mockdriver import Client
from mockdriver.support import loop
from tests.support import attachers
from tests.support.cluster import eventually
from tests.support.running import CLI, outcomes, read_until, run


def debugging(directory, variant, case):
    options = ["--case", case, "--debug", "--time-scale=0.2", "--command"]
    return subprocess.Popen(
        [*CLI, "attacher", *options, attachers.command(variant)],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.slow
def test_a_stopped_attacher_passes_and_the_printed_addresses_work(tmp_path):
    with debugging(tmp_path, "StopsAtABreakpoint", "not-found-then-ok-volume-alone") as process:
        said = read_until(process, "attacher | stopping")
        attacher = psutil.Process(int(re.search(r"stopping (\d+)", said)[1]))
        eventually(lambda: attacher.status() == psutil.STATUS_STOPPED)
        time.sleep(3)  # Three times as long as a wait lasts at this time scale.
        os.kill(attacher.pid, signal.SIGCONT)
        said += read_until(process, "Press Enter")
        assert "Still waiting" not in said
        assert "driver    ControllerUnpublishVolume(vol-1, node-1) -> NOT_FOUND" in said

        kubeconfig = Path(re.search("kubeconfig: (.*)", said)[1])
        api = loop.run(connect(load_cluster(kubeconfig, None, tmp_path).cluster))
        nodes = loop.run(api.request("GET", api.path(CSI_NODE)))["items"]
        loop.run(api.aclose())
        with Client(re.search("mock control: (.*)", said)[1]) as mock:
            assert (len(nodes), list(mock.state().volumes)) == (2, ["vol-1", "vol-2"])
        process.communicate("\n")
    assert process.returncode == 0
    assert "not-found-retried" in outcomes(tmp_path / "csi-report", "pass")
    assert not kubeconfig.exists()


@pytest.mark.slow
def test_only_the_user_gives_up_waiting(tmp_path):
    with debugging(tmp_path, "NeverReleases", "detach-alone") as process:
        read_until(process, "Still waiting for")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.communicate()  # The end of the input counts as Enter, each time.
    assert process.returncode == 1


def test_under_pytest_it_needs_the_terminal(tmp_path):
    result = run(
        tmp_path, sys.executable, "-m", "pytest", "--pyargs", "conformance.driver", "--csi-debug"
    )
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "run pytest with -s" in result.stdout + result.stderr
