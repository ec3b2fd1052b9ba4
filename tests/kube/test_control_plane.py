"""A control plane that dies is our failure, and never the attacher's."""

import contextlib
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from conformance.errors import SetupError
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.client import ApiError, connect
from conformance.kube.control_plane import ControlPlane, control_plane
from mockdriver.support.loop import run
from tests.support.cluster import eventually
from tests.support.running import CLI

pytestmark = pytest.mark.slow


def programs_of(parent, name):
    found = []
    for child in parent.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [child] if child.name() == name else []
    return found


def test_a_dead_api_server_is_named_to_every_process_and_at_the_end():
    others = programs_of(psutil.Process(), "kube-apiserver")
    named = "kube-apiserver was killed by signal 9 during the run. Its last output:\n  "
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(control_plane(control_plane_programs(Cache(), None)))
        api = run(connect(ControlPlane(plane.server, plane.credentials).cluster()))
        stack.callback(lambda: run(api.aclose()))
        assert plane.cause_of_death() == ""
        (server,) = set(programs_of(psutil.Process(), "kube-apiserver")) - set(others)
        server.kill()
        eventually(plane.cause_of_death)
        with pytest.raises(ApiError, match=named):
            run(api.request("GET", "/version"))
        with pytest.raises(SetupError, match=named):
            stack.close()


@pytest.mark.parametrize(
    ("early", "path"),
    [
        (True, "/apis/storage.k8s.io/v1/volumeattachments"),
        (False, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user"),
    ],
)
def test_what_a_run_needs_is_there_from_the_first_moment(early, path):
    with control_plane(control_plane_programs(Cache(), None), early=early) as plane:
        api = run(connect(plane.cluster()))
        try:
            assert run(api.request("GET", path))["apiVersion"] in path
        finally:
            run(api.aclose())


def test_a_disk_with_too_little_room_for_etcd_is_one_line(tmp_path):
    etcd = tmp_path / "etcd"
    etcd.write_text("#!/bin/sh\necho 'create wal error: no space left on device'; seq 50; exit 2\n")
    etcd.chmod(0o755)
    programs = replace(control_plane_programs(Cache(), None), etcd=etcd)
    full = "^the disk that holds .* is full; make room, or set TMPDIR$"
    with pytest.raises(SetupError, match=full), control_plane(programs):
        pass


def test_a_run_whose_etcd_dies_exits_with_2_and_names_it(tmp_path):
    # The attacher's first start is the trial, and its second is the first case's.
    (tmp_path / "attacher").write_text('echo >> starts\nexec "$@"\n')
    reference = f"{sys.executable} -m conformance.reference"
    command = f"sh attacher {reference} --csi-address={{csi_socket}} --kubeconfig={{kubeconfig}}"
    (starts := tmp_path / "starts").touch()
    argv = [*CLI, "attacher", "-n0", "--command", command]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: len(starts.read_text()) > 1 or process.poll() is not None, 120)
        programs_of(psutil.Process(process.pid), "etcd")[0].kill()
        said = process.communicate()[1]
    assert process.returncode == 2
    assert "etcd was killed by signal 9 during the run. Its last output:" in said
    assert "Traceback" not in said
