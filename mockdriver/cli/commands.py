"""The subcommands and their options. The body of `serve` is slow to import: see serving.py."""

import gc
import json
import re
import sys
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from mockdriver.support.errors import ControlError

if TYPE_CHECKING:
    from mockdriver.control.client import AsyncClient

CONTROL_VARIABLE = "CSI_MOCK_CONTROL"
_MISSING = "ok|not_found|timeout"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--control", metavar="ADDRESS", envvar=CONTROL_VARIABLE, help="The same as after a subcommand."
)
@click.version_option(package_name="csi-conformance")
@click.pass_context
def commands(context: click.Context, control: str | None) -> None:
    """A CSI plugin that misbehaves on demand: `serve` runs it, and the rest steer it."""
    if any(re.search("[\ud800-\udfff]", argument) for argument in sys.argv):
        raise click.UsageError("an argument is not UTF-8 text")
    context.default_map = {context.invoked_subcommand or "": {"control": control}}


@commands.command()
@click.option(
    "--endpoint",
    metavar="ADDRESS",
    envvar="CSI_ENDPOINT",
    show_envvar=True,
    required=True,
    help="Where to serve CSI: a socket's path, unix://PATH or HOST:PORT. Port 0 picks a free one.",
)
@click.option(
    "--control",
    metavar="ADDRESS",
    help=f"Where to serve the control API. Default: ${CONTROL_VARIABLE}, else a private socket. "
    "Beyond loopback it needs $CSI_MOCK_TOKEN.",
)
@click.option("--config", "file", metavar="FILE", help="YAML or JSON. Options override its keys.")
@click.option("--name", help="The plugin's name.")
@click.option(
    "--capability",
    "capabilities",
    metavar="NAME|all",
    multiple=True,
    help="Advertise this too, such as CREATE_DELETE_SNAPSHOT or EXPAND_VOLUME. Repeatable.",
)
@click.option("--node", "nodes", metavar="ID", multiple=True, help="A node. Repeatable.")
@click.option(
    "--node-endpoint",
    "node_endpoints",
    metavar="ID=ADDRESS",
    multiple=True,
    help="Give this node a Node service of its own there. Repeatable.",
)
@click.option("--no-paths", is_flag=True, help="Make and remove no target paths.")
@click.option("--volume", "volumes", metavar="ID", multiple=True, help="A volume. Repeatable.")
@click.option(
    "--missing-volume", metavar=_MISSING, help="The answer to its unpublish. Default: ok."
)
@click.option(
    "--missing-node", metavar=_MISSING, help="The answer to an unpublish from one. Default: ok."
)
@click.option("--quirk", "quirks", metavar="NAME", multiple=True, help="A driver bug. Repeatable.")
@click.option(
    "--fault",
    "faults",
    metavar="YAML",
    multiple=True,
    help="Such as '{rpc: Probe, reply: UNAVAILABLE, times: 2}'. Repeatable; ahead of the file's.",
)
@click.option("--state-file", metavar="FILE", help="Keep volumes and attachments across restarts.")
@click.option("--forward", metavar="ADDRESS", help="Pass the calls on to this real driver.")
@click.option("--quiet", is_flag=True, help="Do not log a line for each call.")
def serve(**options: Any) -> None:
    """Run the plugin. When ready, print its addresses as one line of JSON."""
    gc.disable()  # Loading makes no garbage. `serving` turns the collector on again.
    from mockdriver.cli import serving

    serving.serve(**options)


@commands.command("check-config")
@click.argument("file")
def check_config(file: str) -> None:
    """Check a config file, and print it as it was understood, without secrets."""
    from mockdriver.config.loading import check_attachments, load_config

    config = load_config(file)
    check_attachments(config, config.nodes, f"config file {file}")
    click.echo(json.dumps(config.redacted().model_dump(mode="json"), indent=2))


@commands.command()
def schema() -> None:
    """Print the JSON Schema of the config file."""
    from mockdriver.config.loading import json_schema

    click.echo(json_schema(), nl=False)


@commands.command()
@click.argument("rpc")
@click.argument("request", default="{}")
@click.option(
    "--endpoint",
    metavar="ADDRESS",
    envvar="CSI_ENDPOINT",
    show_envvar=True,
    required=True,
    help="The plugin's CSI address.",
)
@click.option("--timeout", metavar="DURATION", default="15s", show_default=True)
def call(rpc: str, request: str, endpoint: str, timeout: str) -> int:
    """Make one CSI call, with a request such as '{volume_id: vol-1}', and print the answer.

    Exit with 0 for OK, and 1 for any other code.
    """
    from mockdriver.control.csi_client import CsiClient
    from mockdriver.support.durations import parse_duration
    from mockdriver.support.inputs import parse_document
    from mockdriver.support.spelling import printable

    with CsiClient(endpoint, parse_duration(timeout)) as client:
        reply = client.call(rpc, parse_document(request, "the request").value)
    detail = json.dumps(reply.response) if reply.response else reply.message
    click.echo(printable(f"{reply.code} {detail}".rstrip()))
    return 0 if reply.ok else 1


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
@click.argument("keys")
async def configure(client: "AsyncClient", keys: str) -> None:
    """Replace keys of the configuration, given as '{missing_volume: timeout}'."""
    from mockdriver.config.loading import parse_changes

    given = parse_changes(keys, "the configuration")
    await client.configure(**{key: getattr(given, key) for key in given.model_fields_set})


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
async def expire_page_tokens(client: "AsyncClient") -> None:
    """Make every page token that was given out so far get ABORTED."""
    await client.expire_page_tokens()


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
