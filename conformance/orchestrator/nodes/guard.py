"""The only program that starts a kubelet: `python -I -S guard.py KUBELET FOLDER`.

A kubelet sets `kernel.panic`, `kernel.panic_on_oops` and `vm.overcommit_memory` as it starts. So
this process gives up root, enters user and mount namespaces of its own, and makes the host's
mounts read-only there. `check` proves all that from the kernel's answers before each start.

It then takes JSON lines of `[verb, argument...]` from the socket in FOLDER, and answers each with
`[error, result]`. When the socket closes it kills the kubelet and ends, and the mounts go with the
namespace. Everything is imported and opened first, since `nobody` may be unable to read it.
"""

import ctypes
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path

NOBODY = 65534
SOCKET = "guard.sock"
REGISTRY = "registry"
"""In FOLDER. The kubelet sees it as its `plugins_registry`."""
SHARED = Path("/run/csi-node")
"""Where the kubelet sees FOLDER."""
ROOT = Path("/var/lib/kubelet")
_PRIVATE = ("/run", "/var/lib", "/var/log")
_SYSCTLS = ("kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory")
_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "TMPDIR": "/run",
    # A kubelet that is built with cAdvisor's cloud providers would ask their metadata services.
    "AWS_EC2_METADATA_DISABLED": "true",
    "GCE_METADATA_HOST": "127.0.0.1:0",
}

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE, _MS_SHARED = 0x1000, 0x4000, 0x40000, 0x100000
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 1, 4, 38
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = 442, -100, 0x8000, 1

_libc = ctypes.CDLL(None, use_errno=True)


class Unsafe(Exception):
    """A kubelet that started now could change the host."""


def enter() -> None:
    """Become root of new namespaces, in which only a few tmpfs can be written."""
    if 0 in os.getresuid():
        os.setgroups([])
        os.setresgid(NOBODY, NOBODY, NOBODY)
        os.setresuid(NOBODY, NOBODY, NOBODY)
        _call("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)  # Otherwise root owns /proc/self/uid_map.
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    uid, gid = os.geteuid(), os.getegid()
    _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    Path("/proc/self/setgroups").write_bytes(b"deny")
    Path("/proc/self/uid_map").write_bytes(b"0 %d 1" % uid)
    Path("/proc/self/gid_map").write_bytes(b"0 %d 1" % gid)

    _mount("/", _MS_REC | _MS_PRIVATE)
    _mount("/proc/sys", _MS_BIND | _MS_REC, "/proc/sys")
    read_only = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
    _call("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, b"/", _AT_RECURSIVE, read_only, len(read_only))
    for folder in _PRIVATE:
        _mount(folder, 0, "tmpfs")
    _mount("/var/lib", _MS_SHARED)
    for source, target in ((".", SHARED), (REGISTRY, ROOT / "plugins_registry")):
        target.mkdir(parents=True)
        _mount(target, _MS_BIND, source)
    os.chdir("/")


def check() -> None:
    uid_map = Path("/proc/self/uid_map").read_bytes().split()
    if len(uid_map) != 3 or uid_map[::2] != [b"0", b"1"] or uid_map[1] == b"0":
        raise Unsafe(f"the uid map is '{b' '.join(uid_map).decode()}', not one user without root")
    for name in _SYSCTLS:
        path = Path("/proc/sys", name)
        # The map shows only the parent namespace, whose user may itself be the real root.
        if path.stat().st_uid == os.geteuid():
            raise Unsafe(f"this user owns {path}, so it is the host's root")
        if not os.statvfs(path).f_flag & os.ST_RDONLY:
            raise Unsafe(f"{path} is not read-only")


class Guard:
    """Its public methods are the verbs."""

    def __init__(self, program: int) -> None:
        self._program, self._pid = program, 0

    def start(self, *arguments: str) -> int:
        check()
        if pid := os.fork():
            self._pid = pid
            return pid
        try:
            _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            os.execve(self._program, ["kubelet", *arguments], _ENVIRONMENT)
        except OSError as error:
            print(f"cannot run the kubelet: {error.strerror}", flush=True)
        finally:
            os._exit(126)

    def send_signal(self, number: int) -> None:
        if self._pid:
            os.kill(self._pid, number)

    def reap(self) -> int | None:
        """The kubelet's exit code, the first time that it is asked for after the exit."""
        pid, status = os.waitpid(self._pid, os.WNOHANG) if self._pid else (0, 0)
        if not pid:
            return None
        self._pid = 0
        return os.waitstatus_to_exitcode(status)

    def mount(self, path: str) -> None:
        target = _in_root(path)
        target.mkdir(exist_ok=True)
        if not target.is_mount():
            _mount(target, 0, "tmpfs")

    def unmount(self, path: str) -> None:
        target = _in_root(path)
        if target.is_mount():
            _call("umount2", bytes(target), 0)
        if target.exists():
            target.rmdir()

    def truncate(self, pattern: str) -> int:
        """Empty the kubelet's files that match, and count them."""
        return len([_in_root(str(path)).write_bytes(b"") for path in ROOT.glob(pattern)])


def _in_root(path: str) -> Path:
    if not (resolved := Path(path).resolve()).is_relative_to(ROOT):
        raise Unsafe(f"{path} is outside {ROOT}")
    return resolved


def _mount(target: str | Path, flags: int, source: str = "none") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), b"tmpfs", flags, None)


def _call(function: str, *arguments: int | bytes | None) -> None:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if getattr(_libc, function)(*words) < 0:
        number = ctypes.get_errno()
        name = "mount_setattr" if function == "syscall" else function
        raise OSError(number, f"{name}: {os.strerror(number)}")


def main(program: str, folder: str) -> None:
    guard = Guard(os.open(program, os.O_RDONLY))
    os.chdir(folder)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)

        def answer(verb: Callable[..., object], *arguments: object) -> bool:
            try:
                reply = ["", verb(*arguments)]
            except (OSError, Unsafe) as error:
                reply = [str(error), None]
            connection.sendall(json.dumps(reply).encode() + b"\n")
            return not reply[0]

        if answer(enter) and answer(check):
            for line in connection.makefile("rb"):
                verb, *arguments = json.loads(line)
                answer(getattr(guard, verb), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
