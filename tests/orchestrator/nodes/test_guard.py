"""What a kubelet could do to the host. A shell takes its place, and only looks."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conformance.errors import SetupError
from conformance.orchestrator.nodes import guard
from conformance.orchestrator.nodes.sandbox import open_sandbox
from tests.orchestrator.namespaces import needs_namespaces

pytestmark = needs_namespaces
SHELL = Path("/bin/sh")
OPEN_AND_WAIT = """
import sys
from pathlib import Path
from conformance.errors import SetupError
from conformance.orchestrator.nodes.sandbox import open_sandbox
try:
    with open_sandbox(Path("/bin/sh"), sys.stderr.buffer) as sandbox:
        sandbox.ask("mount", "/var/lib/kubelet/staged")
        pid = sandbox.ask("start", "-c", "exec sleep 600")
        print(pid, sandbox.child.pid, sandbox.folder, flush=True)
        input()
except SetupError as error:
    sys.exit(str(error))
"""
AS_USER_1000 = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


def wait(done):
    deadline = time.monotonic() + 60
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def printed(tmp_path, script, *mounts):
    with open_sandbox(SHELL, log := tmp_path / "log") as sandbox:
        for path in mounts:
            sandbox.ask("mount", path)
        sandbox.ask("start", "-c", script)
        wait(lambda: sandbox.ask("reap") is not None)
    return log.read_text().split()


def refusal(*launcher):
    argv = [*launcher, sys.executable, "-c", OPEN_AND_WAIT]
    result = subprocess.run(argv, input="\n", capture_output=True, text=True)
    assert not result.stdout, "the program was started"
    [line] = result.stderr.splitlines()
    return line


def test_it_is_not_the_hosts_root_and_gets_none_of_our_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "secret")
    user = str(os.geteuid() or guard.NOBODY)
    assert printed(tmp_path, "cat /proc/self/uid_map; echo $CI_TOKEN") == ["0", user, "1"]


def test_it_can_write_only_to_its_own_tmpfs(tmp_path):
    script = """while read -r _ path kind options _; do
        case $options in rw*) echo "$kind:$path";; esac
    done </proc/self/mounts
    for path in /proc/sys/kernel/panic /proc/sys/vm/overcommit_memory /tmp /dev/shm; do
        test -w $path && echo $path
    done"""
    own = ["/run", "/var/lib", "/var/log", "/var/lib/kubelet/staged"]
    assert printed(tmp_path, script, own[-1]) == [f"tmpfs:{path}" for path in own]


def test_nothing_is_mounted_outside_its_root_folder(tmp_path):
    with pytest.raises(SetupError, match="is outside /var/lib/kubelet"):
        printed(tmp_path, "true", "/var/lib/kubelet/../../../etc")


def test_each_start_is_checked():
    with pytest.raises(guard.Unsafe):
        guard.Guard(program=-1).start()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can disguise itself")
def test_root_under_another_uid_is_refused():
    assert "so it is the host's root" in refusal(*AS_USER_1000)


def test_root_that_cannot_become_nobody_is_refused():
    assert "must give up root" in refusal("unshare", "--user", "--map-root-user")


def test_a_host_that_forbids_namespaces_gets_the_setting():
    forbid = (
        'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'  # Each namespace has its own.
    )
    said = refusal(*AS_USER_1000, "--keep-caps", "sh", "-c", forbid, "-")
    assert "`sysctl user.max_user_namespaces=15000` would allow them" in said


def test_nothing_is_left_after_sigkill():
    def running(pid):
        return os.path.exists(f"/proc/{pid}/ns/mnt")  # noqa: PTH110 (a zombie has no namespace)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OPEN_AND_WAIT], **pipes) as suite:
        *pids, folder = suite.stdout.readline().split()
        assert all(map(running, pids))
        assert "kubelet/staged" not in Path("/proc/self/mounts").read_text()
        suite.kill()
    wait(lambda: not any(map(running, pids)) and not Path(folder).exists())
