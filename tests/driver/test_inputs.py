"""Options, files, hooks and what becomes of secrets."""

import base64
import json
import os
import select
import subprocess
import sys

import psutil
import pytest

from conformance.driver.client import waiting
from conformance.driver.client.hooks import Result, parse_hooks
from conformance.driver.options import DriverOptions
from conformance.driver.sanity_files import Secrets, load_secrets
from conformance.errors import Stalled, UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.recording.redaction import Redactor
from conformance.run.settings import Settings
from tests.support.drivers.running import run

SECRETS = """\
CreateVolumeSecret: {user: admin, pin: 0755}
ControllerPublishVolumeSecret: {verify: no}
ControllerUnpublishVolumeSecret:
  api: 1.10
ControllerExpandVolumeSecret: {user: unused}
NodeUnpublishVolumeSecret:
"""
AS_TYPED = {
    "CreateVolume": {"user": "admin", "pin": "0755"},
    PUBLISH: {"verify": "no"},
    UNPUBLISH: {"api": "1.10"},
}


def parse(**given):
    settings = Settings.parse({"endpoint": "/run/x.sock"} | given)
    with settings.sources.locating_errors():
        return DriverOptions.of(settings)


def python_hook(name, code, timeout=60):
    return parse_hooks({name: [sys.executable, "-c", code]}, timeout)[name]


@pytest.mark.parametrize(
    "data",
    [
        SECRETS.encode(),
        SECRETS.replace("\n", "\r\n").encode("utf-8-sig"),
        SECRETS.lower().encode("utf-16"),
    ],
)
def test_secrets_stay_as_typed(tmp_path, data):
    (path := tmp_path / "secrets.yaml").write_bytes(data)
    secrets = load_secrets(path)
    assert secrets.by_rpc == AS_TYPED
    assert "unused" in secrets.values
    assert "admin" not in repr(secrets)


