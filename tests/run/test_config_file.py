"""The `--config` file."""

from pathlib import Path

import pytest

from conformance.errors import UsageError
from conformance.run.settings import Settings
from tests.support.running import cli, report

VENDOR = """\
# Our set-up
Endpoint: ./csi.sock
node_id: [no, 0755]
secrets: secrets.yaml
require-complete: True
offline: false
hook:
  detach: ./cloud detach --key=./key "a b"
  is-attached: python cloud.py is-attached
label: [cloud=test, commit=old]
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ci").mkdir()
    Path("ci/cloud.py").touch()


def configured(text, encoding="utf-8", **flags):
    Path("ci/c.yaml").write_text(text, encoding=encoding)
    return Settings.parse({"config": "ci/c.yaml", **flags}, "pair")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_reads_like_flags_with_paths_relative_to_it(tmp_path, encoding):
    settings = configured(VENDOR.replace("\n", "\r\n"), encoding)
    assert settings.endpoint == f"unix://{tmp_path}/ci/csi.sock"
    assert (settings.node_id, settings.secrets) == (("no", "0755"), Path("ci/secrets.yaml"))
    assert (settings.require_complete, settings.offline) == (True, False)
    assert settings.hook == {
        "detach": (f"{tmp_path}/ci/cloud", "detach", f"--key={tmp_path}/ci/key", "a b"),
        "is-attached": ("python", f"{tmp_path}/ci/cloud.py", "is-attached"),
    }


def test_flags_win_and_are_all_that_the_again_line_needs():
    settings = configured(VENDOR, node_id=["n"], label=["commit=new"])
    assert (settings.node_id, settings.label) == (("n",), {"cloud": "test", "commit": "new"})
    assert settings.again("driver") == "csi-conformance driver --config ci/c.yaml --node-id n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("offline: yes\nendpiont: x", "line 2: unknown option 'endpiont'.*endpoint"),
        ("node-id: a\nNode_ID: b", "line 2: node-id is given twice"),
        ("offline: maybe", "line 1: offline is true or false"),
        ("endpoint: [a, b]", "line 1: endpoint takes one ADDRESS"),
        ("endpoint:", "line 1: endpoint takes one ADDRESS"),
        ("hook: {detach: [hunter2]}", "line 1: hook takes a list of NAME=COMMAND$"),
        ("command: a 'b", "line 1: No closing quotation"),
        ("mock-control: x", "line 1: mock-control is an option of the attacher suite"),
        ("config: other.yaml", "line 1: unknown option"),
        ("- endpoint", "must hold lines"),
        ("# nothing", "must hold lines"),
    ],
)
def test_a_mistake_in_a_config_file_gets_its_line(text, message):
    with pytest.raises(UsageError, match=f"config file ci/c.yaml.*{message}"):
        configured(text)


def test_a_run_from_a_config_file(tmp_path):
    Path("ci/c.yaml").write_text("case: unpublish-tw*\nreport-dir: out\nlabel: {commit: abc}")
    result = cli(tmp_path, "driver", "--config=ci/c.yaml", "-n8")
    assert result.returncode == 0, result.stderr
    saved = report(tmp_path / "ci/out")
    assert [case["name"] for case in saved["cases"] if case["folder"]] == ["unpublish-twice"]
    assert (saved["verdict"], saved["labels"]) == ("partial", {"commit": "abc"})
    assert "publish-idempotent" not in result.stdout.replace("unpublish-idempotent", "")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("command: bash hooks/start", ("bash", "{ci}/hooks/start")),
        ("command: sh detach hooks/none", ("sh", "{ci}/detach", "hooks/none")),
        ("command: ./cloud detach /dev/null", ("{ci}/cloud", "detach", "/dev/null")),
        ("command: |\n  a --x \\\n    --y\n", ("a", "--x", "--y")),
        ("attacher-arg: [./x, --key=hooks/start, -v]", ("{ci}/x", "--key={ci}/hooks/start", "-v")),
    ],
)
def test_a_command_in_a_config_file_is_relative_to_it(tmp_path, line, words):
    Path("ci/hooks").mkdir()
    Path("ci/hooks/start").touch()
    Path("ci/detach").touch()
    settings = configured(line)
    expected = tuple(word.format(ci=tmp_path / "ci") for word in words)
    assert settings.command + settings.attacher_arg == expected
