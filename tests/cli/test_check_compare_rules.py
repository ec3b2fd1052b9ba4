import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from conformance.cli import main
from conformance.history.events import Subject
from conformance.history.jsonl import dump_lines
from conformance.report.files import write_report
from conformance.report.results import KnownFailure
from conformance.rules import RULES
from tests.support.reports import (
    SUBJECT,
    case,
    deselected,
    detach,
    hostile_report,
    report_of,
    unreached,
)
from tests.support.reports import sample_rules as sample_rules

GOOD = detach("ok", "OK", log="a log line"), case("rest", base="pass", prop="pass", extra="fail")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def saved(folder, *cases, **options):
    write_report(report_of(*cases, **options), Path(folder))
    return folder


def loose(name, record):
    Path(name).write_text("".join(dump_lines(record.history)))
    return name


def verdict(folder="csi-report-check"):
    return json.loads(Path(folder, "report.json").read_text())["verdict"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("given", ["run", "run/report.json", "run/cases", "."])
@pytest.mark.parametrize(
    ("more", "options"),
    [
        ([], {}),
        ([detach()], {}),
        ([deselected("c", "base")], {}),
        ([unreached("c", "base")], {}),
        ([], {"interrupted": True}),
    ],
)
def test_check_of_a_report_comes_to_its_verdict(given, more, options):
    original = report_of(*GOOD, *more, **options)
    write_report(original, Path("run"))
    assert (run("check", given).exit_code, verdict()) == (original.exit_code, original.verdict)
    assert Path("csi-report-check/cases/ok/subject.log").read_text() == "a log line"


@pytest.mark.parametrize("left_out", [deselected("c", "base"), unreached("c", "base"), detach("c")])
def test_some_histories_of_a_run_are_not_conformant(left_out):
    saved("run", *GOOD, left_out, detach("another", "OK"))
    result = run("check", "run/cases/ok/history.jsonl", "run/cases/rest", "--require-complete")
    assert (result.exit_code, verdict()) == (3, "partial")


@pytest.mark.parametrize("command", ["check", "attacher", "soak", "compare"])
def test_an_option_does_not_swallow_the_next(command):
    option = "--output" if command == "compare" else "--report-dir"
    result = run(command, option, "--command=x")
    assert (result.exit_code, result.stderr) == (
        2,
        f"error: {option} has no value: --command follows it\n",
    )
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["attacher", "explore", "soak"])
def test_no_old_verdict_survives_a_wrong_option(command):
    saved("csi-report", *GOOD)
    assert run(command, "--profile=lax").exit_code == 2
    assert not list(Path("csi-report").iterdir())


def test_a_known_failure_is_not_mended_by_deselecting_its_case():
    report = report_of(
        *GOOD,
        deselected("c", "base"),
        known_failures={"base": KnownFailure("a"), "prop": KnownFailure("b")},
    )
    assert report.mended == ("prop",)


def test_check_notices_a_history_that_has_gone():
    Path(saved("run", *GOOD, detach()), "cases/not-found/history.jsonl").unlink()
    result = run("check", "run")
    assert result.exit_code == 2
    assert "not-found/history.jsonl: No such file" in result.stderr


def test_check_options():
    saved("run", *GOOD)
    Path("known.yaml").write_text("extra: reported")
    assert run("check", "run", "--profile", "STRICT").exit_code == 1
    assert run("check", "run", "--profile=strict", "--known-failures=known.yaml").exit_code == 0
    assert run("check", "run", "--profile=strict", "--rule=b*", "--report-dir=b").exit_code == 0
    assert verdict("b") == "partial"
    assert "did you mean 'base'" in run("check", "run", "--rule", "bsae").stderr


def test_check_of_one_rule_does_not_lose_the_failures_of_another():
    saved("run", *GOOD, case("bad", prop="fail"))
    assert run("check", "run", "--rule=base", "--rule=keeps-*", "--report-dir=a").exit_code == 0
    assert run("check", "a").exit_code == 1


def test_check_of_a_loose_history():
    result = run("check", loose("my history", detach()))
    assert result.exit_code == 1
    assert "Again: csi-conformance check 'my history' --rule keeps-finalizer" in result.stdout


