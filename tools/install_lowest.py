"""Installs the lowest version that pyproject.toml allows of each dependency."""

import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
pins = [
    f"{requirement.name}=={specifier.version.removesuffix('.*')}"
    for requirement in map(Requirement, project["dependencies"])
    for specifier in requirement.specifier
    if specifier.operator in (">=", "==")
]
sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "--only-binary=:all:", *pins]))
