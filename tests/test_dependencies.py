"""A package that arrives only with another one can vanish in that one's next release."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OURS = {"conformance", "mockdriver", "pytest_csi_conformance", "tests"}
BUILT_IN = {*sys.stdlib_module_names, "_typeshed"}  # The last exists only for type checkers.


def canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imports(path):
    """The top-level names that a file imports, also inside functions."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("patterns", "extras"),
    [
        (["conformance/**/*.py", "mockdriver/**/*.py", "pytest_csi_conformance.py"], []),
        (["tests/**/*.py"], ["test"]),
    ],
    ids=["product", "tests"],
)
def test_every_imported_package_is_declared(patterns, extras):
    optional = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    declared = set(map(canonical, PROJECT["dependencies"] + optional))
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonical, distributions))
    }
    used = {name: path for glob in patterns for path in ROOT.glob(glob) for name in imports(path)}
    assert "pytest" in used
    missing = used.keys() - provided - OURS - BUILT_IN
    assert {name: str(used[name].relative_to(ROOT)) for name in missing} == {}


def test_the_product_leaves_the_insides_of_pytest_alone():
    paths = [*ROOT.glob("conformance/**/*.py"), *ROOT.glob("mockdriver/**/*.py")]
    used = {name for path in [*paths, ROOT / "pytest_csi_conformance.py"] for name in imports(path)}
    assert used.isdisjoint({"_pytest", "execnet", "greenlet", "xdist"})
