"""The options of `csi-mockdriver serve`. serving.py has the rest, which is slow to import."""

from typing import Any

import click

from mockdriver.cli.group import CONTROL_VARIABLE, commands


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
@click.option("--missing-volume", metavar="ok|not_found", help="Unpublish's answer without it.")
@click.option("--missing-node", metavar="ok|not_found", help="Unpublish's answer without it.")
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
    from mockdriver.cli import serving

    serving.serve(**options)
