"""The report's folder: what is written there, and what may be removed from it."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from conformance.errors import UsageError
from conformance.history.jsonl import dump_lines
from conformance.paths import user_path
from conformance.report.document import report_json
from conformance.report.results import Report
from conformance.report.saved import read_report

# What the start of each file holds if it is ours.
REPORT_FILES = {
    "report.json": rb'"verdict":\s*"(conformant|partial|nonconformant|inconclusive)"',
    "junit.xml": rb'<testsuites name="csi-conformance"',
    "summary.md": rb"<!-- csi-conformance -->",
    "report.html": rb'<meta name="generator" content="csi-conformance"',
    "badge.svg": rb'class="csi-conformance"',
}
_NAME = r"[^./\0][^/\0]*"


@contextmanager
def claimed(option: str | Path) -> Iterator[None]:
    """Keep other runs out of the report's folder, and remove its old report.

    Enter it before anything else can go wrong. An empty option is refused later.
    """
    with ExitStack() as stack:
        if str(option).strip():
            path = user_path(option)
            try:
                path.mkdir(parents=True, exist_ok=True)
                stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"cannot use --report-dir {path}: another run is using it"
                ) from None
            except OSError:
                pass  # Some file systems have no locks. Any other trouble is explained below.
            prepare_directory(path)
        yield


def prepare_directory(path: Path) -> None:
    """Make the folder usable, and remove an earlier report, so that its verdict cannot survive."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=path):
            pass
        foreign = [name for name in REPORT_FILES if not _replaceable(path / name)]
        if os.path.lexists(path / "cases") and not _real_folder(path / "cases"):
            foreign.append("cases")
        _remove_report(path, [name for name in REPORT_FILES if name not in foreign])
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot use --report-dir {path}: {reason}") from None
    # A badge of the user's own is no reason to refuse the folder. It stays, in place of ours.
    if foreign := [name for name in foreign if name != "badge.svg"]:
        raise UsageError(
            f"cannot use --report-dir {path}: the report would replace {path / foreign[0]}, "
            "which csi-conformance did not write; move it, or choose another folder"
        )


def write_report(report: Report, path: Path) -> None:
    from conformance.report.formats.badge import badge_svg
    from conformance.report.formats.html import report_html
    from conformance.report.formats.junit import junit_xml
    from conformance.report.formats.markdown import summary_markdown

    prepare_directory(path)
    try:
        # First, because it lists the cases' files, for the next run to remove.
        _write(path / "report.json", [report_json(report)])
        for case in (*report.cases, *report.own_tests):
            if case.folder is None:
                continue
            folder = path / case.folder
            if folder.is_symlink():
                folder.unlink()
            folder.mkdir(parents=True, exist_ok=True)
            _write(folder / "history.jsonl", dump_lines(case.record.history))
            _write(folder / "subject.log", [case.record.log])
            for name, text in case.record.files.items():
                if not re.fullmatch(_NAME, name):
                    raise ValueError(f"{name!r} is not a plain file name")
                _write(folder / name, [text])
        _write(path / "junit.xml", [junit_xml(report)])
        _write(path / "summary.md", [summary_markdown(report)])
        _write(path / "report.html", [report_html(report)])
        if not os.path.lexists(path / "badge.svg"):
            _write(path / "badge.svg", [badge_svg(report)])
    except OSError as error:
        with suppress(OSError):  # Half a report must not show a verdict.
            _remove_report(path, [name for name in REPORT_FILES if _replaceable(path / name)])
        raise UsageError(f"cannot write the report to {path}: {error.strerror}") from None


def case_path(report_folder: Path, folder: str | None) -> Path | None:
    """The folder that a saved report names for a case, unless it would lead somewhere else."""
    if folder is None or not re.fullmatch(f"cases/{_NAME}", folder):
        return None
    path = report_folder / folder
    return path if _real_folder(path.parent) and _real_folder(path) else None


def _real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _replaceable(path: Path) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        start = file.read(1024)
    return not start or re.search(REPORT_FILES[path.name], start) is not None


def _remove_report(path: Path, names: list[str]) -> None:
    try:
        saved = read_report(path / "report.json") if "report.json" in names else None
        cases = [*saved.cases, *saved.own_tests] if saved else []
    except UsageError:
        cases = []
    for name in names:
        (path / name).unlink(missing_ok=True)
    for case in cases:
        if folder := case_path(path, case.folder):
            for name in case.files:
                if re.fullmatch(_NAME, name):
                    (folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # the user has put something of their own there
                folder.rmdir()
                folder.parent.rmdir()


def _write(path: Path, pieces: Iterable[str]) -> None:
    """No reader ever sees half a file."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
