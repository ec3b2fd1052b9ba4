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
from conformance.history.events import Header, History
from conformance.history.jsonl import MAX_LINE_LENGTH, parse_lines
from conformance.report.document import REPORT_VERSION, SavedReport
from conformance.report.text import clipped, printable
from conformance.rules import RULES, unknown_rule

MAX_HISTORY_BYTES = 512 * 2**20
MAX_REPORT_BYTES = 64 * 2**20


def read_history(path: Path) -> History:
    with _opened(path, MAX_HISTORY_BYTES) as file:
        return parse_lines(_lines(file), _require_known_rules)


def read_report(path: Path) -> SavedReport:
    with _opened(path, MAX_REPORT_BYTES) as file:
        document = _load_json(file)
        if not isinstance(document, dict) or "verdict" not in document:
            raise ValueError("not a report.json of csi-conformance")
        if (version := document.get("version")) != REPORT_VERSION:
            raise ValueError(f"report version {version!r}; this release reads {REPORT_VERSION}")
        report = SavedReport.model_validate(document)
        if len({rule.id for rule in report.rules}) < len(report.rules):
            raise ValueError("rules: an ID is listed twice")
        return report


def read_text(path: Path) -> str:
    """A subject's log. No rule reads it, so bad bytes are replaced and a huge one is cut."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_REPORT_BYTES).decode(errors="replace")
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None


def _lines(file: TextIO) -> Iterator[str]:
    size = 0
    while line := file.readline(MAX_LINE_LENGTH + 1):
        size += len(line)
        _require_size(size, MAX_HISTORY_BYTES)  # A pipe has no size to check beforehand.
        yield line


def _require_known_rules(header: Header) -> None:
    for id in header.rules:
        if id not in RULES:
            raise ValueError(unknown_rule(id))


def _load_json(file: TextIO) -> Any:
    text = file.read(MAX_REPORT_BYTES + 1)
    _require_size(len(text), MAX_REPORT_BYTES)
    if bad := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise ValueError(f"line {line}: not UTF-8 text")
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not JSON ({error.msg})") from None
    except ValueError:
        raise ValueError("a number in it is too long") from None


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[TextIO]:
    """A `ValueError` in the block is the file's fault, and is given the file's name."""
    try:
        _require_size(path.stat().st_size, limit)
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.peek(4))
            # Bad bytes are let through, for the reader to say on which line they are.
            with io.TextIOWrapper(raw, encoding, "surrogateescape") as file:
                yield file
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from None
    except UnicodeError:
        raise _refusal(path, "not UTF-8 or UTF-16 text") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError as error:
        raise _refusal(path, str(error)) from None


def _require_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"larger than {limit // 2**20} MiB")


def _refusal(path: Path, problem: str) -> UsageError:
    return UsageError(printable(f"{path}: {clipped(problem, 300)}"))
