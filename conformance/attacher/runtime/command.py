"""Turns the user's `--command` into the arguments of each start of their attacher."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.errors import SetupError, UsageError
from conformance.process.children import Child, child_environment, private_directory
from conformance.process.commands import require_program
from conformance.process.output import CapturedOutput
from conformance.process.sandbox import open_sandbox, sandbox_environment

SOCKET, KUBECONFIG, FLAGS = "{csi_socket}", "{kubeconfig}", "{attacher_flags}"
REPLICA = "{replica}"
"""In the name of the pod that a manifest's attacher is given."""
_ADDRESSES = ("csi-address", "kubeconfig")
_TUNABLE = (
    *_ADDRESSES,
    "timeout",
    "retry-interval-start",
    "retry-interval-max",
    "reconcile-sync",
    "resync",
    "max-entries",
    "worker-threads",
    "default-fstype",
    "kube-api-qps",
    "kube-api-burst",
    "leader-election",
    "leader-election-namespace",
    "leader-election-lease-duration",
    "leader-election-renew-deadline",
    "leader-election-retry-period",
)
_ELECTION = re.compile(r"(?<![\w-])--?leader-election(?![\w-])(?!=(?i:false|f|0)\b)")
_LISTENER = re.compile(r"((?<![\w-])--?(?:http-endpoint|metrics-address)[=\s\0])[^\s\0]*:\d+")
_ASKING_SECONDS = 10


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    flags: Sequence[str]
    """Those of external-attacher's flags that the program offers and the suite may set."""
    version: str = "unknown"
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those that its manifest sets."""
    sandboxed: bool = False
    """Whether it comes from an image, and so needs a folder from `open_sandbox`."""

    @property
    def always_elects(self) -> bool:
        """Whether the user has switched leader election on."""
        return _ELECTION.search(" ".join(self.words)) is not None

    @property
    def elects(self) -> bool:
        return self.always_elects or "leader-election" in self.flags

    def environment(self, directory: Path, replica: int = 0, **ours: str) -> dict[str, str]:
        its_own = {k: value.replace(REPLICA, str(replica)) for k, value in self.variables.items()}
        inherited = sandbox_environment(directory) if self.sandboxed else child_environment()
        return inherited | ours | its_own

    def argv(
        self, socket: str, kubeconfig: str, tuning: Mapping[str, str], replica: int = 0
    ) -> list[str]:
        values = {"csi-address": socket, "kubeconfig": kubeconfig, **tuning}
        offered = {name: value for name, value in values.items() if name in self.flags}
        flags = [f"--{name}={value}" if value else f"--{name}" for name, value in offered.items()]
        words = [word.replace(REPLICA, str(replica)) for word in self.words]
        return _fill(words, socket, kubeconfig, flags)


def directory_for(*commands: Command | None) -> AbstractContextManager[Path]:
    """A private folder in which all of these can run."""
    return open_sandbox() if any(c and c.sandboxed for c in commands) else private_directory()


def inspect_command(
    words: Sequence[str],
    time_scale: float = 1,
    option: str = "--command",
    variables: Mapping[str, str] | None = None,
    sandboxed: bool = False,
) -> Command:
    """Ask the program which flags it has, since an unknown one makes most attachers exit."""
    require_program(words, option)
    # Copies of the attacher run side by side, so the system chooses the port of each.
    words = _LISTENER.sub(r"\g<1>127.0.0.1:0", "\0".join(words)).split("\0")
    text = " ".join(words)
    command = Command(words, (), variables=variables or {}, sandboxed=sandboxed)
    if SOCKET in text or KUBECONFIG in text:
        if FLAGS not in text:
            return command
    elif taken := [name for name in _ADDRESSES if _mentions(text, name)]:
        raise UsageError(
            f"{option} sets --{taken[0]}, but each case has its own; "
            f"leave it out, or write {SOCKET} and {KUBECONFIG}"
        )
    elif FLAGS not in text:
        command = replace(command, words=[*words, FLAGS])

    usage = _ask(command, "--help", time_scale, option)
    flags = [name for name in _TUNABLE if _mentions(usage, name) and not _mentions(text, name)]
    # Elsewhere -v is a switch, but klog's takes a level.
    if re.search(r"^\s*(-v value|(-v, )?--v \w)", usage, re.MULTILINE) and not _mentions(text, "v"):
        flags.append("v")
    version = None
    if _mentions(usage, "version"):
        version = re.search(
            r"(?<!\S)v?\d+\.\d+[\w.+-]*$", _ask(command, "--version", time_scale, option), re.M
        )
    return replace(command, flags=flags, version=version[0] if version else "unknown")


def _mentions(text: str, flag: str) -> bool:
    return re.search(rf"(?<![\w-])--?{flag}(?![\w-])", text) is not None


def _fill(words: Sequence[str], socket: str, kubeconfig: str, flags: list[str]) -> list[str]:
    argv = []
    for word in words:
        if word == FLAGS:
            argv += flags
        else:
            word = word.replace(SOCKET, socket).replace(KUBECONFIG, kubeconfig)
            argv.append(word.replace(FLAGS, shlex.join(flags)))
    return argv


def _ask(command: Command, flag: str, time_scale: float, option: str) -> str:
    with directory_for(command) as directory, closing(CapturedOutput()) as output:
        # A program that ignores the flag and runs must find no driver and no cluster.
        socket, kubeconfig = str(directory / "csi.sock"), str(directory / "kubeconfig")
        environment = command.environment(directory, KUBECONFIG=kubeconfig)
        argv = _fill(command.words, socket, kubeconfig, [flag])
        try:
            child = Child(argv, output.sink, env=environment, no_root=command.sandboxed)
        except OSError as error:
            raise SetupError(f"{option}: cannot run {argv[0]}: {error.strerror}") from None
        try:
            # On a busy machine, a second in which it only waits for a core counts for little.
            left = _ASKING_SECONDS * time_scale
            while left > 0 and child.wait(1) is None:
                left -= 0.1 if child.runnable() else 1
        finally:
            child.kill()
        return output.text()
