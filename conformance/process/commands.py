"""The commands that users give: their words, and whether they can be started."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence

from conformance.errors import UsageError

_QUOTED_OR_ESCAPED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\\r\n|\\.""", re.DOTALL)


def split_command(text: str) -> tuple[str, ...]:
    """The words, as a shell would split them. Raises ValueError."""
    # Unlike a shell, shlex keeps a line break that has a backslash before it.
    joined = _QUOTED_OR_ESCAPED.sub(
        lambda part: part[0] if part[0][0] == "'" else re.sub(r"\\\r?\n|(\\.)", r"\1", part[0]),
        text,
    )
    program, *arguments = shlex.split(joined) or [""]
    if not program:
        raise ValueError("it has no command")
    return os.path.expanduser(program), *arguments  # noqa: PTH111 (Path would drop "./")


def require_program(words: Sequence[str], option: str) -> None:
    """Raise `UsageError` unless the command can be started."""
    if shutil.which(program := words[0]):
        return
    if re.match(r"\w+=", program):  # Its value may be a password.
        name = program.partition("=")[0]
        raise UsageError(f"{option}: no shell runs it, so write `env {name}=... PROGRAM`")
    if not os.access(program, os.F_OK):
        raise UsageError(f"{option}: {program} was not found")
    if os.sep in program:
        raise UsageError(f"{option}: {program} is not an executable file")
    raise UsageError(f"{option}: {program} was not found; did you mean ./{program}?")
