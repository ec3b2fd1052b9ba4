"""Child processes and folders that never outlive this process."""

import atexit
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from conformance.process import reaper
from conformance.process.threads import ThreadStates
from conformance.report.text import printable
from mockdriver.support.sockets import make_socket_folder

MAX_LOG_BYTES = 1024 * 1024
NOBODY = 65534
_NOT_INHERITED = ("KUBERNETES_SERVICE_", "KUBERNETES_MASTER", "ETCD_", "CSI_MOCK_TOKEN")

_lock = threading.Lock()
_reaper: subprocess.Popen[bytes] | None = None


class Child:
    """A program in a session of its own, with its output appended to `log`, or to `stderr`."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        log: Path | IO[bytes],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stderr: IO[bytes] | None = None,
        no_root: bool = False,
    ) -> None:
        """With `no_root`, root starts it as `NOBODY`. `argv[0]` must then be a path."""
        _tell_reaper(False, 0)  # Start the reaper first, so that it misses no child.
        with contextlib.ExitStack() as stack:
            output = stack.enter_context(log.open("ab")) if isinstance(log, Path) else log
            options: dict[str, Any] = {}
            if no_root and os.geteuid() == 0:
                # By its descriptor, since root's folders are closed to other users.
                program = stack.enter_context(Path(argv[0]).open("rb")).fileno()
                options = {"executable": f"/proc/self/fd/{program}", "pass_fds": [program]}
                options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=stderr or subprocess.STDOUT,
                cwd=cwd,
                env=env,
                start_new_session=True,
                **options,
            )
        self.pid = self._process.pid
        self._killed = False
        self._threads = ThreadStates(self.pid)
        _tell_reaper(True, self.pid)

    def poll(self) -> int | None:
        return self._process.poll()

    def wait(self, timeout: float | None = None) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode

    def runnable(self) -> bool:
        """Whether it or a child of it is running or waits for a core. Only Linux tells."""
        return self._threads.any_in(b"RD")

    def stopped(self) -> bool:
        """Whether a debugger or a signal has stopped it, or a child of it. Only Linux tells."""
        return self._threads.any_in(b"Tt")

    def disown(self) -> None:
        """After it has exited, leave running whatever it started. `kill` then does nothing."""
        self._killed = True
        self._threads.close()
        _tell_reaper(False, self.pid)

    def terminate(self) -> None:
        """Send SIGTERM to its process group, since a wrapper script would not pass it on."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGTERM)

    def kill(self) -> None:
        """Kill the whole session, so that a wrapper script leaves nothing behind."""
        if not self._killed:
            self._killed = True
            self._threads.close()
            reaper.kill_session(self.pid)
            self._process.wait()
            _tell_reaper(False, self.pid)


def child_environment(**variables: str) -> dict[str, str]:
    """This process's environment, without the variables for proxies, clusters and etcd."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(_NOT_INHERITED)
    } | variables


@contextlib.contextmanager
def remove_on_exit(directory: Path) -> Iterator[Path]:
    _tell_reaper(True, str(directory))
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        _tell_reaper(False, str(directory))


def private_directory() -> contextlib.AbstractContextManager[Path]:
    """A folder that only this user can enter, with a path that is fit for sockets."""
    return remove_on_exit(make_socket_folder("csi-"))


def cut_mark(size: int) -> str:
    return f"[csi-conformance left out {size:,} bytes of this log here]\n"


def last_output(text: str) -> str:
    """The last lines of a program's output, to append to an error message."""
    tail = [f"  {printable(line[:400])}" for line in text.splitlines() if line.strip()][-12:]
    return "\n".join([" Its last output:", *tail]) if tail else " It printed nothing."


def wait_for_reaper() -> None:
    """The last act of a process: have the reaper clean up, and end."""
    if _reaper:
        _reaper.communicate()


def _tell_reaper(keep: bool, item: int | str) -> None:
    global _reaper
    with _lock:
        if _reaper is None:
            _reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                bufsize=0,
            )
            atexit.register(wait_for_reaper)
        assert _reaper.stdin
        with contextlib.suppress(BrokenPipeError, ValueError):
            _reaper.stdin.write(json.dumps([keep, item]).encode() + b"\n")
