"""The files through which pytest's processes talk, in a folder that only their user can read."""

import os
import pickle
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.history.events import Recording, SuiteName
from conformance.report.results import case_folder


@dataclass(frozen=True)
class Selection:
    """The names of what is to run, for each suite that was collected."""

    cases: dict[SuiteName, list[str]] = field(default_factory=dict)
    own_tests: dict[SuiteName, list[str]] = field(default_factory=dict)


class Store:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self.directory = directory

    def save_selection(self, selection: Selection) -> None:
        self._write("selection", selection)

    def selection(self) -> Selection:
        return self._read("selection") or Selection()

    def save_address(self, address: str) -> None:
        """Where the first process serves what it has prepared, whose secrets go in no file."""
        self._write("address", address)

    def address(self) -> str:
        return str(self._read("address"))

    def save_recording(self, suite: SuiteName, case: str, recording: Recording) -> None:
        self._write(_case_file(suite, case), recording)

    def recording(self, suite: SuiteName, case: str) -> Recording | None:
        recording: Recording | None = self._read(_case_file(suite, case))
        return recording

    def ask_to_stop(self) -> None:
        with suppress(OSError):  # On a full disk, workers stop at the end of their case.
            (self.directory / "stop").touch()

    def asked_to_stop(self) -> bool:
        return (self.directory / "stop").exists()

    def _write(self, name: str, value: object) -> None:
        # Another process may be reading, or this one may be interrupted half-way.
        partial = self.directory / f"{name}.{os.getpid()}"
        partial.write_bytes(pickle.dumps(value))
        partial.replace(self.directory / name)

    def _read(self, name: str) -> Any:
        path = self.directory / name
        return pickle.loads(path.read_bytes()) if path.exists() else None


def _case_file(suite: SuiteName, case: str) -> str:
    return f"{suite}-{Path(case_folder(case)).name}.case"
