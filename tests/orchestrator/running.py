"""Runs the suite on a variant of toy.py."""

import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from conformance.orchestrator.hooks import NAMES
from conformance.orchestrator.suite import ORCHESTRATOR_SUITE as SUITE
from conformance.rules import RULES
from conformance.run.settings import Settings
from conformance.run.suite import RunPlan
from conformance.run.worker import run_case
from tests.support.running import CLI, cli


def hook_command(folder, variant, name):
    script = ["sh", Path(__file__).with_name("hook.sh"), sys.executable, variant, folder / "toy"]
    return shlex.join(map(str, [*script, name]))


def hook_options(folder, variant, prefix="", without=(), **replaced):
    commands = {name: hook_command(folder, variant, name) for name in NAMES} | replaced
    return [f"--{prefix}hook={name}={commands[name]}" for name in NAMES if name not in without]


def run_toy(folder, variant, *options, **hooks):
    hooked = hook_options(folder, variant, **hooks)
    return cli(folder, "orchestrator", *hooked, "--time-scale=0.1", *options)


def debugging(folder, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [*CLI, "orchestrator", "--debug", *options], cwd=folder, text=True, **pipes
    )


@contextmanager
def toy_in_process(folder, variant, **hooks):
    """Gives a function from a case's name to its history, with less patience than the command."""
    options = hook_options(folder, variant, **hooks)
    settings = Settings.parse({"hook": [option.removeprefix("--hook=") for option in options]})
    with ExitStack() as stack:
        prepared = SUITE.prepare(RunPlan(replace(settings, time_scale=0.05), folder), stack)
        runner = prepared.runner(stack)
        yield lambda case: run_case(runner, SUITE.cases[case], SUITE.attempts, RULES).history
