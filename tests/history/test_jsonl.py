import pytest

from conformance.errors import UsageError
from conformance.history.events import Subject
from conformance.history.jsonl import dump_lines
from conformance.report import saved
from conformance.report.saved import read_history
from tests.support.reports import detach

LINES = list(dump_lines(detach(subject=Subject("attacher", "é")).history))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_history_as_people_save_it(encoding, newline, tmp_path):
    text = "".join(LINES).replace("\\u00e9", "é").replace("\n", newline)
    (tmp_path / "h").write_bytes((newline + text + newline).encode(encoding))
    assert read_history(tmp_path / "h") == detach(subject=Subject("attacher", "é")).history


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (LINES[0] + LINES[1][:9], "line 2: not JSON"),
        (LINES[0] + "[" * 100_000, "line 2: nested too deeply"),
        (LINES[0] + "x" * 5_000_000, "line 2: longer than"),
        (LINES[0] + " " * 5_000_000 + LINES[1], "line 2: longer than"),
        (LINES[0] + LINES[1] + "\udcff", "line 3: not UTF-8"),
        ("\n" + LINES[0].replace("keeps-", "keep-"), "line 2: unknown rule .*keeps-finalizer"),
        (LINES[0].replace("keeps-finalizer", "*"), r"line 1: unknown rule '\*'"),
    ],
    ids=range(8),
)
def test_bad_history_names_file_and_line(content, message, tmp_path):
    (tmp_path / "h.jsonl").write_text(content, errors="surrogateescape")
    with pytest.raises(UsageError, match=f"h.jsonl: {message}"):
        read_history(tmp_path / "h.jsonl")


def test_oversized_history_is_refused_unread(tmp_path):
    with (tmp_path / "h").open("wb") as file:
        file.truncate(saved.MAX_HISTORY_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 512 MiB"):
        read_history(tmp_path / "h")
