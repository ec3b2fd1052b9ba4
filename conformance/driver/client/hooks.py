"""The vendor's commands for what CSI cannot do or see."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Literal

from conformance.driver.client.waiting import Wait
from conformance.errors import CannotRun, Stalled, UsageError
from conformance.process.children import Child
from conformance.process.commands import require_program
from conformance.recording.log import EventLog
from conformance.report.text import clipped
from mockdriver.support.spelling import did_you_mean, find, show_key

NAMES = (
    *("is-attached", "detach", "delete-volume", "create-node", "delete-node", "stop-node"),
    *("break-backend", "mend-backend", "restart-driver"),
)
_MAY_START_PROGRAMS = NAMES[-3:]
MAX_OUTPUT_BYTES = 1024 * 1024
_PAUSES = (0.1, 1.0)

Attachment = Literal["attached", "detached", "changing"]
_ATTACHMENTS: dict[int, Attachment] = {0: "attached", 1: "detached", 3: "changing"}


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str = ""
    stderr: str = ""


class HookFailed(Stalled):
    """A hook ran to its end, and reported an error."""


Hook = Callable[..., Result]
"""Its arguments are the IDs of the volume and the node, or a new node's name."""


@dataclass(frozen=True)
class HookCommand:
    name: str
    argv: tuple[str, ...]
    timeout: float
    environment: Mapping[str, str] | None = None
    may_daemonize: bool = False
    """Whether what it starts may outlive it, once it has succeeded."""
    debug: bool = False

    def __call__(self, *ids: str) -> Result:
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            try:
                child = Child([*self.argv, *ids], stdout, env=self.environment, stderr=stderr)
            except (OSError, ValueError) as error:
                return Result(127, stderr=f"it could not start: {error}")
            try:
                status = self._wait(child)
                if status == 0 and self.may_daemonize:
                    child.disown()
            finally:
                child.kill()
            return Result(status, _read(stdout), _read(stderr))

    def _wait(self, child: Child) -> int:
        wait = Wait(f"the {self.name} hook", self.debug)
        while not wait.outlasts(self.timeout):
            if (status := child.wait(wait.pause(self.timeout))) is not None:
                return status
        raise Stalled(f"the {self.name} hook outlasted --call-timeout, and was killed")


def parse_hooks(
    commands: Mapping[str, Sequence[str]],
    timeout: float,
    names: Sequence[str] = NAMES,
    debug: bool = False,
) -> dict[str, HookCommand]:
    hooks: dict[str, HookCommand] = {}
    for given, argv in commands.items():
        if (name := find(given, names)) is None:
            # With its NAME= forgotten, this is the start of a command, which may hold a password.
            advice = f"write NAME=COMMAND with one of {', '.join(names)}"
            raise UsageError(f"--hook {show_key(given)}: {did_you_mean(given, names, advice)}")
        if name in hooks:
            raise UsageError(f"--hook {name} is given twice")
        require_program(argv, f"--hook {name}")
        hooks[name] = HookCommand(
            name,
            tuple(argv),
            timeout,
            may_daemonize=name in _MAY_START_PROGRAMS,
            debug=debug,
        )
    if "create-node" in hooks and "delete-node" not in hooks:
        raise UsageError("--hook create-node needs --hook delete-node, or its nodes would remain")
    if "stop-node" in hooks and "create-node" not in hooks:
        raise UsageError("--hook stop-node needs --hook create-node: it stops only nodes from that")
    if ("break-backend" in hooks) != ("mend-backend" in hooks):
        raise UsageError("--hook break-backend and --hook mend-backend need each other")
    return hooks


class Hooks:
    """Runs hooks for one case, and logs what they print."""

    def __init__(
        self, hooks: Mapping[str, Hook], log: EventLog, hide: Callable[[str], str] | None = None
    ) -> None:
        self._hide = hide or log.redactor.text
        self._hooks = hooks
        self._log = log

    def __contains__(self, name: str) -> bool:
        return name in self._hooks

    def require(self, *names: str) -> None:
        if lacking := [f"--hook {name}=COMMAND" for name in names if name not in self]:
            raise CannotRun(f"needs {' and '.join(lacking)}")

    def attachment(self, volume: str, node: str) -> Attachment:
        """The back end may refuse a request now and then, so is-attached gets three tries."""
        for pause in _PAUSES:
            with suppress(HookFailed):
                return self._ask(volume, node)
            time.sleep(pause)
        return self._ask(volume, node)

    def _ask(self, volume: str, node: str) -> Attachment:
        result = self.run("is-attached", volume, node, allowed=tuple(_ATTACHMENTS))
        # A script that dies of an exception exits with 1 too.
        if result.status == 1 and (complaint := self._hide(result.stderr).strip()):
            raise HookFailed(
                "the is-attached hook exited with 1 but wrote to stderr, as a crash does: "
                + clipped(complaint.splitlines()[-1], 300)
            )
        return _ATTACHMENTS[result.status]

    def run(self, name: str, *ids: str, allowed: tuple[int, ...] = (0,)) -> Result:
        self.require(name)
        result = self._hooks[name](*ids)
        output = self._hide(f"{result.stdout}\n{result.stderr}").strip()
        call = self._log.redactor.id(" ".join([name, *ids]))
        self._log.note(f"hook {call}: exit {result.status}\n{clipped(output, 4000)}".strip())
        if result.status not in allowed:
            last = "".join(f": {clipped(line, 300)}" for line in output.splitlines()[-1:])
            raise HookFailed(f"the hook `{call}` exited with {result.status}{last}")
        return result


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    data = file.read(MAX_OUTPUT_BYTES)
    if len(data) == MAX_OUTPUT_BYTES:
        data = data.rpartition(b"\n")[0]  # Half a secret would get past the redaction.
    return data.decode("utf-8-sig", errors="replace")