@pytest.mark.parametrize("given", ["csi-report", "csi-report/cases/ok/history.jsonl", "link"])
def test_check_never_destroys_its_input(given):
    before = contents(saved("csi-report", *GOOD))
    Path("link").symlink_to("csi-report")
    assert run("check", given).exit_code == 0
    assert verdict("csi-report-check") in ("conformant", "partial")
    refused = run("check", given, "--report-dir", "./link/")
    assert (refused.exit_code, "would replace the histories" in refused.stderr) == (2, True)
    assert contents("csi-report") == before


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (replace(SUBJECT, version="v4.8.1"), "b is about csi-attacher v4.8.1, and a about"),
        (replace(SUBJECT, self_test=True), "one subject at a time"),
        (Subject("driver", "hostpath"), "b is from the driver suite, and a from the attacher"),
    ],
)
def test_check_refuses_a_mixture(other, message):
    result = run("check", loose("a", detach()), loose("b", detach(subject=other)))
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not Path("csi-report-check").exists()


@pytest.fixture
def releases():
    def release(version, **findings):
        return saved(version, case("c", **findings), subject=replace(SUBJECT, version=version))

    return [
        release("v1", base="pass", prop="fail", extra="pass"),
        release("v2", base="pass", prop="pass", extra="fail"),
        release("v3", base="pass untested", prop="unproven") + "/report.json",
    ]


def test_compare(releases):
    result = run("compare", *releases)
    assert result.exit_code == 0
    assert result.stdout.startswith(
        """\
Rule     Required  csi-attacher v1  csi-attacher v2  csi-attacher v3
Verdict            nonconformant    conformant       inconclusive
Profile            proposed         proposed         proposed

prop     yes       fail             pass (fixed)     inconclusive (changed)
extra    no        pass             warn (broken)    -

base     yes       pass             pass             pass*

Broken at csi-attacher v2: extra
Fixed at csi-attacher v2: prop
"""
    )
    assert "base" not in run("compare", "--changed", *releases).stdout


def test_compare_formats(releases):
    assert run("compare", *releases, "-o", "out/t.MD").exit_code == 0
    assert "| extra | no | pass | **warn (broken)** | - |" in Path("out/t.MD").read_text()
    assert '<td class="fixed">' in run("compare", *releases, "--format", "html").stdout
    assert "[csi-attacher v2](../v2/report.html)" in Path("out/t.MD").read_text()
    assert "one of the reports" in run("compare", *releases, "-o", "v1/report.json").stderr
    assert verdict("v1") == "nonconformant"


def test_pass_that_tested_less_is_not_called_fixed():
    a, b = saved("a", case("c", base="fail")), saved("b", case("c", base="pass untested"))
    shown = run("compare", a, b).stdout
    assert "pass* (changed)" in shown
    assert "v4.8.0 (a/report.json)" in shown


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_compare_keeps_hostile_text_as_text(form):
    write_report(hostile_report(), Path("a"))
    shown = run("compare", "a", "--format", form).stdout
    assert "alert(1)" in shown
    assert shown.replace("\n", "").isprintable()
    assert ("<script>" in shown) == (form == "terminal")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n?", "line 2: not JSON"),
        ("[]", "not a report.json"),
        ("[" * 100_000, "nested too deeply"),
        ('{"verdict": "conformant", "version": 2}', "report version 2"),
        ('{"verdict": "fine", "version": 1}', "verdict: Input should be"),
    ],
    ids=range(5),
)
def test_compare_names_a_bad_report(text, message):
    Path("r.json").write_text(text)
    result = run("compare", "r.json")
    assert (result.exit_code, f"r.json: {message}" in result.stderr) == (2, True)


def test_rules_explains_one():
    shown = run("rules", "Keeps-*").stdout
    for part in ("must treat NOT_FOUND", "issue 382", "proposed, strict", "next node", "Retry"):
        assert part in shown
    assert run("rules", "nope").exit_code == 2


def test_rules_lists_every_real_rule(sample_rules):
    RULES.update(sample_rules)
    listing, page = run("rules").stdout, run("rules", "--markdown").stdout
    for id in RULES:
        assert f"\n  {id} " in listing
        assert f"\n### {id}\n" in page


