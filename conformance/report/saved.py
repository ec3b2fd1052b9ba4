"""Reads what an earlier run saved: histories and report.json."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from conformance.errors import UsageError
from conformance.history.events import History
from conformance.history.jsonl import MAX_LINE_LENGTH, HistoryError, parse_lines
from conformance.report.document import REPORT_VERSION, SavedReport
from conformance.report.text import clipped, printable
from conformance.rules import RULES, select

MAX_HISTORY_BYTES = 512 * 2**20
MAX_REPORT_BYTES = 64 * 2**20


def read_history(path: Path) -> History:
    with _opened(path, MAX_HISTORY_BYTES) as file:
        header_line = 0

        def lines() -> Iterator[str]:
            nonlocal header_line
            size = 0
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
                if (size := size + len(line)) > MAX_HISTORY_BYTES:  # a pipe has no size
                    raise _too_large(path, MAX_HISTORY_BYTES)
                if len(line) > MAX_LINE_LENGTH:
                    raise HistoryError(f"line {number}: longer than {MAX_LINE_LENGTH} characters")
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    raise HistoryError(f"line {number}: not UTF-8 text")
                if not header_line and line.strip():
                    header_line = number
                yield line

        try:
            history = parse_lines(lines())
        except HistoryError as error:
            raise _refusal(path, str(error)) from None
    for id in history.header.rules:
        if id not in RULES:
            try:
                select([id], RULES.values())
            except UsageError as error:
                raise _refusal(path, f"line {header_line}: {error}") from None
            raise _refusal(path, f"line {header_line}: unknown rule {id!r}")
    return history


def read_report(path: Path) -> SavedReport:
    document = _read_json(path)
    if not isinstance(document, dict) or "verdict" not in document:
        raise _refusal(path, "not a report.json of csi-conformance")
    if (version := document.get("version")) != REPORT_VERSION:
        raise _refusal(path, f"report version {version!r}; this release reads {REPORT_VERSION}")
    try:
        report = SavedReport.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if len({rule.id for rule in report.rules}) < len(report.rules):
        raise _refusal(path, "rules: an ID is listed twice")
    return report


def read_text(path: Path) -> str:
    """A log. It proves nothing, so bytes that are not text, and too many, are let go."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_REPORT_BYTES).decode(errors="replace")
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None


def _read_json(path: Path) -> Any:
    with _opened(path, MAX_REPORT_BYTES) as file:
        text = file.read(MAX_REPORT_BYTES + 1)
    if len(text) > MAX_REPORT_BYTES:
        raise _too_large(path, MAX_REPORT_BYTES)
    if bad := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise _refusal(path, f"line {line}: not UTF-8 text")
    try:
        return json.loads(text)
    except RecursionError:
        raise _refusal(path, "nested too deeply") from None
    except json.JSONDecodeError as error:
        raise _refusal(path, f"line {error.lineno}: not JSON ({error.msg})") from None
    except ValueError:
        raise _refusal(path, "a number in it is too long") from None


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > limit:
            raise _too_large(path, limit)
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.peek(4))
            # Bad bytes are let through, for the reader to say on which line they are.
            with io.TextIOWrapper(raw, encoding, "surrogateescape") as file:
                yield file
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None
    except UnicodeError:
        raise _refusal(path, "not UTF-8 or UTF-16 text") from None


def _too_large(path: Path, limit: int) -> UsageError:
    return _refusal(path, f"larger than {limit // 2**20} MiB")


def _refusal(path: Path, problem: str) -> UsageError:
    return UsageError(printable(f"{path}: {clipped(problem, 300)}"))
