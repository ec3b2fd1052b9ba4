"""`csi-conformance compare`."""

import sys
from pathlib import Path

import click

from conformance.cli.common import UserPath
from conformance.errors import UsageError
from conformance.report import comparison
from conformance.report.formats.terminal import use_color
from conformance.report.saved import read_report
from conformance.report.text import inert, listed, printable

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
@click.option(
    "--fail-on-broken", is_flag=True, help="Exit with 1 if a rule or case that passed now fails."
)
def command(
    reports: tuple[Path, ...],
    form: str | None,
    output: Path | None,
    changed: bool,
    fail_on_broken: bool,
) -> None:
    """Show several reports as a table of rules by subjects.

    Each of REPORTS is a report.json or its folder. Give them oldest first: a cell is marked
    where it differs from the one to its left. The verdicts do not change the exit code.
    """
    if fail_on_broken and len(reports) < 2:
        raise UsageError("--fail-on-broken needs two reports, the older one first")
    paths = [path / "report.json" if path.is_dir() else path for path in reports]
    table = comparison.compare([(path, read_report(path)) for path in paths], changed)
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "")
    if form == "html":
        text = comparison.comparison_html(table)
    elif form == "markdown":
        text = comparison.comparison_markdown(table)
    else:
        text = comparison.comparison_text(table, output is None and use_color(sys.stdout))
    if output is None:
        click.echo(text.encode() if form in ("html", "markdown") else text, nl=False)
    else:
        _write(output, text, paths)
    if fail_on_broken and (broken := comparison.broken(table.reports)):
        click.echo(inert(printable(f"Passed before, and now fails: {listed(broken)}")), err=True)
        sys.exit(1)


def _write(output: Path, text: str, paths: list[Path]) -> None:
    try:
        if output.exists() and any(output.samefile(path) for path in paths):
            raise UsageError(f"--output {output} is one of the reports to compare")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write --output {output}: {error.strerror}") from None
