"""`csi-conformance check`."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

import click

from conformance.errors import UsageError
from conformance.paths import user_path
from conformance.report.files import REPORT_FILES, write_report
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.recheck import Gathered, absent, gather
from conformance.report.results import CaseRecord, Run, build_report
from conformance.report.saved import SavedCase
from conformance.rules import judge_case, rules_of, select
from conformance.rules.core import PROFILES, Profile
from conformance.run.known_failures import load_known_failures

_DEFAULT_FOLDER = "csi-report-check"


@click.command("check")
@click.argument("histories", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--profile",
    type=click.Choice(PROFILES, case_sensitive=False),
    default="proposed",
    help="Which rules are required. Default: proposed.",
)
@click.option(
    "--rule", "patterns", multiple=True, metavar="ID", help="Judge only this rule; a glob works."
)
@click.option(
    "--known-failures",
    type=click.Path(dir_okay=False, path_type=Path),
    help="YAML, from `rule` or `rule/case` to a reason.",
)
@click.option("--require-complete", is_flag=True, help="Exit with 3 if the verdict is partial.")
@click.option(
    "--report-dir", default=_DEFAULT_FOLDER, metavar="DIR", help=f"Default: {_DEFAULT_FOLDER}."
)
def command(
    histories: tuple[Path, ...],
    profile: Profile,
    patterns: tuple[str, ...],
    known_failures: Path | None,
    require_complete: bool,
    report_dir: str,
) -> None:
    """Judge saved histories again.

    Each of HISTORIES is a history.jsonl, a report's folder, or a folder of .jsonl files. They must
    all be about one subject. A rule that none of them tests is listed as untested.
    """
    known = load_known_failures(known_failures) if known_failures else {}
    gathered = gather(histories)
    folder = _report_folder(report_dir, gathered.sources)
    rules = rules_of(gathered.subject.kind)
    if gathered.subject.kind == "pair":  # Its cases touch only some of each side's rules.
        from conformance.run.cases import covered_rules

        rules = covered_rules("pair")
    chosen = {rule.id for rule in (select(patterns, rules) if patterns else rules)}
    cases = [
        replace(case, judgements=[j for j in judge_case(case.history) if j.rule.id in chosen])
        for case in gathered.cases + ([] if gathered.reported else _not_given(gathered))
    ]
    # A path that starts with a dash would be read as an option.
    paths = [f"./{path}" if str(path).startswith("-") else str(path) for path in histories]
    options = [] if profile == "proposed" else ["--profile", profile]
    run = Run(
        gathered.subject,
        profile,
        rules,
        settings={"rule": patterns} if patterns else {},
        versions=gathered.versions,
        again=shlex.join(["csi-conformance", "check", *paths, *options]),
        known_failures=known,
        require_complete=require_complete,
        interrupted=gathered.interrupted,
    )
    # Cases that --rule leaves unjudged stay in the report, or a check of it would miss them.
    report = build_report(run, cases)
    write_report(report, folder)
    click.echo(summary_text(report, use_color(sys.stdout)), color=True)
    click.echo(f"Report: {folder / 'report.html'}")
    sys.exit(report.exit_code)


def _not_given(gathered: Gathered) -> list[CaseRecord]:
    """With no report to say what their run left out, the suite's own list of cases does."""
    from conformance.run.cases import all_cases

    given = {case.history.header.case for case in gathered.cases}
    return [
        absent(SavedCase(case.name, case.rules), case.rules, gathered.subject)
        for case in all_cases(gathered.subject.kind)
        if case.name not in given
    ]


def _report_folder(chosen: str, sources: list[Path]) -> Path:
    if not chosen.strip():
        raise UsageError("--report-dir is empty")
    folder = user_path(chosen)
    replaced = [folder.resolve() / name for name in ("cases", *REPORT_FILES)]
    if any(source.is_relative_to(path) for source in sources for path in replaced):
        raise UsageError(
            f"a report in {folder} would replace the histories that are being checked; "
            "choose another folder with --report-dir"
        )
    return folder
