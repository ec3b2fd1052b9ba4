"""Runs the suite on a variant of toy.py."""

import shlex
import sys
from pathlib import Path

from conformance.orchestrator.hooks import NAMES
from tests.attacher_suite.running import cli


def hook_options(folder, variant, prefix="", without=(), **replaced):
    script = ["sh", Path(__file__).with_name("hook.sh"), sys.executable, variant, folder / "toy"]
    commands = {name: shlex.join(map(str, [*script, name])) for name in NAMES} | replaced
    return [f"--{prefix}hook={name}={commands[name]}" for name in NAMES if name not in without]


def run_toy(folder, variant, *options, **hooks):
    hooked = hook_options(folder, variant, **hooks)
    return cli(folder, "orchestrator", *hooked, "--time-scale=0.1", *options)
