"""The files through which the processes of one run talk, in a folder that only its user reads."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from conformance.history.events import Recording, Subject, SuiteName
from conformance.history.jsonl import dump_lines, parse_lines
from conformance.report.results import case_folder
from conformance.run.suite import Prepared


@dataclass(frozen=True)
class Selection:
    """The names of what is to run, for each suite that was collected."""

    cases: dict[SuiteName, list[str]] = field(default_factory=dict)
    own_tests: dict[SuiteName, list[str]] = field(default_factory=dict)


class Store:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self.directory = directory

    def suite_directory(self, suite: SuiteName) -> Path:
        path = self.directory / suite
        path.mkdir(exist_ok=True)
        return path

    def save_selection(self, selection: Selection) -> None:
        self._write(self.directory / "selection.json", json.dumps(asdict(selection)))

    def selection(self) -> Selection:
        path = self.directory / "selection.json"
        return Selection(**json.loads(path.read_text())) if path.exists() else Selection()

    def save_prepared(self, suite: SuiteName, prepared: Prepared) -> None:
        self._write(self.suite_directory(suite) / "prepared.json", json.dumps(asdict(prepared)))

    def prepared(self, suite: SuiteName) -> Prepared:
        saved = json.loads((self.directory / suite / "prepared.json").read_text())
        return Prepared(Subject(**saved["subject"]), saved["shared"], saved["versions"])

    def save_recording(self, suite: SuiteName, case: str, recording: Recording) -> None:
        saved = {"history": list(dump_lines(recording.history)), "log": recording.log}
        self._write(self._case_file(suite, case), json.dumps(saved))

    def recording(self, suite: SuiteName, case: str) -> Recording | None:
        if not (path := self._case_file(suite, case)).exists():
            return None
        saved = json.loads(path.read_text())
        return Recording(parse_lines(saved["history"]), saved["log"])

    def ask_to_stop(self) -> None:
        with suppress(OSError):  # On a full disk, workers stop at the end of their case.
            (self.directory / "stop").touch()

    def asked_to_stop(self) -> bool:
        return (self.directory / "stop").exists()

    def _case_file(self, suite: SuiteName, case: str) -> Path:
        return self.suite_directory(suite) / f"{Path(case_folder(case)).name}.case"

    @staticmethod
    def _write(path: Path, text: str) -> None:
        # Another process may be reading, or this one may be interrupted half-way.
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(path)
