"""Lists the public interface, one fact a line.

To pin a release: `python -m tests.released.interface > tests/released/COMMIT/interface.txt`.
Then remove the members of the stages that docs/verbs.md does not list: they are private.
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import click
import yaml

import conformance
import mockdriver
from conformance.cli import main as conformance_commands
from conformance.rules import RULES
from mockdriver.cli.running import commands as mock_commands
from mockdriver.protocol import control

ROOT = Path(__file__).parents[2]


def facts():
    yield from _commands()
    yield from _pytest_options()
    yield from (f"rule {rule.id} {rule.side} {rule.profile}" for rule in RULES.values())
    yield from _cases()
    yield from _exported(conformance)
    yield from _exported(mockdriver)
    yield from _control_api()
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    yield from (f"action input {key}={spec['default']}" for key, spec in action["inputs"].items())
    yield from (f"action output {key}" for key in action["outputs"])


def _commands():
    yield from _command("csi-conformance", conformance_commands)
    yield from _command("csi-mockdriver", mock_commands)


def _command(path, command):
    yield f"command {path}"
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            yield f"command {path} argument {parameter.name}"
            continue
        kind = "flag" if parameter.is_flag else "many" if parameter.multiple else "value"
        for spelling in parameter.opts + parameter.secondary_opts:
            yield f"command {path} option {spelling} {kind}"
            if kind == "many":  # An option that may now be repeated still takes one value.
                yield f"command {path} option {spelling} value"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _command(f"{path} {name}", command.get_command(context, name))


def _pytest(*arguments):
    argv = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.run(argv, cwd=ROOT, check=True, text=True, capture_output=True).stdout


def _pytest_options():
    for option in re.findall(r"^  (--csi-[\w-]+)", _pytest("--help"), re.MULTILINE):
        yield f"pytest option {option}"


def _cases():
    for suite in ("attacher", "driver", "pair", "orchestrator"):
        listing = _pytest("--collect-only", "-q", "--pyargs", f"conformance.{suite}")
        yield from (f"case {suite} {name}" for name in re.findall(r"\[(.+)\]$", listing, re.M))


def _exported(package):
    for name in package.__all__:
        path, value = f"name {package.__name__}.{name}", getattr(package, name)
        yield path
        if not inspect.isclass(value):
            continue
        if issubclass(value, Exception):
            builtin = [base for base in value.__mro__ if base.__module__ == "builtins"]
            yield from (f"{path} is {base.__name__}" for base in builtin)
        for base in value.__mro__:
            if base.__module__.startswith(package.__name__):
                yield from _members(path, base)


def _members(path, kind):
    for name in inspect.get_annotations(kind):
        if not name.startswith("_"):
            yield f"{path}.{name}"
    for name, member in vars(kind).items():
        if name.startswith(("_", "model_")) and name != "__init__":
            continue
        yield f"{path}.{name}"
        if inspect.isfunction(member):
            for position, parameter in enumerate(inspect.signature(member).parameters.values()):
                place = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else position
                optional = "" if parameter.default is parameter.empty else " optional"
                yield f"{path}.{name} argument {parameter.name} {place}{optional}"


def _control_api():
    for service in control.DESCRIPTOR.services_by_name.values():
        for method in service.methods:
            yield f"rpc {method.full_name} {method.input_type.name} {method.output_type.name}"
    for message in control.DESCRIPTOR.message_types_by_name.values():
        yield from (f"field {f.full_name} {f.number} {f.type}" for f in message.fields)


if __name__ == "__main__":
    print(*sorted(set(facts())), sep="\n")