@pytest.mark.parametrize(
    ("option", "text", "complaint"),
    [
        ("secrets", "password: hunter2", "none of csi-sanity's sections"),
        ("secrets", "clientSecret: hunter2", "none of csi-sanity's sections"),
        ("secrets", "CreateVolumeSecrets: {a: hunter2}", "did you mean CreateVolumeSecret"),
        ("secrets", "CreateVolumeSecret: hunter2", "must be a mapping"),
        ("secrets", "CreateVolumeSecret: {password:hunter2}", "has no value"),
        ("secrets", "CreateVolumeSecret: {a: [hunter2]}", "'a' must be text"),
        ("secrets", "CreateVolumeSecret: {a: 'hunter2}", "not valid YAML"),
        ("parameters", "password=hunter2", "must be a mapping"),
        ("parameters", "parameters: {a: hunter2}", "'parameters' must be text"),
    ],
)
def test_bad_file_is_named_and_not_quoted(tmp_path, option, text, complaint):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UsageError, match=complaint) as caught:
        parse(**{option: str(path)})
    assert "bad.yaml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "size"), [("4096", 4096), ("10Gi", 10 * 2**30), ("1.5 GiB", 3 * 2**29), ("2G", 2e9)]
)
def test_volume_size(text, size):
    assert parse(volume_size=text).volume_size == size


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"endpoint": "http://x"}, "--endpoint"),
        ({"volume_size": "0"}, "--volume-size"),
        ({"volume_size": "lots"}, "--volume-size"),
        ({"call_timeout": "0s"}, "--call-timeout"),
        ({"call_timeout": "soon"}, "--call-timeout"),
        ({"access_mode": "RWO"}, "--access-mode"),
        ({"access_type": "raw"}, "--access-type"),
        ({"secrets": "no-such-file"}, "--secrets no-such-file"),
        ({"node_id": ["a\n"]}, "--node-id"),
        ({"volume_context": ["a=b"]}, "needs --volume-id"),
        ({"volume_id": "v", "volume_context": ["a"]}, "KEY=VALUE"),
        ({"volume_id": "v", "absent_volume_id": "v"}, "the same"),
        ({"hook": ["attached=true"]}, "is-attached"),
        ({"hook": ["detach="]}, "no command"),
        ({"hook": ["detach='true"]}, "closing quotation"),
        ({"hook": ["detach=./no-such-program"]}, "was not found"),
        ({"hook": ["detach=true", "detach=false"]}, "twice"),
        ({"hook": ["break-backend=true"]}, "need each other"),
        ({"driver_command": "true"}, "cannot be used together"),
        ({"backend": "https://api.example.org"}, "needs --driver-command"),
        ({"secret": "a", "secrets": "b"}, "cannot be used together"),
        ({"topology": ["zone"]}, "KEY=VALUE"),
        ({"volume_name_prefix": "../"}, "--volume-name-prefix"),
        ({"cannot_arise": ["unpublish-detaches=no"]}, "--cannot-arise"),
        ({"cannot_arise": ["second-node= "]}, "needs a reason"),
        ({"hook": ["create-node=true"]}, "needs --hook delete-node"),
    ],
)
def test_bad_option(given, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse(**given)


@pytest.mark.parametrize(
    ("command", "backend", "complaint"),
    [
        ("true {backend}", None, "needs --backend"),
        ("true {backend}", ["http://a.example", "http://b.example"], "stands for one"),
        ("true {backend}", "user:hunter2@api.example.org", "must be a URL"),
        ("true {backend}", "https://api.example.org:hunter2", "must be a URL"),
        ("TOKEN=hunter2 true", None, "no shell"),
        ("./no-such-program", None, "was not found"),
        ("true 'hunter2", None, "closing quotation"),
    ],
)
def test_bad_driver_command(command, backend, complaint):
    given = {"driver_command": command} | ({"backend": backend} if backend else {})
    with pytest.raises(UsageError, match=complaint) as caught:
        DriverOptions.of(Settings.parse(given))
    assert "hunter2" not in str(caught.value)


def test_report_shows_no_credential_of_the_command_or_the_url():
    url = "https://me:hun@ter2@api.example.org/v2?key=hunter2"
    settings = Settings.parse({"driver_command": "d --token hunter2", "backend": [url]})
    assert settings.shown("driver") == {
        "driver_command": "d --token ...",
        "backend": ["https://api.example.org/v2"],
    }


MANIFESTS = """\
{kind: StorageClass, parameters: {csi.storage.k8s.io/secret-name: a}}
---
{kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}
"""
CONFIG = """\
driver-command: ./driver --endpoint unix://{csi_socket} --url {backend}
backend: https://api.example.org
node-id: [0101, 0102]
storage-class: all.yaml
secret: all.yaml
topology: {zone: 1.10}
volume-size: 10Gi
hook:
  is-attached: ./driver is-attached
  detach: ./driver detach
cannot-arise:
  second-node: "It has one: the head"
  backend-failure: It is local
"""


def parse_config(folder, text):
    (folder / "driver").touch(mode=0o755)
    (folder / "all.yaml").write_text(MANIFESTS)
    (folder / "csi.yaml").write_text(text)
    settings = Settings.parse({"config": str(folder / "csi.yaml")}, "driver")
    with settings.sources.locating_errors():
        return DriverOptions.of(settings)


def test_a_config_file_holds_a_whole_set_up(tmp_path):
    options, program = parse_config(tmp_path, CONFIG), str(tmp_path / "driver")
    assert options.driver_command[:3] == (program, "--endpoint", "unix://{csi_socket}")
    assert options.hooks["detach"].argv == (program, "detach")
    assert (options.node_id, options.topologies) == (("0101", "0102"), ({"zone": "1.10"},))
    assert options.call_secrets.by_rpc[PUBLISH] == {"key": "hunter2"}
    assert options.cannot_arise["second-node"] == "It has one: the head"


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("storage-class", "storage-clas", "line 4: .*did you mean 'storage-class'"),
        ("10Gi", "lots", "line 7: --volume-size"),
        ("detach:", "detatch:", "line 10: .*did you mean 'detach'"),
        ("backend-failure", "backend-fail", "line 13: .*did you mean 'backend-failure'"),
    ],
)
def test_a_mistake_in_a_config_file_gets_its_line(tmp_path, right, wrong, complaint):
    with pytest.raises(UsageError, match=f"csi.yaml, {complaint}"):
        parse_config(tmp_path, CONFIG.replace(right, wrong))