def test_a_rule_that_is_newer_than_a_report_leaves_its_verdict_and_is_named():
    saved("run", detach("ok", "OK"), case("rest", base="pass"))
    for source, folder in (("run", "a"), ("a", "b")):
        result = run("check", source, "--require-complete", f"--report-dir={folder}")
        assert (result.exit_code, verdict(folder)) == (0, "conformant")
        assert "does not cover\n  prop" in result.stdout
    assert run("check", "run", "--require-extended").exit_code == 3


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ([case("a", base="pass")], [case("a", base="fail")], "base/a"),
        ([case("a", extra="pass")], [case("a", extra="pass"), case("b", extra="fail")], ""),
        ([case("a", base="pass")], [case("a", base="pass"), case("b", base="fail")], "base/b"),
        ([case("a", base="pass")], [case("a", base="pass", prop="fail")], "prop/a"),
        (
            [case("a", base="fail"), case("b", base="pass", prop="fail")],
            [case("a", base="fail"), case("b", base="fail", prop="fail")],
            "base/b",
        ),
        ([case("a", base="fail")], [case("a", base="fail")], ""),
        ([case("a", base="fail")], [case("a", base="pass")], ""),
        ([case("a", base="unproven")], [case("a", base="fail")], ""),
    ],
)
def test_compare_as_a_gate(old, new, broken):
    reports = saved("old", *old), saved("new", *new)
    assert run("compare", *reports).exit_code == 0
    for output in ([], ["-o", "table.md"]):
        result = run("compare", *reports, "--fail-on-broken", *output)
        said = f"Passed before, and now fails: {broken}\n" if broken else ""
        assert (result.exit_code, result.stderr) == (1 if broken else 0, said)


def test_the_gate_counts_required_rules_less_known_failures():
    old = saved("old", case("a", base="pass", extra="pass"))
    new = saved("new", case("a", base="fail", extra="fail"))
    Path("known.yaml").write_text("base/A: reported")
    gate = "compare", old, new, "--fail-on-broken"
    assert run(*gate, "--known-failures=known.yaml").exit_code == 0
    strict = run(*gate, "--known-failures=known.yaml", "--profile=strict")
    assert (strict.exit_code, strict.stderr) == (1, "Passed before, and now fails: extra/a\n")
    assert run(*gate, "--known-failures=missing.yaml").exit_code == 2


@pytest.mark.parametrize(
    ("versions", "options", "exit_code", "order"),
    [
        (("v4.12.0", "v4.8.0"), [], 0, "ordered by version"),
        (("v4.12.0", "v4.8.0"), ["--keep-order"], 1, "in the order given"),
        (("v4.12.0", "v0.0.0-dev"), [], 1, "in the order given"),
        (("v4.12.0", "v4.12.0"), [], 1, "in the order given"),
    ],
)
def test_releases_are_ordered_by_version(versions, options, exit_code, order):
    for folder, version, found in zip("ab", versions, ("pass", "fail"), strict=True):
        saved(folder, case("c", base=found), subject=replace(SUBJECT, version=version))
    result = run("compare", "a", "b", "--fail-on-broken", *options)
    assert (result.exit_code, order in result.stdout) == (exit_code, True)


def test_an_upstream_issue_finds_its_rule(sample_rules):
    RULES.update(sample_rules)
    assert "\nunpublish-once\n" in run("rules", "587").stdout
    section = run("rules", "--markdown").stdout.split("### unpublish-once\n")[1].split("###")[0]
    assert "external-attacher#587" in section


def test_a_gate_on_one_report_is_refused():
    assert run("compare", saved("a", *GOOD), "--fail-on-broken").exit_code == 2


@pytest.mark.parametrize(("repeats", "listed"), [(0, False), (1, False), (9, True)])
def test_compare_lists_a_change_in_calls_only_beyond_chance(repeats, listed):
    once = detach("ok", "OK")
    *events, end = once.history.events
    more = (*events, *events[-3:-1] * repeats, end)
    again = replace(once, history=replace(once.history, events=more))
    shown = run("compare", saved("a", once), saved("b", again)).stdout
    assert (f"ok (1 to {1 + repeats} unpublishes)" in shown) == listed
