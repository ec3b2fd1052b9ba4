"""`csi-conformance pair`."""

from typing import Any

import click

from conformance.cli.common import suite_options, workers_option
from conformance.cli.suites import run_suite


@click.command("pair")
@suite_options("pair")
@workers_option("1")
def command(workers: int | None, **options: Any) -> None:
    """Run an attacher with a real driver, and judge both.

    A side that is not given is the reference attacher or the mock, and the run is
    then a self-test.
    """
    run_suite("pair", options, workers)
