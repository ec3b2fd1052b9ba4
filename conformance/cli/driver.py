"""`csi-conformance driver`."""

from typing import Any

import click

from conformance.cli.common import suite_options, workers_option
from conformance.cli.suites import run_suite


@click.command("driver")
@suite_options("driver")
@workers_option("1")
def command(workers: int | None, **options: Any) -> None:
    """Check a CSI driver. With no --endpoint or --driver-command, test the mock."""
    run_suite("driver", options, workers)
