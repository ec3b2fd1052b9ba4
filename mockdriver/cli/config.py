"""The subcommands about config files."""

import json

import click

from mockdriver.cli.group import commands


@commands.command("check-config")
@click.argument("file")
def check_config(file: str) -> None:
    """Check a config file, and print it as it was understood, without secrets."""
    from mockdriver.config.loading import load_config

    click.echo(json.dumps(load_config(file).redacted().model_dump(mode="json"), indent=2))


@commands.command()
def schema() -> None:
    """Print the JSON Schema of the config file."""
    from mockdriver.config.loading import json_schema

    click.echo(json_schema(), nl=False)