def test_options_for_a_driver_do_not_make_a_self_test():
    with pytest.raises(UsageError, match="--node-id needs --endpoint"):
        DriverOptions.of(Settings.parse({"node_id": ["n"]}))


def test_ids_reach_a_hook_as_arguments():
    ids = ["a b; echo $(id)", "*"]
    result = python_hook("detach", "import json, sys; print(json.dumps(sys.argv[1:]))")(*ids)
    assert json.loads(result.stdout) == ids


def test_hook_that_hangs_is_killed():
    python_hook("detach", "pass")()  # The reaper, which stays, starts with the first child.
    before = set(psutil.Process().children())
    with pytest.raises(Stalled, match="--call-timeout"):
        python_hook("detach", "import time; time.sleep(600)", timeout=0.1)()
    assert set(psutil.Process().children()) <= before


def test_hook_dies_with_a_run_that_is_killed(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    hook = f"HookCommand('detach', ('sh', '-c', 'exec sleep 600 > {fifo}'), 600)"
    # The run says that it waits for the hook only once the reaper has been told of it.
    program = (
        "from conformance.driver.client import waiting; waiting.FIRST_NOTICE = 0\n"
        f"from conformance.driver.client.hooks import HookCommand; {hook}()"
    )
    with (
        subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process,
        fifo.open() as held_by_hook,
    ):
        assert b"the detach hook" in process.stderr.readline()
        process.kill()
        assert select.select([held_by_hook], [], [], 60)[0], "the hook is still running"


def test_secrets_reach_the_driver_and_echoes_are_redacted(start_mock, tmp_path):
    password = 'hunter2&"more"'
    echo = f"no login with {password}, {json.dumps(password)} or pin0755"
    mock = start_mock(
        required_secrets=AS_TYPED,
        faults=[
            {"rpc": PUBLISH, "response": {"publish_context": {"chap": password}}},
            {"rpc": UNPUBLISH, "match": {"node_id": "no"}, "reply": "NOT_FOUND", "message": echo},
        ],
    )
    encoded = base64.b64encode(password.encode()).decode()
    result = run(
        mock,
        tmp_path,
        *("publish-twice", "missing-node", "unpublish-detached-by-hand"),
        hooks={"detach": lambda *ids: Result(3, password, encoded)},
        call_secrets=Secrets(AS_TYPED, ("no", "NOT", "0755", password)),
        absent_node_id="no",
    )
    assert result.outcome("publish-idempotent") == "pass"
    assert result.outcome("unpublish-missing-node-ok") == "fail"
    assert "[secret 1] login" in result.text()
    assert '"node_id": "node-1"' in result.text()
    for leak in ("hunter2", "pin0755", encoded[:12], "admin"):
        assert leak not in result.text()


def test_different_secrets_stay_different():
    redactor = Redactor(["first-secret", "other-secret"])
    assert redactor.id("vol#first-secret") == "vol#[secret 1]"
    assert redactor.id("vol#other-secret") == "vol#[secret 2]"


def test_long_call_shows_progress(start_mock, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(waiting, "FIRST_NOTICE", 0.05)
    run(start_mock(faults=[{"rpc": "CreateVolume", "delay": 0.3}]), tmp_path, "missing-volume")
    assert "s for CreateVolume(csi-conformance-" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        (r'{"key":"p\u0026ss\u003cword\u003e"}', '{"key":"[secret 1]"}'),
        ("key=702673733c776f72643e", "key=[secret 1]"),
        ("[112 38 115 115 60 119 111 114 100 62]", "[[secret 1]]"),
        ("Basic bWU6cCZzczx3b3JkPg==", "Basic bWU6[secret 1]"),
        ("Basic Ym9iOnAmc3M8d29yZD4=", "Basic Ym9iOn[secret 1]4="),
        ("Basic dXNlcjpwJnNzPHdvcmQ+", "Basic dXNlcjp[secret 1]"),
    ],
    ids=range(6),  # pytest puts the ID in a variable, whose value would be hidden too.
)
def test_secret_is_hidden_as_a_go_driver_prints_it(printed, left):
    assert Redactor(["p&ss<word>"]).text(printed) == left
