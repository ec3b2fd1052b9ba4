"""`csi-conformance attacher`."""

from typing import Any

import click

from conformance.cli.common import suite_options, workers_option
from conformance.cli.suites import run_suite


@click.command("attacher")
@suite_options("attacher")
@workers_option("six a core, at most 12")
def command(workers: int | None, **options: Any) -> None:
    """Check an attacher. With no subject, test the reference attacher."""
    run_suite("attacher", options, workers)
