"""The suite's end of `guard.py`: one kubelet's namespaces, and a folder that both sides see."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from conformance.errors import SetupError
from conformance.orchestrator.nodes import guard
from conformance.process.children import Child, private_directory

_ANSWER_SECONDS = 60
_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
"""For each sysctl, the value that forbids the namespaces and one that allows them."""


class NoNamespaces(SetupError):
    """This host does not let a kubelet be confined, so none is started."""


class Sandbox:
    def __init__(self, folder: Path, child: Child, connection: socket.socket) -> None:
        self.folder, self.child = folder, child
        self._connection, self._answers = connection, connection.makefile("rb")

    def share(self, name: str) -> Path:
        """Let the kubelet use this entry of the folder, and say where it finds it."""
        if os.geteuid() == 0:
            os.chown(self.folder / name, guard.NOBODY, guard.NOBODY, follow_symlinks=False)
        return guard.SHARED / name

    def ask(self, verb: str, *arguments: object) -> Any:
        """Call a method of `guard.Guard`. None of them waits, so an event loop may do this."""
        try:
            self._connection.sendall(json.dumps([verb, *arguments]).encode() + b"\n")
            error, result = self.answer()
        except OSError as lost:
            error, result = str(lost), None
        if error:
            raise SetupError(f"the kubelet's sandbox failed at `{verb}`: {error}")
        return result

    def answer(self) -> tuple[str, Any]:
        error, result = json.loads(self._answers.readline() or '["its process has ended", null]')
        return error, result

    def close(self) -> None:
        self._answers.close()
        self._connection.close()


@contextmanager
def open_sandbox(program: Path, output: Path | IO[bytes]) -> Iterator[Sandbox]:
    """Make the namespaces in which `program` may be started, or raise `NoNamespaces`."""
    if sys.platform != "linux":
        raise NoNamespaces("--kubelet real needs the user and mount namespaces of Linux")
    with ExitStack() as stack:
        # Only the inner folder may become `nobody`'s. The outer one keeps its other processes out.
        folder = stack.enter_context(private_directory()) / "node"
        (folder / guard.REGISTRY).mkdir(parents=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / guard.SOCKET))
            listener.listen()
            listener.settimeout(_ANSWER_SECONDS)
            if os.geteuid() == 0:
                _give_to_nobody(folder, folder / guard.REGISTRY)
            child = Child([sys.executable, "-I", "-S", guard.__file__, program, folder], output)
            stack.callback(child.kill)
            try:
                connection = listener.accept()[0]
            except TimeoutError:
                raise SetupError(f"the sandbox for {program} did not start") from None
        connection.settimeout(_ANSWER_SECONDS)
        sandbox = Sandbox(folder, child, connection)
        stack.callback(sandbox.close)
        if error := sandbox.answer()[0]:
            raise NoNamespaces(_refusal(error))
        if error := sandbox.answer()[0]:
            raise NoNamespaces(f"a kubelet could change this host, so none is started: {error}")
        yield sandbox


def require_namespaces() -> None:
    """Make a sandbox and start nothing in it, to refuse a run before it downloads anything."""
    with open_sandbox(Path(os.devnull), Path(os.devnull)):
        pass


def _give_to_nobody(*paths: Path) -> None:
    try:
        for path in paths:
            os.chown(path, guard.NOBODY, guard.NOBODY)
    except OSError as error:
        raise NoNamespaces(
            f"--kubelet real must give up root, but cannot use the uid {guard.NOBODY} "
            f"({error.strerror}); run it as an ordinary user"
        ) from None


def _refusal(error: str) -> str:
    advice = "it takes Linux 5.12 or later, and in Docker `--security-opt seccomp=unconfined "
    advice += "--security-opt apparmor=unconfined`"
    for name, (forbids, allows) in _SETTINGS.items():
        path = Path("/proc/sys", *name.split("."))
        if os.access(path, os.R_OK) and path.read_text().strip() == forbids:
            advice = f"`sysctl {name}={allows}` would allow them"
    return (
        f"--kubelet real needs user and mount namespaces, and cannot have them ({error}): {advice}"
    )
