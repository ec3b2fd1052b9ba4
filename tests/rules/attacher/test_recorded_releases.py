"""Histories that the suite recorded from real releases are judged as the docs say."""

from dataclasses import replace
from pathlib import Path

import pytest

from conformance.history.events import Doubt, End, History
from conformance.history.jsonl import dump_lines, parse_lines
from conformance.report.saved import read_history
from conformance.rules import rules_of
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import judge
from tests.support.releases import RELEASES, TABLE, documented, expected_failures
from tests.support.running import cli, outcomes, report

RECORDED = Path(__file__).with_name("recorded")
NOT_FOUND = "not-found-then-ok-volume-alone.jsonl"


def test_the_table_names_only_rules_that_exist():
    assert TABLE.keys() < {rule.id for rule in rules_of("attacher")}


def test_check_gives_the_documented_outcomes(tmp_path):
    result = cli(tmp_path, "check", RECORDED / "v4.12.0", "--profile=strict")
    assert result.returncode == 1, result.stdout + result.stderr
    found = outcomes(tmp_path / "csi-report-check", "fail", "inconclusive")
    assert found == dict.fromkeys(expected_failures("v4.12.0"), "fail")


def test_each_outcome_in_the_table_is_shown_by_some_releases_history():
    """Of older releases, only the histories are kept that add a pair of rule and outcome."""
    shown = {
        (judgement.rule.id, judgement.outcome)
        for path in RECORDED.glob("*/*")
        for judgement in evaluate(read_history(path)).judgements
        if documented(path.parent.name).get(judgement.rule.id) == judgement.outcome
    }
    split = set().union(*map(expected_failures, RELEASES))
    tabled = {(rule, documented(release)[rule]) for rule in split for release in RELEASES}
    assert {pair for pair in tabled if pair[1] != "skip"} <= shown


@pytest.mark.parametrize("release", RELEASES)
def test_no_rule_that_a_release_keeps_fails_on_another_rules_history(release):
    failed = {
        (judgement.rule.id, path.stem)
        for path in RECORDED.glob(f"{release}/*")
        for judgement in judge(read_history(path), rules_of("attacher"))
        if judgement.broken
    }
    # A call for the wrong disk truly keeps the right one from being attached.
    wrong_disk = {case for rule, case in failed if rule == "request-matches"}
    failed -= {(r, case) for r in ("attach-completes", "attach-needs-ok") for case in wrong_disk}
    assert {
        (rule, case) for rule, case in failed if rule not in expected_failures(release)
    } == set()


def test_loose_histories_leave_the_other_cases_untested(tmp_path):
    cli(tmp_path, "check", RECORDED / "v2.0.0" / NOT_FOUND)
    rules = {rule["id"]: rule for rule in report(tmp_path / "csi-report-check")["rules"]}
    rule = rules["not-found-keeps-finalizer"]
    assert (rule["outcome"], rule["untested"]) == ("pass", ["its history was not given"])


@pytest.fixture(params=["v1.2.1", "v2.0.0"])
def history(request):
    return read_history(RECORDED / request.param / NOT_FOUND)


def verdicts(history):
    return [judgement.outcome for judgement in evaluate(history, history.header.rules).judgements]


def test_a_history_survives_being_written_again(history):
    assert parse_lines(dump_lines(history)) == history


def test_the_subjects_name_and_version_change_nothing(history):
    subject = replace(history.header.subject, name="other", version="v9", self_test=True)
    assert verdicts(History(replace(history.header, subject=subject), history.events)) == verdicts(
        history
    )


def test_a_history_that_is_cut_short_or_spoilt_proves_nothing(history):
    *events, end = history.events
    for tail in ((), (Doubt(end.t, "a gap", spoils=True), end)):
        assert set(verdicts(History(history.header, (*events, *tail)))) == {"inconclusive"}


def test_a_fault_that_never_fired_stops_a_pass_but_not_a_failure(history):
    *events, end = history.events
    doubted = History(history.header, (*events, Doubt(end.t, "it never fired"), end))
    assert verdicts(doubted) == [{"pass": "inconclusive"}.get(v, v) for v in verdicts(history)]


def test_no_rule_passes_when_nothing_happened(history):
    empty = History(history.header, (End(0.0),))
    assert {judgement.outcome for judgement in judge(empty, rules_of("attacher"))} == {
        "inconclusive"
    }


@pytest.mark.parametrize(
    "path", sorted((RECORDED / "v4.12.0").iterdir()), ids=lambda path: path.stem
)
def test_every_rule_can_judge_a_history_that_lacks_any_one_event(path):
    header, events = (whole := read_history(path)).header, whole.events
    for lost in range(0, len(events) - 1, 1 + len(events) // 20):
        damaged = History(header, events[:lost] + events[lost + 1 :])
        for judgement in judge(damaged, rules_of("attacher")):
            for broken in judgement.broken:
                assert max(broken.culprit, *broken.evidence, 0) < len(damaged.events)
