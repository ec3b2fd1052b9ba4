"""`csi-conformance check`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from conformance.cli.common import UserPath, announce, given_options, shared_options
from conformance.errors import UsageError
from conformance.report.files import REPORT_FILES, claimed
from conformance.report.recheck import Gathered, absent, gather
from conformance.report.results import CaseRecord
from conformance.rules import rules_of
from conformance.run.finish import describe_run, finish
from conformance.run.settings import Settings
from conformance.run.suite import Suite
from conformance.suites import suite_named

_DEFAULT_FOLDER = "csi-report-check"
_OPTIONS = (
    "profile",
    "rule",
    "known_failures",
    "require_complete",
    "require_extended",
    "allow_partial",
    "report_dir",
    "label",
)


@click.command("check")
@click.argument("histories", nargs=-1, required=True, type=UserPath(exists=True))
@shared_options(_OPTIONS, _DEFAULT_FOLDER)
def command(histories: tuple[Path, ...], **options: Any) -> None:
    """Judge saved histories again.

    Each of HISTORIES is a history.jsonl, a report's folder, or a folder of .jsonl files. They must
    all be about one subject. A rule that none of them tests is listed as untested.
    """
    settings = Settings.parse({"report_dir": _DEFAULT_FOLDER, **given_options(options)})
    gathered = gather(histories)
    assert settings.report_dir
    _spare_the_input(settings.report_dir, gathered.sources)
    suite = suite_named(gathered.subject.kind)
    # A path that starts with a dash would be read as an option.
    paths = [f"./{path}" if str(path).startswith("-") else str(path) for path in histories]
    rules = rules_of(suite.name)
    # A rule that is newer than the run must not make its verdict partial. A pair's always is.
    if gathered.reported and suite.name != "pair":
        rules = [r if r.id in gathered.covered else replace(r, extended=True) for r in rules]
    run = replace(
        describe_run(settings, gathered.subject, rules),
        selected=settings.selected(suite.name),
        versions=gathered.versions,
        date=gathered.date,
        labels={**gathered.labels, **settings.label},
        not_covered=suite.not_covered,
        narrow_by="--rule",
        again=settings.again(suite.name, "check", *paths),
        interrupted=gathered.interrupted,
    )
    # Cases that --rule leaves unjudged stay in the report, or a check of it would miss them.
    cases = [_with_later_rules(case, suite) for case in gathered.cases]
    with claimed(settings.report_dir):
        report = finish(run, cases + _not_given(gathered, suite), settings.report_dir)
    announce(report, settings.report_dir)
    sys.exit(report.exit_code)


def _with_later_rules(record: CaseRecord, suite: Suite) -> CaseRecord:
    """A case may name more rules now than when its history was saved."""
    case = suite.cases.get(record.history.header.case)
    # A pair's history leaves out the rules of the side that was not to blame.
    return replace(record, also=case.rules) if case and suite.name != "pair" else record


def _not_given(gathered: Gathered, suite: Suite) -> list[CaseRecord]:
    """With no report to say what their run left out, the suite's own list of cases does."""
    given = {case.history.header.case for case in gathered.cases}
    return [
        absent(case.name, case.rules, gathered.subject)
        for case in suite.cases.values()
        if case.name not in given and not gathered.reported
    ]


def _spare_the_input(folder: Path, sources: list[Path]) -> None:
    replaced = [folder.resolve() / name for name in ("cases", *REPORT_FILES)]
    if any(source.is_relative_to(path) for source in sources for path in replaced):
        raise UsageError(
            f"a report in {folder} would replace the histories that are being checked; "
            "choose another folder with --report-dir"
        )
