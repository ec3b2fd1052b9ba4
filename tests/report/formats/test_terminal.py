import io
from dataclasses import replace
from pathlib import Path

import pytest

from conformance.history.events import (
    PV,
    UNPUBLISH,
    VA,
    Call,
    Change,
    End,
    Header,
    History,
    Process,
    Reply,
    Skip,
    Step,
    Subject,
    Write,
)
from conformance.report.formats.progress import Progress
from conformance.report.formats.terminal import event_printer, problem_text, summary_text, use_color
from conformance.report.narration import Narrator
from conformance.report.results import CaseRecord, KnownFailure
from conformance.report.text import printable
from conformance.report.wording import case_label, problems
from conformance.rules.core import Broken
from tests.support.reports import AGAIN, SUBJECT, case, deselected, detach, report_of, unreached, va


class Terminal(io.StringIO):
    def isatty(self):
        return True


def narrator(*events, subject=SUBJECT):
    return Narrator(History(Header("case", subject, ()), events))


def test_failure_tells_the_whole_story():
    assert problem_text(*problems(report_of(detach()))) == (
        f"""\
FAIL keeps-finalizer (data at risk; required by: proposed)
  The attacher released the VolumeAttachment after NOT_FOUND. The next node that needs
  the volume cannot attach it.

    0.212s  suite     delete VolumeAttachment
    0.219s  attacher  ControllerUnpublishVolume(vol-1, node-1) -> NOT_FOUND
  > 0.224s  attacher  remove finalizer; VolumeAttachment is gone

  Fix:   Retry NOT_FOUND like any other error.
  Case:  not-found
  Again: {AGAIN} --case not-found"""
    )


@pytest.mark.parametrize(
    ("word", "start"), [("fail", "WARN extra"), ("unproven", "INCONCLUSIVE extra")]
)
def test_what_is_no_failure_is_not_called_one(word, start):
    report = report_of(case("c", extra=word))
    text = problem_text(*problems(replace(report, run=replace(report.run, again=""))))
    assert text.startswith(start)
    assert f"was {word}" in text
    assert "Again" not in text


def test_summary_tells_each_failure_once():
    replayed = replace(detach("first"), again="csi-conformance explore --replay plan.json")
    report = report_of(
        replayed,
        detach("second"),
        deselected("third", "base"),
        subject=replace(SUBJECT, self_test=True),
    )
    text = summary_text(report, color=False)
    assert text.count("FAIL keeps-finalizer") == 1
    assert "Also:  second\n  Again: csi-conformance explore --replay plan.json\n" in text
    assert "Not tested\n  This run left out some or all cases of 1 rule.\n\n" in text
    assert text.index("self-test") < text.index("Verdict: nonconformant")
    assert "\x1b" not in text
    assert "\x1b[1;31mnonconformant" in summary_text(report, color=True)


def test_a_warning_is_one_line_the_worst_first_and_the_verdict_is_last():
    report = report_of(case("a", base="pass", extra="fail"), detach(), profile="baseline")
    assert summary_text(report, False, Path("out")).splitlines()[1:] == [
        "  data at risk  keeps-finalizer  The next node that needs the volume cannot attach it.",
        "  stuck         extra            Data is lost.",
        "",
        "Subject: csi-attacher v4.8.0",
        "Ran 2 cases",
        "Rules: 2 warn, 1 pass",
        "Report: out/report.html",
        "Verdict: conformant (profile baseline)",
        "  Every required rule about the subject passed.",
    ]
    assert [case_label(report, result) for result in report.cases] == ["warn", "warn"]


def test_a_case_that_was_skipped_half_way_did_not_run():
    events = Step(0, "", "create a volume"), Skip(0, "needs a hook"), End(0)
    skipped = CaseRecord(History(Header("b", SUBJECT, ("base",)), events))
    report = report_of(case("a", base="pass"), skipped, case("c", base="inapplicable"))
    assert "\nRan 1 case\n" in summary_text(report, False)


def test_names_are_shown_without_their_cases_tag():
    tag = "cc09ff852f64e4759a61"
    step = Step(0, "", f"va-1-{tag} of {tag}.csi-conformance.example is vol-cca88a3833e48654")
    assert narrator(step).line(0).text == "va-1 of csi-conformance.example is vol-cca88a3833e48654"


def test_events_are_told_as_they_happen():
    said = []
    show = event_printer("attacher", said.append)
    for count, event in enumerate(detach().history.events[:13], 1):
        show(event)
        assert len(said) == count
    assert said[-1].endswith("driver    ControllerUnpublishVolume(vol-1, node-1) -> NOT_FOUND")


def test_new_failure_is_not_hidden_behind_a_known_one():
    known = {"keeps-finalizer/old": KnownFailure("reported")}
    text = summary_text(report_of(detach("old"), detach("new"), known_failures=known), False)
    assert text.index("Case:  new") < text.index("KNOWN FAILURE") < text.index("Known: reported")


def test_cases_after_an_interrupt_do_not_bury_the_failure():
    text = summary_text(report_of(detach(), unreached("c", "base"), interrupted=True), False)
    assert "INCONCLUSIVE base (" not in text
    assert "The run was interrupted" in " ".join(text.split())


