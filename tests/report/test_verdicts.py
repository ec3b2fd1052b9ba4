import json
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import pytest

from conformance.history.events import Header, History, Skip
from conformance.report import wording
from conformance.report.document import report_json
from conformance.report.files import write_report
from conformance.report.formats.junit import junit_xml
from conformance.report.formats.terminal import summary_text
from conformance.report.results import NO_CASE, CaseRecord, KnownFailure
from tests.support.reports import RULES, SUBJECT, case, deselected, report_of, unreached

PASS, FAIL = case("good", base="pass"), case("bad", prop="fail")
UNSURE = case("unsure", prop="unproven")
COMPLETE = {"require_complete": True}
EXTENDED = {"require_extended": True}
ALLOW = {"allow_partial": True}


def known(*entries):
    return {"known_failures": dict.fromkeys(entries, KnownFailure("a reason"))}


def cut_short(record):
    return CaseRecord(History(record.history.header, record.history.events[:-1]))


TABLE = {
    "all pass": ([PASS], COMPLETE, "conformant", 0),
    "one case of many fails": ([PASS, FAIL, case("c", prop="pass")], {}, "nonconformant", 1),
    "a failure outweighs doubt": ([FAIL, UNSURE], {}, "nonconformant", 1),
    "a pass does not outweigh doubt": ([case("c", prop="pass"), UNSURE], {}, "inconclusive", 3),
    "situation never arose": ([PASS, case("c", prop="")], {}, "inconclusive", 3),
    "history cut short": ([PASS, cut_short(case("c", prop="pass"))], {}, "inconclusive", 3),
    "case never reached": ([PASS, unreached("c", "base")], {}, "inconclusive", 3),
    "warning": ([PASS, case("c", extra="fail")], {}, "conformant", 0),
    "strict": ([PASS, case("c", extra="fail")], {"profile": "strict"}, "nonconformant", 1),
    "baseline": ([PASS, FAIL], {"profile": "baseline"}, "conformant", 0),
    "doubt on an optional rule": ([PASS, case("c", extra="unproven")], {}, "conformant", 0),
    "optional rule deselected": ([PASS, deselected("c", "extra")], COMPLETE, "conformant", 0),
    "rule does not apply": ([PASS, case("c", prop="inapplicable")], COMPLETE, "conformant", 0),
    "case deselected": ([PASS, deselected("c", "base")], {}, "partial", 0),
    "part of a case untested": ([case("c", base="pass untested")], {}, "partial", 3),
    "partial allowed": ([case("c", base="pass untested")], ALLOW, "partial", 0),
    "allowed, but required": ([case("c", base="pass untested")], ALLOW | COMPLETE, "partial", 3),
    "allowed, but in doubt": ([case("c", base="untested"), UNSURE], ALLOW, "inconclusive", 3),
    "set-up of an optional rule": ([PASS, case("c", extra="untested")], {}, "conformant", 0),
    "out of scope": ([PASS, case("c", prop="scope")], {}, "partial", 0),
    "out of scope, but required": ([PASS, case("c", prop="scope")], COMPLETE, "partial", 3),
    "out of scope and set-up": ([PASS, case("c", prop="scope untested")], {}, "partial", 3),
    "extended case": ([PASS, case("c", base="extended")], COMPLETE, "conformant", 0),
    "extended case required": ([PASS, case("c", base="extended")], EXTENDED, "conformant", 3),
    "long case": ([PASS, case("c", base="long")], COMPLETE | EXTENDED, "conformant", 0),
    "long rule": ([PASS, case("c", prop="long")], COMPLETE, "conformant", 0),
    "long rule required": ([PASS, case("c", prop="long")], EXTENDED, "conformant", 3),
    "known, and set-up lacking": (
        [FAIL, case("c", prop="untested")],
        known("prop"),
        "nonconformant",
        3,
    ),
    "rule without a case": ([PASS], {"rules": ["base", "prop"]}, "partial", 0),
    "completeness required": ([PASS, deselected("c", "prop")], COMPLETE, "partial", 3),
    "rule outside the run": ([PASS, FAIL], {"rules": ["base"]}, "conformant", 0),
    "no case": ([], {"rules": ["base"]}, "inconclusive", 3),
    "no rule": ([], {}, "inconclusive", 3),
    "all deselected": ([deselected("c", "base")], {}, "inconclusive", 3),
    "nothing applies": ([case("c", base="inapplicable")], {}, "inconclusive", 3),
    "interrupted": ([PASS], {"interrupted": True}, "inconclusive", 3),
    "interrupted after a failure": ([FAIL], {"interrupted": True}, "nonconformant", 1),
    "known rule": ([FAIL, case("c", prop="pass")], known("prop"), "nonconformant", 0),
    "known case": ([FAIL], known("prop/BAD"), "nonconformant", 0),
    "another case fails": ([FAIL, case("c", prop="fail")], known("prop/bad"), "nonconformant", 1),
    "another rule fails": ([FAIL, case("c", base="fail")], known("prop"), "nonconformant", 1),
    "known case is no prefix": ([FAIL], known("prop/ba"), "nonconformant", 1),
    "known rule passes": ([PASS], known("base"), "conformant", 1),
    "known warning passes": ([PASS, case("c", extra="pass")], known("extra"), "conformant", 1),
    "known case passes": (
        [FAIL, case("c", prop="pass")],
        known("prop/bad", "prop/c"),
        "nonconformant",
        1,
    ),
    "known rule not run": ([PASS, deselected("c", "prop")], known("prop"), "partial", 0),
    "known rule in doubt": ([PASS, UNSURE], known("prop"), "inconclusive", 3),
    "known rule fails and is in doubt": ([FAIL, UNSURE], known("prop"), "nonconformant", 3),
    "known and interrupted": ([FAIL], {"interrupted": True, **known("prop")}, "nonconformant", 3),
    "known and incomplete": (
        [FAIL, deselected("c", "base")],
        COMPLETE | known("prop"),
        "nonconformant",
        3,
    ),
}


