"""Tells which program a command runs, for a report."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_LAUNCHERS = {"env", "timeout", "nice", "nohup", "setsid", "stdbuf", "taskset", "time", "sudo"}
_INTERPRETERS = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl|java")


class Program(NamedTuple):
    name: str
    checksum: str
    """Empty if no one file is the program, as with `python -m`."""


def program_of(words: Sequence[str]) -> Program:
    """Looks past launchers such as `env` and `timeout`, and past an interpreter to its script."""
    programs = [(position, path) for position, w in enumerate(words) if (path := shutil.which(w))]
    for position, path in programs:
        name = Path(path).name
        if name in _LAUNCHERS:
            continue
        if not _INTERPRETERS.fullmatch(name):
            return Program(name, _checksum(path))
        script = next((word for word in words[position + 1 :] if not word.startswith("-")), "")
        checksum = _checksum(script)
        return Program(Path(script).name if checksum else name, checksum)
    return Program(Path(words[0]).name, "")


def starts_another_program(name: str) -> bool:
    return name in _LAUNCHERS or name == "exec" or _INTERPRETERS.fullmatch(name) is not None


def _checksum(path: str) -> str:
    try:
        if not Path(path).is_file():
            return ""
        with Path(path).open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError:
        return ""
