"""`csi-conformance driver`, as a user runs it."""

import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
import trustme

from conformance.driver.client.connection import Connection
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver.config import capabilities
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import COMMAND, driver, report


@pytest.mark.slow
def test_self_test_is_conformant_under_strict(tmp_path):
    done = driver(tmp_path, "--profile=strict", "--require-complete", "--require-extended")
    assert done.returncode == 0, done.stdout + done.stderr
    assert report(tmp_path)["verdict"] == "conformant"
    assert report(tmp_path)["subject"]["self_test"]
    not_passed = [rule["id"] for rule in report(tmp_path)["rules"] if rule["outcome"] != "pass"]
    assert not_passed == ["session-renewed"]  # The mock has no back end to log in to.


@pytest.mark.slow
def test_commands_as_hooks(start_mock, tmp_path):
    mock = start_mock(quirks=["ok-without-detach"])
    steer = shlex.join([sys.executable, "-m", "mockdriver", "--control", mock.control])
    hooks = {"is-attached": "is-attached", "create-node": "add-node", "delete-node": "delete-node"}
    options = [f"--hook={name}={steer} {command}" for name, command in hooks.items()]
    done = driver(tmp_path, "--endpoint", mock.endpoint, "--rule=unpublish-detaches", *options)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "the is-attached hook says" in " ".join(done.stdout.split())
    assert (mock.state().volumes, mock.state().nodes) == ({}, ("node-1", "node-2"))


@pytest.mark.slow
def test_unreachable_endpoint(tmp_path):
    done = driver(tmp_path, "--endpoint=none.sock", "--time-scale=0.1")
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "none.sock" in line


@pytest.mark.parametrize("wants_certificate", [False, True])
def test_tls_endpoint_is_named_as_such(wants_certificate):
    authority = trustme.CA()
    leaf = authority.issue_cert("localhost")
    credentials = grpc.ssl_server_credentials(
        [(leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())],
        authority.cert_pem.bytes(),
        wants_certificate,
    )
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_secure_port("127.0.0.1:0", credentials)
    server.start()
    with closing(Connection(f"127.0.0.1:{port}")) as connection:
        assert "speaks TLS" in connection.diagnose()
        server.stop(None).wait()
        assert "is it running?" in connection.diagnose()


@pytest.mark.slow
def test_huge_reply_still_gives_a_report(start_mock, tmp_path):
    def inflate(rpc, response):
        if rpc == PUBLISH:
            response.publish_context["blob"] = "x" * 20_000_000

    with cloud(start_mock(), edit=inflate) as front:
        done = driver(tmp_path, "--endpoint", front.endpoint, "--rule=publish-idempotent")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "csi-report/cases/publish-twice/history.jsonl").stat().st_size < 20_000


@pytest.mark.slow
def test_driver_that_does_not_attach(start_mock, tmp_path):
    mock = start_mock(capabilities=set(capabilities.DEFAULT) - {"PUBLISH_UNPUBLISH_VOLUME"})
    done = driver(tmp_path, "--endpoint", mock.endpoint)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "PUBLISH_UNPUBLISH_VOLUME" in line


@pytest.mark.parametrize(
    ("rpc", "workers", "number"),
    [
        ("CreateVolume", 0, signal.SIGINT),
        (PUBLISH, 2, signal.SIGTERM),
        (PUBLISH, 0, signal.SIGQUIT),
    ],
)
@pytest.mark.slow
def test_interrupt_leaves_nothing(start_mock, tmp_path, rpc, workers, number):
    mock = start_mock(faults=[{"rpc": rpc, "reply": "timeout", "effect": "apply", "times": 1}])
    command = [*COMMAND, "--endpoint", mock.endpoint, f"-n{workers}"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            mock.wait_for_call(rpc, timeout=60)
        finally:
            process.send_signal(number)
    assert process.returncode == 3
    assert mock.state().volumes == {}


@pytest.mark.slow
def test_workers_take_turns_with_a_given_volume(start_mock, tmp_path):
    mock = start_mock(volumes=["mine"])
    options = ["--volume-id=mine", "--node-id=node-1", "--node-id=node-2", "--rule=unpublish-[ik]*"]
    with cloud(mock, {PUBLISH: 0.02, UNPUBLISH: 0.02}) as front:
        done = driver(tmp_path, "--endpoint", front.endpoint, "-n2", "--allow-partial", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert front.refused == 0
    assert mock.state().volumes["mine"].published_to == ()
