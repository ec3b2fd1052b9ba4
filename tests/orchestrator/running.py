"""Runs the suite on a variant of toy.py."""

import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conformance.orchestrator.hooks import NAMES
from conformance.orchestrator.suite import ORCHESTRATOR_SUITE as SUITE
from conformance.run.settings import Settings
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
    settings = Settings(hook=tuple(o.removeprefix("--hook=") for o in options), time_scale=0.05)
    with ExitStack() as stack:
        runner = SUITE.runner(settings, SUITE.prepare(settings, folder, stack), folder, stack)
        yield lambda case: SUITE.run(SUITE.cases[case], runner).history