def test_reply_is_not_joined_across_what_came_between():
    call = Call(0, 1, UNPUBLISH, {"volume_id": "v"})
    story = narrator(call, Step(1, "", "meanwhile"), Reply(2, 1, "OK"))
    lines, _ = story.proof(Broken("", 1, (0,)))
    assert [(line.actor, line.text, line.culprit) for line in lines] == [
        ("attacher", 'ControllerUnpublishVolume(v, "") starts', False),
        ("suite", "meanwhile", True),
        ("driver", 'ControllerUnpublishVolume(v, "") -> OK after 2.0s', False),
    ]


def test_in_the_driver_suite_the_caller_is_the_suite():
    events = Call(0, 1, "Probe"), Reply(0, 1, "OK", ending="abandoned")
    (line,), _ = narrator(*events, subject=Subject("driver", "d")).proof(Broken("", 1))
    assert (line.actor, line.text) == ("suite", "Probe() -> no answer; the caller gave up")
    assert line.culprit


def test_long_proof_is_cut_but_keeps_the_culprit():
    story = narrator(*(Step(n, "", f"step {n}") for n in range(100)))
    lines, left_out = story.proof(Broken("", 50, tuple(range(100))))
    assert (len(lines), left_out) == (15, 86)
    assert [line.text for line in lines if line.culprit] == ["step 50"]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([va(0, 1)], "create VolumeAttachment"),
        ([va(0, 1), va(0, 2)], "VolumeAttachment: update other fields"),
        ([va(0, 1), va(0, 2, deleting=True)], "VolumeAttachment: mark for deletion"),
        ([va(0, 1), va(0, 2, gone=True)], "VolumeAttachment is gone"),
        (
            [va(0, 1, finalizers=("a", "b")), va(0, 2, finalizers=("b", "c"))],
            "VolumeAttachment: add finalizer c, remove finalizer a",
        ),
        (
            [va(0, 1, attached=True, attach_error="x"), va(0, 2, detach_error="no")],
            'VolumeAttachment: set attached: false, clear attachError, set detachError "no"',
        ),
        (
            [va(0, 1, attached=True), replace(va(0, 2), uid="other")],
            "create VolumeAttachment",
        ),
        (
            [va(0, 1), replace(va(0, 2), uid="other", name="csi-" + "ab" * 32)],
            "create VolumeAttachment csi-abababab",
        ),
        ([va(0, 1), Change(0, PV, "pv", "p", 2, "suite")], "create PersistentVolume"),
        (
            [va(0, 1), Write(0, "PATCH", VA, "va-1", 0, "status", fault="lose")],
            "PATCH VolumeAttachment status -> no reply (injected: lose)",
        ),
        ([Process(0, "exit", 2)], "exits by itself with code 2"),
        ([Reply(0, 7, "OK")], "call 7 -> OK"),
    ],
)
def test_event_in_words(events, expected):
    assert narrator(*events).line(len(events) - 1).text == expected


def test_printable():
    assert printable("é 漢 \\ ok") == "é 漢 \\ ok"
    hidden = "\x1b[2J\r\n\0\x7f\x9b\u202e\u2066\u2028\ud800\uffff"
    assert printable(hidden) == r"\x1b[2J\r\n\x00\x7f\x9b\u202e\u2066\u2028\ud800\uffff"


def test_color_only_on_a_terminal_that_wants_it(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    assert (use_color(Terminal()), use_color(io.StringIO())) == (True, False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not use_color(Terminal())


def run_progress(stream):
    progress = Progress(10, stream)
    progress.started("a[bold]")
    progress.finished("a[bold]", "fail")
    progress.note("::error::\x1b[2J ##[error]")
    progress.close()
    return stream.getvalue()


def test_plain_progress():
    assert run_progress(io.StringIO()).splitlines() == [
        "[ 1/10] fail  a[bold]",
        r"\x3a:error::\x1b[2J #\x23[error]",
    ]


def test_a_long_log_of_progress_is_a_few_lines_that_name_only_trouble():
    progress = Progress(200, stream := io.StringIO())
    for number in range(200):
        progress.finished(f"write-fails-{number}", "pass" if number % 8 else "warn")
    lines = stream.getvalue().splitlines()
    assert (len(lines), lines[-1]) == (11, "[200/200] pass 175, warn 25")
    assert "fail" not in stream.getvalue()


def test_progress_names_only_the_first_of_many_failures():
    progress = Progress(200, stream := io.StringIO())
    for number in range(200):
        progress.finished(f"case-{number}", "fail")
    assert stream.getvalue().count("case-") == 10
    assert stream.getvalue().endswith("[200/200] fail 200\n")


def test_live_progress(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    shown = run_progress(Terminal())
    assert "[ 1/10] fail  a[bold]" in shown
    assert "0:00:" in shown
    assert "\x1b[2J" not in shown


def test_a_narrow_run_names_the_rules_that_passed():
    text = summary_text(report_of(case("one", base="pass"), deselected("other", "prop")), False)
    assert "\nPassed: base\n" in text
