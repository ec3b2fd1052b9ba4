"""Runs the action's own script as a runner would, round a program that records its arguments."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from conformance.cli import main

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
RECORDER = """#!/bin/sh
printf '%s\\0' "$@" > arguments
mkdir csi-report
echo '{"verdict": "nonconformant"}' > csi-report/report.json
echo 'the summary' > csi-report/summary.md
exit 1
"""


def run_action(folder, **inputs):
    values = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
    values |= {name.replace("_", "-"): value for name, value in inputs.items()}
    (step,) = [step for step in STEPS if step.get("id") == "run"]
    environment = {
        name: values[found[1]]
        for name, expression in step["env"].items()
        if (found := re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", expression))
    }
    environment |= {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    (programs := folder / "csi-conformance/bin").mkdir(parents=True)
    (programs / "python").symlink_to(Path(sys.executable).resolve())
    (programs / "csi-conformance").write_text(RECORDER)
    (programs / "csi-conformance").chmod(0o755)
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "RUNNER_TEMP": str(folder), **environment},
    ).returncode


def test_no_expression_is_pasted_into_a_script():
    assert not [step for step in STEPS if "${{" in step.get("run", "")]


def test_inputs_arrive_as_typed_and_a_failure_is_summarised(tmp_path):
    command = "./a 'b c'; $(touch x) `touch x` *"
    assert run_action(tmp_path, command=command, args="--rule=un*\r\n\n  --time-scale=2\n") == 1
    suite, *arguments = (tmp_path / "arguments").read_text().split("\0")[:-1]
    parsed = main.get_command(None, suite).make_context(suite, arguments).params
    expected = {"command": command, "require_complete": True, "rule": ["un*"], "time_scale": "2"}
    assert json.loads(json.dumps({key: parsed[key] for key in expected})) == expected
    assert not (tmp_path / "x").exists()
    assert (tmp_path / "summary").read_text() == "the summary\n"
    assert (tmp_path / "output").read_text() == "verdict=nonconformant\n"


def test_an_orchestrator_with_hooks_needs_no_attacher(tmp_path):
    assert run_action(tmp_path, suite="orchestrator", args="--hook=use=./use") == 1
    assert "--kubernetes" not in (tmp_path / "arguments").read_text()


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"suite": "driver"},
        {"suite": "orchestrator"},
        {"suite": "pair", "image": "a"},
        {"suite": "rules", "command": "a", "endpoint": "b"},
        {"command": "a", "require_complete": "yes"},
    ],
)
def test_missing_subject_or_bad_input_is_never_green(inputs, tmp_path):
    assert run_action(tmp_path, **inputs) == 2
    assert not (tmp_path / "arguments").exists()


@pytest.mark.parametrize(("before", "after"), [("", ""), ("/mine", ":/mine")])
def test_every_step_lets_python_find_its_library(before, after, tmp_path):
    install, *later = [step for step in STEPS if "run" in step]
    for program in ("tool/bin/python", "csi-conformance/bin/pip"):
        (path := tmp_path / program).parent.mkdir(parents=True)
        path.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
        path.chmod(0o755)
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHON": f"{tmp_path}/tool/bin/python",
        "LD_LIBRARY_PATH": before,
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
    }
    seen = subprocess.check_output(["bash", "-ec", install["run"]], env=environment, text=True)
    expected = f"{tmp_path}/tool/lib{after}"
    assert seen.splitlines() == [expected] * 2
    assert (tmp_path / "output").read_text() == f"library-path={expected}\n"
    handed_on = f"${{{{ steps.{install['id']}.outputs.library-path }}}}"
    assert {step["env"].get("LD_LIBRARY_PATH") for step in later} == {handed_on}


def test_no_action_is_of_a_major_that_runs_on_node_20():
    first_on_node_24 = {
        "cache": 5,
        "checkout": 5,
        "download-artifact": 7,
        "setup-python": 6,
        "upload-artifact": 6,
    }
    files = [ROOT / "action.yml", ROOT / "docs/ci.md", *ROOT.glob(".github/workflows/*")]
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", "".join(map(Path.read_text, files)))
    assert used
    assert [(name, major) for name, major in used if int(major) < first_on_node_24[name]] == []