@pytest.mark.parametrize("situation", TABLE)
def test_verdict_and_exit_code(situation):
    cases, options, verdict, exit_code = TABLE[situation]
    report = report_of(*cases, **options)
    assert (report.verdict, report.exit_code) == (verdict, exit_code)
    assert f"Verdict: {verdict} " in summary_text(report, color=False)
    junit = ElementTree.fromstring(junit_xml(report))
    assert bool(int(junit.get("failures")) + int(junit.get("errors"))) == bool(exit_code)


def test_a_set_up_that_lacks_something_gets_two_lines_of_advice():
    def lacking(name, reason):
        header = Header(name, SUBJECT, ("prop",))
        return CaseRecord(History(header, (Skip(0, reason),)))

    report = report_of(
        PASS,
        lacking("a", "needs --driver-command, or --hook restart-driver=COMMAND"),
        lacking("b", "needs --hook create-node=COMMAND and --hook delete-node=COMMAND"),
    )
    assert summary_text(report, color=False).splitlines()[-2:] == [
        "  To test the rest, add or change: "
        "--driver-command, --hook create-node, --hook delete-node.",
        "  To exit with 0 on what was tested, pass --allow-partial.",
    ]


@pytest.mark.parametrize("gap", ["untested", "scope", "extended", "long"])
def test_no_rule_is_called_both_failed_and_untested(gap):
    report = report_of(FAIL, case("c", prop=gap))
    assert (wording.untested(report), wording.not_covered(report)) == ({}, [])
    assert "untested" not in summary_text(report, color=False)
    assert json.loads(report_json(report))["extended_untested"] == []


