"""`csi-conformance orchestrator`."""

from typing import Any

import click

from conformance.cli.common import suite_options, workers_option
from conformance.cli.suites import run_suite


@click.command("orchestrator")
@suite_options("orchestrator")
@workers_option("three a core, at most 12; with --hook, always one")
def command(workers: int | None, **options: Any) -> None:
    """Check the whole path from a workload to the driver.

    The subject is Kubernetes' controller manager with an attacher, or with --hook
    any orchestrator that you run yourself.
    """
    run_suite("orchestrator", options, workers)
