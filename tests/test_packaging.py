"""What is installed runs from another folder, with nothing of the checkout on its path."""

import os
import shutil
import site
import sys
import sysconfig
from functools import partial

import pytest

from tests.support.running import ROOT, outcomes, run

SHIPPED = ("conformance", "mockdriver", "protos", "pytest_csi_conformance.py")
OTHER_SUITES = (
    ("driver", "unpublish", "unpublish-detaches"),
    ("pair", "attach-and-detach", "detach-completes"),
    ("orchestrator", "release-one-of-two", "release-unpublishes"),
)


@pytest.mark.parametrize("how", ["wheel", "git"])
@pytest.mark.slow
def test_an_install_runs_every_suite(tmp_path, how):
    def must(*argv, where=tmp_path, **keys):
        result = run(where, *argv, **keys)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    source = tmp_path / "source"
    source.mkdir()
    # Other tests' processes write bytecode meanwhile, through files that come and go.
    copytree = partial(shutil.copytree, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (*SHIPPED, "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        (copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    pip = sys.executable, "-m", "pip"
    if how == "wheel":
        must(*pip, "wheel", "--no-deps", "--no-build-isolation", source)
        (package,) = tmp_path.glob("*.whl")
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        for words in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "test"]):
            must("git", *words, where=source)
        package = f"git+file://{source}"
    must(sys.executable, "-m", "venv", "--without-pip", "venv")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "venv")})
    must(*pip, "install", "--no-deps", "--no-build-isolation", "--target", packages, package)
    # The dependencies come from this environment, after what was just installed.
    (tmp_path / packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))

    python, elsewhere = tmp_path / "venv/bin/python", tmp_path / "elsewhere"
    elsewhere.mkdir()
    keys = {"where": elsewhere, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    assert packages in must(python, "-c", "import conformance; print(conformance.__file__)", **keys)
    # A folder of the user's with our package's name must not get in the way.
    (elsewhere / "conformance").mkdir()
    (elsewhere / "conformance/__init__.py").write_text("raise SystemExit('shadowed')")
    command = python, f"{packages}/bin/csi-conformance"
    assert "self-test" in must(*command, "attacher", "--rule=missing-ok-detaches", "-n2", **keys)
    assert outcomes(elsewhere / "csi-report", "pass") == {"missing-ok-detaches": "pass"}
    for suite, case, rule in OTHER_SUITES:
        must(*command, suite, f"--case={case}", **keys)
        assert rule in outcomes(elsewhere / "csi-report", "pass")
    must(*command, "check", "csi-report", **keys)
    assert "<html" in must(*command, "compare", "csi-report-check", "--format=html", **keys)
    assert "Config" in must(python, f"{packages}/bin/csi-mockdriver", "schema", **keys)
