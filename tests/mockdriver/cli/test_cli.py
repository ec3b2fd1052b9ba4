import json
import signal
import subprocess
import sys

import pytest

from mockdriver import Client, MockDriver, cli
from tests.mockdriver.caller import UNPUBLISH, attached, environment, serving


@pytest.fixture
def command(monkeypatch, capsys, cleanup):
    cleanup.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
    for variable in ("CSI_ENDPOINT", "CSI_MOCK_CONTROL", "CSI_MOCK_TOKEN"):
        monkeypatch.delenv(variable, raising=False)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["csi-mockdriver", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            cli.main()
        return exited.value.code or 0, *capsys.readouterr()

    return command


@pytest.fixture
def steer(command, mock):
    def steer(name, *arguments):
        status, out, err = command(name, "--control", mock.control, *arguments)
        assert (status, err) == (0, "")
        return out

    return steer


def test_serve_from_start_to_sigterm(folder, connect):
    (folder / "c.yaml").write_text("volumes: [vol-1]\nfaults: [{rpc: Probe, reply: INTERNAL}]")
    options = ["--config", folder / "c.yaml", "--missing-node", "not_found"]
    options += ["--fault", "{rpc: Probe, reply: ABORTED, times: 1}", "--control", "127.0.0.1:0"]
    with serving(*options, CSI_ENDPOINT=f"unix://{folder}/csi.sock") as (process, ready):
        caller = connect(ready["endpoint"])
        assert [caller.code("Probe"), caller.code("Probe")] == ["ABORTED", "INTERNAL"]
        assert caller.unpublish(node="gone") == "NOT_FOUND"
        with Client(ready["control"]) as client:
            assert len(client.calls()) == 3
        process.send_signal(signal.SIGTERM)
        out, log = process.communicate()
    assert (process.returncode, out, len(log.splitlines())) == (0, "", 3)
    assert "#3 ControllerUnpublishVolume(vol-1, gone) -> NOT_FOUND" in log
    assert [path.name for path in folder.iterdir()] == ["c.yaml"]


def test_attachments_survive_a_kill(folder, connect):
    addresses = {"endpoint": f"{folder}/csi", "control": f"{folder}/control"}
    options = [f"--{name}={address}" for name, address in addresses.items()]
    with serving(*options, "--volume=vol-1", "--state-file", folder / "state") as (process, ready):
        assert connect(ready["endpoint"]).publish() == "OK"
        process.kill()
    with MockDriver(**addresses, state_file=folder / "state") as mock:
        assert attached(mock) == ["node-1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "{rpc: Prob}"], "--fault number 1: rpc: unknown method 'Prob'"),
        (["--fault", "{rpc: Probe"], "--fault number 1, line 1: not valid YAML"),
        (["--missing-node", "maybe"], "missing_node: unknown answer 'maybe'"),
        (["--config", "absent\x1b.yaml"], r"cannot read config file absent\x1b.yaml"),
        (["--control", "0.0.0.0:0"], "needs a token"),
        (["--forward", "real", "--quirk", "late-detach"], "remove: quirks"),
        (["--node-endpoint", "node-1"], "write ID=ADDRESS"),
        (["--node-endpoint=node-1=a", "--node-endpoint=node-1=b"], "given twice for 'node-1'"),
        (["--endpoint", ""], "is not an endpoint"),
    ],
)
def test_bad_options_of_serve(command, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    status, out, err = command("serve", "--endpoint", "csi", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_is_attached(command, mock, caller, folder, monkeypatch):
    caller.publish()
    assert command("is-attached", "vol-1", "node-1")[0] == 2
    assert command("is-attached", "--control", folder / "nobody", "vol-1", "node-1")[0] == 2
    assert command("--control", mock.control, "is-attached", "vol-1", "node-1")[0] == 0
    monkeypatch.setenv("CSI_MOCK_CONTROL", mock.control)
    assert command("is-attached", "vol-1", "node-2")[0] == 1
    assert command("is-attached", "gone", "node-1")[0] == 1
    with MockDriver(forward=mock.endpoint) as front:
        assert command("is-attached", "--control", front.control, "vol-1", "node-1")[0] == 2


def test_steering_the_back_end(steer, caller):
    at_first = steer("state")
    steer("add-volume", "a", "b")
    steer("add-node", "n")
    caller.publish("a", "n")
    caller.publish("b", "n")
    steer("detach", "b")
    steer("delete-volume", "vol-1")
    steer("delete-node", "node-1")
    state = json.loads(steer("state"))
    assert state["nodes"] == ["node-2", "n"]
    published = {name: volume["published_to"] for name, volume in state["volumes"].items()}
    assert published == {"vol-2": [], "a": ["n"], "b": []}
    steer("reset")
    assert steer("state") == at_first


def test_steering_faults(steer, command, mock, caller):
    assert steer("add-fault", "{rpc: Probe, reply: hold}") == "fault-1\n"
    call = caller.start("Probe")
    mock.wait_for_call()
    listed = {"name": "fault-1", "rpc": "Probe", "reply": "hold", "fired": 1}
    assert json.loads(steer("list-faults")) == listed
    assert command("--control", mock.control, "release", "--call", 7)[0] == 2
    assert command("--control", mock.control, "clear-faults", "typo")[0] == 2
    assert steer("release") == "1\n"
    assert call.code().name == "OK"
    steer("clear-faults")
    assert steer("list-faults") == ""


def test_the_journal_says_what_it_dropped(steer, mock, caller):
    mock.configure(journal_size=1)
    caller.call("Probe")
    dropped, ended = map(json.loads, steer("journal").splitlines())
    assert dropped == {"type": "Dropped", "entries": 1}
    assert (ended["type"], ended["seq"], ended["response"]) == ("CallEnded", 2, {"ready": True})


def test_following_the_journal_until_ctrl_c(mock, caller):
    caller.call("Probe")
    follow = [sys.executable, "-m", "mockdriver", "journal", "--follow", "--after=1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(follow, **pipes, env=environment(CSI_MOCK_CONTROL=mock.control)) as child:
        try:
            assert json.loads(child.stdout.readline())["seq"] == 2
            caller.unpublish()
            assert json.loads(child.stdout.readline())["rpc"] == UNPUBLISH
            child.send_signal(signal.SIGINT)
            assert (child.communicate(timeout=30)[1].strip(), child.returncode) == (b"", 130)
        finally:
            child.kill()


def test_check_config_prints_no_secret(command, folder):
    (folder / "c").write_text("required_secrets: {DeleteVolume: {pw: hunter2}}")
    status, out, _ = command("check-config", folder / "c")
    assert status == 0
    assert json.loads(out)["required_secrets"] == {"DeleteVolume": {"pw": "<redacted>"}}


def test_steering_snapshots(steer, mock, caller):
    mock.configure(capabilities="all", snapshot_ready_after="1h")
    id = caller.call("CreateSnapshot", name="s", source_volume_id="vol-1").snapshot.snapshot_id
    steer("finish-snapshot", id)
    assert json.loads(steer("state"))["snapshots"][id]["ready_to_use"]
    steer("delete-snapshot", id)
    assert json.loads(steer("state"))["snapshots"] == {}


def test_a_misspelt_subcommand_gets_a_suggestion(command):
    status, _, err = command("is-atached")
    assert status == 2
    assert "Did you mean 'is-attached'?" in err
