"""The group that holds the subcommands, and the option that they share."""

import re
import sys

import click

CONTROL_VARIABLE = "CSI_MOCK_CONTROL"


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
