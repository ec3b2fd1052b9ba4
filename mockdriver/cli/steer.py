"""The subcommands that steer a running mock through its control API."""

import json
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from mockdriver.cli.group import CONTROL_VARIABLE, commands
from mockdriver.support.errors import ControlError

if TYPE_CHECKING:
    from mockdriver.control.client import AsyncClient


def _steers(action: Callable[..., Coroutine[Any, Any, int | None]]) -> click.Command:
    """Make a subcommand of a coroutine that takes a client and returns an exit status."""

    @commands.command(action.__name__.replace("_", "-"))
    @click.option(
        "--control",
        metavar="ADDRESS",
        help=f"The mock's control address. Default: ${CONTROL_VARIABLE}.",
    )
    @wraps(action)
    def command(control: str | None, **arguments: Any) -> int | None:
        from mockdriver.control.client import AsyncClient
        from mockdriver.support.loop import run

        if control is None:
            raise click.UsageError(
                f"give --control, or set {CONTROL_VARIABLE}, to the address that 'serve' printed"
            )
        client = AsyncClient(control)

        try:
            return run(action(client, **arguments))
        finally:
            run(client.close())

    return command


@_steers
async def state(client: "AsyncClient") -> None:
    """Print the volumes, snapshots, nodes, attachments and held calls, as JSON."""
    click.echo(json.dumps(asdict(await client.state()), indent=2))


@_steers
@click.argument("volume")
@click.argument("node")
async def is_attached(client: "AsyncClient", volume: str, node: str) -> int:
    """Exit with 0 if VOLUME is attached to NODE, 1 if not, and 2 on an error."""
    now = await client.state()
    if now.forward:
        raise ControlError(f"the mock forwards to {now.forward}, and cannot see its attachments")
    return 0 if volume in now.volumes and node in now.volumes[volume].published_to else 1


@_steers
@click.argument("ids", nargs=-1, required=True)
async def add_volume(client: "AsyncClient", ids: tuple[str, ...]) -> None:
    """Add volumes."""
    await client.add_volume(*ids)


@_steers
@click.argument("ids", nargs=-1, required=True)
async def add_node(client: "AsyncClient", ids: tuple[str, ...]) -> None:
    """Add nodes."""
    await client.add_node(*ids)


@_steers
@click.argument("volume")
async def delete_volume(client: "AsyncClient", volume: str) -> None:
    """Delete a volume, even if it is attached."""
    await client.delete_volume(volume)


@_steers
@click.argument("node")
async def delete_node(client: "AsyncClient", node: str) -> None:
    """Delete a node, which detaches its volumes."""
    await client.delete_node(node)


@_steers
@click.argument("volume")
@click.argument("node", required=False)
async def detach(client: "AsyncClient", volume: str, node: str | None) -> None:
    """Detach a volume from one node or all, behind the caller's back."""
    await client.detach(volume, node)


@_steers
@click.argument("snapshot")
async def delete_snapshot(client: "AsyncClient", snapshot: str) -> None:
    """Delete a snapshot."""
    await client.delete_snapshot(snapshot)


@_steers
@click.argument("snapshot")
async def finish_snapshot(client: "AsyncClient", snapshot: str) -> None:
    """Make a snapshot ready to use now."""
    await client.finish_snapshot(snapshot)


@_steers
@click.argument("fault")
@click.option("--first", is_flag=True, help="Put it ahead of the other faults.")
async def add_fault(client: "AsyncClient", fault: str, first: bool) -> None:
    """Add a fault such as '{rpc: Probe, reply: hold}', and print its name."""
    from mockdriver.config.loading import parse_fault
    from mockdriver.support.spelling import printable

    click.echo(printable(await client.add_fault(parse_fault(fault, "the fault"), first)))


@_steers
async def list_faults(client: "AsyncClient") -> None:
    """Print the faults in order, as JSON lines, with how often each has fired."""
    for status in await client.list_faults():
        keys = status.fault.model_dump(exclude_defaults=True)
        click.echo(json.dumps(keys | {"fired": status.fired}))


@_steers
@click.argument("names", nargs=-1)
async def clear_faults(client: "AsyncClient", names: tuple[str, ...]) -> None:
    """Remove these faults, or all, and release the calls that they hold."""
    known = {status.name for status in await client.list_faults()}
    if unknown := [name for name in names if name not in known]:
        raise ControlError(f"no fault is named {unknown[0]!r}; see 'csi-mockdriver list-faults'")
    await client.clear_faults(*names)


@_steers
@click.option("--call", type=click.IntRange(1, 2**63), metavar="ID", help="Only this call.")
@click.option("--fault", metavar="NAME", help="Only the calls that this fault holds.")
async def release(client: "AsyncClient", call: int | None, fault: str | None) -> None:
    """Let held calls go on, and print their IDs."""
    released = await client.release(call=call, fault=fault)
    if call is not None and not released:
        raise ControlError(f"call {call} is not held; see 'csi-mockdriver state'")
    for number in released:
        click.echo(number)


@_steers
async def reset(client: "AsyncClient") -> None:
    """Go back to the configuration that the mock started with."""
    await client.reset()


@_steers
@click.option("--follow", "-f", is_flag=True, help="Keep printing new entries.")
@click.option(
    "--after", type=click.IntRange(0, 2**63), default=0, metavar="SEQ", help="Skip up to here."
)
async def journal(client: "AsyncClient", follow: bool, after: int) -> None:
    """Print the journal as JSON lines."""
    end = (await client.read_journal(None)).cursor
    while True:
        page = await client.read_journal(after, wait=10.0 if follow else 0.0)
        if page.dropped:
            click.echo(json.dumps({"type": "Dropped", "entries": page.dropped}))
        for entry in page.entries:
            line = {"type": type(entry).__name__} | asdict(entry)
            if line.get("node") == "":
                del line["node"]
            click.echo(json.dumps(line))
        after = page.cursor
        if after >= end and not follow:
            return
