from click.testing import CliRunner

from conformance.cli import main
from conformance.suites import SUITE_NAMES, suite_named


def listing(*arguments):
    return CliRunner().invoke(main, ["cases", *arguments])


def test_every_case_is_listed_with_its_summary_and_rules():
    text = listing().stdout
    for case in (case for name in SUITE_NAMES for case in suite_named(name).cases.values()):
        entries = [e for e in text.split("\n\n") if case.name in e.splitlines()]
        wanted = case.summary, f"Rules: {', '.join(case.rules)}"
        assert any(all(part in " ".join(e.split()) for part in wanted) for e in entries), case.name


def test_one_suite():
    assert listing("Driver").stdout.count(" suite has ") == 1
    assert listing("drivers").exit_code == 2
