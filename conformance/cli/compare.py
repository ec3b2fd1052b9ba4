"""`csi-conformance compare`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from conformance.cli.common import UserPath
from conformance.errors import UsageError
from conformance.report.comparison import broken, by_version, compare
from conformance.report.formats.comparison import (
    comparison_html,
    comparison_markdown,
    comparison_text,
)
from conformance.report.formats.terminal import use_color
from conformance.report.saved import read_report
from conformance.report.text import inert, listed, printable
from conformance.rules.core import PROFILES, Profile

_SUFFIXES = {".md": "markdown", ".html": "html", ".htm": "html"}


@click.command("compare")
@click.argument("reports", nargs=-1, required=True, type=UserPath(exists=True))
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "markdown", "html"], case_sensitive=False),
    help="Default: what the suffix of --output says, else terminal.",
)
@click.option(
    "-o",
    "--output",
    type=UserPath(dir_okay=False),
    help="Write to this file. Default: standard output.",
)
@click.option("--changed", is_flag=True, help="Show only the rules whose outcome changed.")
@click.option("--keep-order", is_flag=True, help="Do not order the reports by version.")
@click.option(
    "--fail-on-broken",
    is_flag=True,
    help="Exit with 1 if a required rule fails in the last report where it passed before.",
)
@click.option(
    "--profile",
    type=click.Choice(PROFILES, case_sensitive=False),
    help="Which rules are required. Default: each report's own.",
)
@click.option(
    "--known-failures",
    type=UserPath(),
    help="Failures that --fail-on-broken accepts: YAML, from `rule` or `rule/case` to a reason.",
)
def command(
    reports: tuple[Path, ...],
    form: str | None,
    output: Path | None,
    changed: bool,
    keep_order: bool,
    fail_on_broken: bool,
    profile: Profile | None,
    known_failures: Path | None,
) -> None:
    """Show several reports as a table of rules by subjects.

    Each of REPORTS is a report.json or its folder. Releases of one subject are ordered by version;
    give other reports oldest first. The verdicts do not change the exit code.
    """
    if fail_on_broken and len(reports) < 2:
        raise UsageError("--fail-on-broken needs two reports, the older one first")
    known = _known_failures(known_failures) if known_failures else []
    paths = [path / "report.json" if path.is_dir() else path for path in reports]
    given = [(path, read_report(path)) for path in paths]
    ordered = None if keep_order or len(given) < 2 else by_version(given)
    order = "ordered by version" if ordered else "in the order given"
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "")
    # Markdown on standard output is for a job summary, where a relative link leads nowhere.
    links_from = output.parent if output else Path() if form == "html" else None
    table = compare(ordered or given, order, profile, links_from)
    if changed:
        table = replace(table, unchanged=[])
    if form == "html":
        text = comparison_html(table)
    elif form == "markdown":
        text = comparison_markdown(table)
    else:
        text = comparison_text(table, output is None and use_color(sys.stdout))
    if output is None:
        click.echo(text.encode() if form in ("html", "markdown") else text, nl=False)
    else:
        _write(output, text, paths)
    if fail_on_broken and (found := broken([c.report for c in table.columns], profile, known)):
        click.echo(inert(printable(f"Passed before, and now fails: {listed(found)}")), err=True)
        sys.exit(1)


def _known_failures(path: Path) -> list[str]:
    from conformance.run.known_failures import load_known_failures  # YAML is slow to import.

    return list(load_known_failures(path))


def _write(output: Path, text: str, paths: list[Path]) -> None:
    try:
        if output.exists() and any(output.samefile(path) for path in paths):
            raise UsageError(f"--output {output} is one of the reports to compare")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write --output {output}: {error.strerror}") from None
