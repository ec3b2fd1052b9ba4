"""Variants of the reference attacher: broken ones that prove the rules, and correct ones."""

import shlex
import sys
from pathlib import Path


def words(variant):
    return [sys.executable, "-P", str(Path(__file__).with_name("launch.py")), variant]


def command(variant):
    return shlex.join(words(variant))
