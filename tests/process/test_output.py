"""A subject's output is searched whole, and kept within a limit."""

import re
from contextlib import closing

import pytest

from conformance.process.children import MAX_LOG_BYTES
from conformance.process.output import CapturedOutput

MARK = r"\[csi-conformance left out ([\d,]+) bytes of this log here\]\n"
FLOOD = b"".join(b"%099d\n" % number for number in range(20_000))


def captured(*pieces):
    with closing(CapturedOutput(search=lambda text: "hunter2" in text)) as output:
        for piece in pieces:
            output.sink.write(piece)
            output.sink.flush()
            output.found()
        return output.text(), output.found()


def test_a_short_log_is_kept_whole():
    assert captured(b"one\n", b"\xff two") == ("one\n\ufffd two", False)


@pytest.mark.parametrize("secret", [[b"hunter2\n"], [b"hun", b"ter2\n"]])
def test_what_is_cut_out_was_searched(secret):
    text, found = captured(FLOOD, *secret, FLOOD)
    assert found
    assert "hunter2" not in text


def test_a_cut_is_marked_and_splits_no_line():
    head, size, tail = re.split(MARK, captured(FLOOD)[0])
    assert FLOOD.decode().startswith(head)
    assert FLOOD.decode().endswith(tail)
    assert {len(line) for line in (head + tail).splitlines()} == {99}
    assert len(head + tail) <= MAX_LOG_BYTES
    assert len(head + tail) + int(size.replace(",", "")) == len(FLOOD)


def test_one_endless_line_is_left_out():
    assert re.fullmatch(MARK, captured(b"x" * 3_000_000)[0])[1] == "3,000,000"


def test_only_whole_lines_are_shown(capsys):
    with closing(
        CapturedOutput(lambda text: text.replace("hunter2", "***"), show_as="a")
    ) as output:
        for piece in (b"one\nhun", b"ter2\nthr"):
            output.sink.write(piece)
            output.sink.flush()
            output.found()
    assert capsys.readouterr().err == "a | one\na | ***\n"


@pytest.mark.parametrize("before", [0, 3, 10_000, 20_000])
@pytest.mark.parametrize("after", [0, 3, 20_000])
def test_text_since_a_position_has_only_later_lines(before, after):
    with closing(CapturedOutput()) as output:
        output.sink.write(b"old\n" * 25 * before + b"hun")
        output.sink.flush()
        since = output.position()
        output.sink.write(b"ter2\n" + FLOOD[: 100 * after])
        output.sink.flush()
        text = output.text(since)
    cut = sum(int(size.replace(",", "")) for size in re.findall(MARK, text))
    kept = re.sub(MARK, "", text)
    assert len(kept) + cut == 8 + 100 * after
    assert re.fullmatch(r"(hunter2\n)?(\d{99}\n)*", kept)
    assert bool(cut) == (after == 20_000)
