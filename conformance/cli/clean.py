"""`csi-conformance clean`."""

import re
from contextlib import AsyncExitStack, aclosing

import click

from conformance.attacher.preflight import check_mock
from conformance.attacher.runtime.case import forget_in_mock, runs_in_mock
from conformance.errors import UsageError
from conformance.kube.cleanup import KINDS, labelled, remove_labelled
from conformance.kube.client import RUN_LABEL, Api
from conformance.kube.kubeconfig import NamedCluster, load_cluster
from conformance.kube.run_marker import remove_marker, still_going
from conformance.paths import user_path
from conformance.process.children import private_directory
from conformance.report.text import printable
from mockdriver.control.client import AsyncClient
from mockdriver.support.loop import run


@click.command("clean")
@click.option("--kubeconfig", required=True, metavar="FILE", help="The cluster to clean.")
@click.option("--context", metavar="NAME", help="Default: the kubeconfig's current one.")
@click.option("--mock-control", metavar="ADDRESS", help="Clean this mock as well.")
@click.option(
    "--run",
    "run_id",
    metavar="ID",
    help="Only this run's objects, even if it is still going. Default: those of every dead run.",
)
@click.option("--dry-run", is_flag=True, help="List the objects, and remove nothing.")
def command(
    kubeconfig: str,
    context: str | None,
    mock_control: str | None,
    run_id: str | None,
    dry_run: bool,
) -> None:
    """Remove what a killed run left in a cluster, stuck finalizers included."""
    if run_id is not None and not re.fullmatch("[0-9a-f]{6}", run_id):
        raise UsageError(f"--run is {run_id!r}; give the six characters that the run printed")
    if mock_control is not None:
        check_mock(mock_control)
    with private_directory() as scratch:
        named = load_cluster(user_path(kubeconfig), context, scratch)
        click.echo(f"Using {named}.", err=True)
        found = run(_clean(named, mock_control, run_id, dry_run))
    for name in found:
        click.echo(f"{'would remove' if dry_run else 'removed'} {printable(name)}")
    if not found:
        click.echo("nothing to remove")


async def _clean(
    named: NamedCluster, mock_control: str | None, run_id: str | None, dry_run: bool
) -> list[str]:
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(aclosing(Api(named.cluster)))
        if mock := AsyncClient(mock_control) if mock_control else None:
            stack.push_async_callback(mock.close)
        removed = []
        for each in [run_id] if run_id else await _dead_runs(api, mock):
            removed += await _clean_cluster(api, each, dry_run)
            if mock:
                removed += await forget_in_mock(mock, f"cc{each}", dry_run)
        return removed


async def _dead_runs(api: Api, mock: AsyncClient | None) -> list[str]:
    items = [item for kind in KINDS for item in await labelled(api, kind, RUN_LABEL)]
    runs = {str(item["metadata"]["labels"][RUN_LABEL]) for item in items}
    if mock:
        runs |= await runs_in_mock(mock)
    going = await still_going(api, runs)
    for run_id in sorted(going):
        click.echo(f"Run {run_id} is still going. Only --run {run_id} removes it.", err=True)
    return sorted(runs - going)


async def _clean_cluster(api: Api, run_id: str, dry_run: bool) -> list[str]:
    selector = f"{RUN_LABEL}={run_id}"
    items = [(kind, item) for kind in KINDS for item in await labelled(api, kind, selector)]
    if not dry_run:
        await remove_marker(api, run_id)
        await remove_labelled(api, selector)
    return [f"{kind}/{item['metadata']['name']}" for kind, item in items]
