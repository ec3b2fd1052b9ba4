"""Runs the action's own script as a runner would: round the real command, or a recorder."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from conformance.cli import main
from mockdriver import Config, MockDriver
from tests.install.images import served_image
from tests.support.cluster import users_cluster
from tests.support.running import CLI, RBAC, report

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
RECORDER = """#!/bin/sh
printf '%s\\0' "$@" > arguments
mkdir csi-report
echo '{"verdict": "nonconformant", "subject": {"self_test": false}}' > csi-report/report.json
echo 'the summary' > csi-report/summary.md
echo 'Report: csi-report/report.html'
exit 1
"""
REAL = f'#!/bin/sh\nexec {shlex.join(CLI)} "$@"\n'
REFERENCE = [sys.executable, "-m", "conformance.reference"]
MOCK = f"{shlex.quote(sys.executable)} -m mockdriver serve --endpoint {{csi_socket}}"


def run_action(folder, program=RECORDER, **inputs):
    values = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
    values |= {name.replace("_", "-"): str(value) for name, value in inputs.items()}
    (step,) = [step for step in STEPS if step.get("id") == "run"]
    environment = {
        name: values[found[1]]
        for name, expression in step["env"].items()
        if (found := re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", expression))
    }
    environment |= {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    (programs := folder / "csi-conformance/bin").mkdir(parents=True)
    (programs / "python").symlink_to(Path(sys.executable).resolve())
    (programs / "csi-conformance").write_text(program)
    (programs / "csi-conformance").chmod(0o755)
    (folder / "output").touch()
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=folder,
        env={**os.environ, "RUNNER_TEMP": str(folder), **environment},
    ).returncode


def outputs(folder):
    pairs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
    return {name: pairs[name] for name in ACTION["outputs"] if name in pairs}


def passed(folder):
    return (folder / "arguments").read_text().split("\0")[:-1]


def test_no_expression_is_pasted_into_a_script():
    assert not [step for step in STEPS if "${{" in step.get("run", "")]


def test_inputs_arrive_as_typed_and_a_failure_is_summarised(tmp_path):
    command = "./a 'b c'; $(touch x) `touch x` *"
    assert run_action(tmp_path, command=command, args="--rule=un*\r\n\n  --time-scale=2\n") == 1
    assert passed(tmp_path) == ["attacher", f"--command={command}", "--rule=un*", "--time-scale=2"]
    assert not (tmp_path / "x").exists()
    assert (tmp_path / "summary").read_text() == "the summary\n"
    assert outputs(tmp_path) == {"verdict": "nonconformant", "report-dir": "csi-report"}


def test_each_input_is_an_option_of_the_same_name(tmp_path):
    names = ACTION["inputs"].keys() - {"suite", "args", "python-version"}
    run_action(tmp_path, **dict.fromkeys(names, "True"))
    given = {word.partition("=")[0] for word in passed(tmp_path)[1:]}
    assert given == {f"--{name}" for name in names}
    commands = [main.get_command(None, suite) for suite in ("attacher", "driver")]
    assert given <= {name for command in commands for p in command.params for name in p.opts}


@pytest.mark.parametrize(
    "inputs", [{}, {"suite": "rules", "command": "a"}, {"command": "a", "allow_partial": "yes"}]
)
def test_bad_inputs_start_nothing(inputs, tmp_path):
    assert run_action(tmp_path, **inputs) == 2
    assert not (tmp_path / "arguments").exists()


def test_a_self_test_is_never_green(tmp_path):
    assert run_action(tmp_path, REAL, suite="driver", args="--case=unpublish") == 2
    assert outputs(tmp_path) == {}


@pytest.mark.parametrize(("allowed", "exit_code"), [("", 3), ("true", 0)])
def test_a_started_driver_whose_set_up_lacks_something(tmp_path, allowed, exit_code):
    inputs = {"driver_command": MOCK, "args": "--case=unpublish-twice\n--case=backend-down\n-n0"}
    assert run_action(tmp_path, REAL, suite="driver", allow_partial=allowed, **inputs) == exit_code
    assert outputs(tmp_path)["verdict"] == "partial"


def test_a_running_driver_that_no_hook_checks_is_not_green(tmp_path):
    with MockDriver(Config(quirks=["ok-without-detach"])) as mock:
        inputs = {"endpoint": mock.endpoint, "args": "--case=unpublish*\n-n0"}
        assert run_action(tmp_path, REAL, suite="driver", **inputs) == 3
    assert outputs(tmp_path)["verdict"] == "partial"


def test_a_config_file_keeps_its_profile_and_its_folder(tmp_path):
    fault = "{rpc: ControllerUnpublishVolume, match: {node_id: ''}, reply: UNIMPLEMENTED}"
    config = {
        "driver-command": f"{MOCK} --fault {shlex.quote(fault)}",
        "rule": "unpublish-all-nodes",
        "profile": "strict",
        "report-dir": "my reports",
    }
    (tmp_path / "csi.yaml").write_text(json.dumps(config))
    assert run_action(tmp_path, REAL, suite="driver", config="csi.yaml", args="-n0") == 1
    assert outputs(tmp_path)["verdict"] == "nonconformant"
    summary = tmp_path / outputs(tmp_path)["report-dir"] / "summary.md"
    assert (summary.parent.name, summary.read_text()) == (
        "my reports",
        (tmp_path / "summary").read_text(),
    )


@pytest.mark.slow
def test_an_attacher_as_its_chart_deploys_it(tmp_path):
    chart = f"{RBAC.with_name('chart.yaml').read_text()}---\n{RBAC.read_text()}"
    (tmp_path / "chart.yaml").write_text(chart)
    inputs = {"manifest": "chart.yaml", "command": shlex.join(REFERENCE)}
    assert (
        run_action(tmp_path, REAL, args="--case=detach-alone\n--namespace=storage", **inputs) == 0
    )
    assert "--leader-election" in report(tmp_path / "csi-report")["subject"]["command"]


@pytest.mark.slow
def test_an_image_that_does_not_start_fails_the_job_with_no_verdict(tmp_path, capfd):
    (program := tmp_path / "attacher").write_text("#!/bin/sh\necho no licence; exit 7\n")
    with served_image(program) as image:
        assert run_action(tmp_path, REAL, image=image.ref, args="-n0") == 2
    assert "no licence" in capfd.readouterr().err
    assert outputs(tmp_path) == {}


@pytest.mark.slow
def test_a_live_attacher(tmp_path):
    with users_cluster() as cluster, cluster.mock_and_attacher(REFERENCE) as control:
        inputs = {"kubeconfig": cluster.kubeconfig("suite"), "mock_control": control}
        cases = "--case=detach-alone\n--case=changes-while-down"  # The second cannot run live.
        assert run_action(tmp_path, REAL, args=cases, **inputs) == 0
    assert outputs(tmp_path)["verdict"] == "partial"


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
