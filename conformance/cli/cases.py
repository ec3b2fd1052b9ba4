"""`csi-conformance cases`."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from conformance.history.events import SuiteName
from conformance.report.text import wrapped
from conformance.run.cases import Case
from conformance.suites import SUITE_NAMES, suite_named


@click.command("cases")
@click.argument("suite", required=False, type=click.Choice(SUITE_NAMES, case_sensitive=False))
def command(suite: SuiteName | None) -> None:
    """List the cases of one suite or of all, with their summaries and rules.

    The names are what --case takes.
    """
    for name in [suite] if suite else SUITE_NAMES:
        cases = suite_named(name).cases
        heading = f"The {name} suite has {len(cases)} cases."
        click.echo("\n".join([heading, *_lines(cases.values()), ""]))


def _lines(cases: Iterable[Case]) -> Iterator[str]:
    """The variants of a scenario share one summary."""
    for (summary, rules, long), variants in groupby(cases, lambda c: (c.summary, c.rules, c.long)):
        yield ""
        yield from (case.name for case in variants)
        yield from wrapped(summary + " It runs with --long." * long, "    ")
        yield from wrapped(", ".join(rules), "    Rules: ", " " * 11)