def test_every_mixture_keeps_the_promises():
    words = ["pass", "fail", "unproven", "untested", "inapplicable", "pass untested"]
    entries = [(), ("prop",), ("prop/b",), ("extra",)]
    flags = [False, True]
    for a, b, c, listed, complete, interrupted in product(
        words, words, words, entries, flags, flags
    ):
        cases = case("a", prop=a), case("b", prop=b), case("c", extra=c)
        report = report_of(
            *cases, **known(*listed), require_complete=complete, interrupted=interrupted
        )
        if report.verdict == "conformant":
            assert {a, b} <= {"pass", "inapplicable"}
        if report.exit_code == 0:
            assert "unproven" not in (a, b)
            assert not interrupted
            assert a != "fail" or listed == ("prop",)
        junit = ElementTree.fromstring(junit_xml(report))
        red = int(junit.get("failures")) + int(junit.get("errors"))
        assert bool(red) == bool(report.exit_code)


def test_rule_without_a_case_is_untested():
    result = report_of(PASS, rules=["base", "prop"]).rules[1]
    assert (result.outcome, result.untested) == ("skip", [NO_CASE])


@pytest.mark.parametrize(
    "left_out",
    [deselected("c", "base"), case("c", base="untested"), case("c", base="pass untested")],
)
def test_a_known_failure_is_not_mended_while_any_of_it_is_untested(left_out):
    for entry in ("base", "base/c"):
        report = report_of(PASS, left_out, **known(entry), **ALLOW)
        assert (report.mended, report.exit_code) == ((), 0)


def test_only_the_suites_own_cases_can_mend_a_known_failure():
    report = report_of(PASS, FAIL, scripted=False, **known("base", "prop"))
    assert (report.mended, report.exit_code) == ((), 0)


def test_known_failure_that_names_no_case_is_pointed_out():
    report = report_of(FAIL, deselected("c", "base"), **known("prop/badd", "base/other"))
    assert report.notes == (
        "The known failure prop/badd names no case of that rule here; did you mean 'bad'?",
    )
    assert "prop/badd names no case" in summary_text(report, color=False)


@pytest.mark.parametrize("record", [case("c", prop="pass"), FAIL])
def test_an_intermittent_failure_may_pass_or_fail(record):
    entries = {"prop": KnownFailure("a race", intermittent=True)}
    assert report_of(record, known_failures=entries).exit_code == 0


@pytest.mark.parametrize(
    ("finding", "options", "verdict", "exit_code", "named"),
    [
        ("untested", COMPLETE, "conformant", 0, True),
        ("pass untested", COMPLETE, "conformant", 0, True),
        ("untested", {"require_extended": True}, "conformant", 3, True),
        ("untested", {"require_extended": True, "profile": "baseline"}, "conformant", 0, False),
        ("pass", {"require_extended": True}, "conformant", 0, False),
        ("fail", {}, "nonconformant", 1, False),
        ("unproven", {}, "inconclusive", 3, False),
    ],
)
def test_an_extended_rule(monkeypatch, tmp_path, finding, options, verdict, exit_code, named):
    monkeypatch.setitem(RULES, "prop", replace(RULES["prop"], extended=True))
    report = report_of(PASS, case("c", prop=finding), **options)
    assert (report.verdict, report.exit_code) == (verdict, exit_code)
    write_report(report, tmp_path)
    (line,) = [x for x in summary_text(report, False).splitlines() if x.startswith("Verdict:")]
    assert line == f"Verdict: {verdict} (profile {report.run.profile})"
    assert f">{verdict}</text>" in (tmp_path / "badge.svg").read_text()
    for name in ("summary.md", "report.html"):
        assert ("does not cover" in (tmp_path / name).read_text()) == ("untested" in finding)
    saved = json.loads((tmp_path / "report.json").read_text())
    assert (saved["extended_untested"], saved["rules"][1]["extended"]) == (["prop"] * named, True)
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert bool(int(junit.get("failures")) + int(junit.get("errors"))) == bool(exit_code)
