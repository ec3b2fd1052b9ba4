"""Gathers saved histories to be judged again, with what their runs left out.

A case that did not run has no history. Judging only those that did would turn a partial or an
interrupted run into a conformant one, so the rest is taken from the report.json beside them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path

from conformance.errors import UsageError
from conformance.history.events import Doubt, Gap, Header, History, Skip, Subject
from conformance.report.document import SavedCase, SavedReport
from conformance.report.files import case_path
from conformance.report.results import CaseRecord
from conformance.report.saved import read_history, read_report, read_text
from conformance.report.text import printable
from conformance.report.wording import title
from conformance.rules import RULES, rules_of

_SCOPE: Gap = "scope"


@dataclass
class Gathered:
    subject: Subject
    cases: list[CaseRecord]
    sources: list[Path]
    """The real path of every file that was read."""
    versions: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    date: str = ""
    interrupted: bool = False
    covered: set[str] = field(default_factory=set)
    """The rules that the report.json files list, less those that were new to an earlier `check`."""
    reported: bool = False
    """Whether a report.json was found, which lists the cases that have no history here."""


def gather(paths: Iterable[Path]) -> Gathered:
    """Each path is a history, a report.json, or a folder that holds either."""
    files: dict[Path, Path] = {}
    reports: dict[Path, SavedReport] = {}
    for path in paths:
        if folder := _report_folder(path):
            report = reports[folder.resolve()] = read_report(folder / "report.json")
            found = [_history_of(folder, case) for case in report.cases if case.folder]
        else:
            found = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        if not found:
            raise UsageError(printable(f"{path} holds no history"))
        files |= {file.resolve(): file for file in found}

    histories = {real: read_history(file) for real, file in files.items()}
    subject = _one_subject({files[real]: history for real, history in histories.items()})
    cases = []
    for real, history in histories.items():
        saved = False
        if real.parent.parent.name == "cases":
            folder = real.parents[2]
            if folder not in reports and (folder / "report.json").is_file():
                reports[folder] = read_report(folder / "report.json")
            listed = reports[folder].cases if folder in reports else ()
            saved = any(case.folder == f"cases/{real.parent.name}" for case in listed)
        log = real.parent / "subject.log"
        cases.append(CaseRecord(history, read_text(log) if saved and log.is_file() else ""))

    gathered = Gathered(subject, cases, [*files, *(folder / "report.json" for folder in reports)])
    given = {(h.header.case, id) for h in histories.values() for id in h.header.rules}
    for folder, report in reports.items():
        ran = [folder / case.folder / "history.jsonl" for case in report.cases if case.folder]
        whole = all(path.resolve() in histories for path in ran)
        gathered.reported = True
        gathered.covered |= {rule.id for rule in report.rules if rule.results or not rule.extended}
        gathered.labels |= report.labels
        gathered.date = max(gathered.date, report.date)
        gathered.versions |= report.versions
        gathered.interrupted |= report.interrupted and whole
        for case in report.cases:
            if rules := tuple(id for id in case.rules if (case.name, id) not in given):
                # The first releases saved no kinds, and every skip of theirs gave exit code 0.
                gaps = chain(case.gaps, repeat(_SCOPE))
                why: list[Skip | Doubt] = [Skip(0, reason, next(gaps)) for reason in case.skips]
                why += [Doubt(0, reason) for reason in case.doubts if whole]
                gathered.cases.append(absent(case.name, rules, subject, why))
                given.update((case.name, id) for id in rules)
    return gathered


def _report_folder(path: Path) -> Path | None:
    if path.name == "report.json":
        return path.parent
    return path if path.is_dir() and (path / "report.json").is_file() else None


def _history_of(folder: Path, case: SavedCase) -> Path:
    if (path := case_path(folder, case.folder)) is None:
        raise UsageError(printable(f"{folder} lacks {case.folder}, which its report.json lists"))
    return path / "history.jsonl"


def _one_subject(histories: dict[Path, History]) -> Subject:
    (first_path, first), *_ = histories.items()
    subject = first.header.subject
    own = {rule.id for rule in rules_of(subject.kind)}
    for path, history in histories.items():
        other = history.header.subject
        if other.kind != subject.kind:
            problem = f"is from the {other.kind} suite, and {first_path} from the {subject.kind}"
            problem += " suite; check them one suite at a time"
        elif _identity(other) != _identity(subject):
            problem = f"is about {_named(other)}, and {first_path} about {_named(subject)}"
            problem += "; check them one subject at a time, then use `csi-conformance compare`"
        elif strays := [id for id in history.header.rules if id not in own]:
            problem = f"is from the {other.kind} suite, which has no rule {strays[0]}"
        else:
            continue
        raise UsageError(printable(f"{path} {problem}"))
    return subject


def _identity(subject: Subject) -> tuple[object, ...]:
    """Not the command, whose flags differ from case to case."""
    return subject.name, subject.version, subject.digest, subject.checksum, subject.self_test


def _named(subject: Subject) -> str:
    digest = f" ({known[:19]})" if (known := subject.digest or subject.checksum) else ""
    return title(subject) + digest + " (self-test)" * subject.self_test


def absent(
    case: str, rules: Sequence[str], subject: Subject, why: Sequence[Skip | Doubt] = ()
) -> CaseRecord:
    """Stands for a case that has no history here."""
    header = Header(case, subject, tuple(id for id in rules if id in RULES))
    events = why or [Skip(0, "its history was not given", _SCOPE)]
    return CaseRecord(History(header, tuple(events)))
