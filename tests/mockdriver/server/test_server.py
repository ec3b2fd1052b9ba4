"""Sockets and the token."""

import socket
import stat
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from mockdriver import Client, Config, ControlError, InputError, MockDriver
from mockdriver.protocol.endpoints import grpc_target
from mockdriver.server.server import Server
from mockdriver.support import loop


@pytest.mark.parametrize(
    ("endpoint", "target"),
    [
        ("/run/csi.sock", "unix:/run/csi.sock"),
        ("unix:///run/csi.sock", "unix:/run/csi.sock"),
        (" UNIX:/run/csi.sock\n", "unix:/run/csi.sock"),
        ("csi.sock", "unix:/csi.sock"),
        ("/run/a:80", "unix:/run/a%3A80"),
        ("localhost:10000", "localhost:10000"),
        ("tcp://[::1]:10000", "[::1]:10000"),
        ("dns:///localhost:10000", "localhost:10000"),
        (":10000", "127.0.0.1:10000"),
    ],
)
def test_endpoints(monkeypatch, endpoint, target):
    monkeypatch.chdir("/")
    assert grpc_target(endpoint) == target


@pytest.mark.parametrize(
    "endpoint", ["", "unix://", "http://a:1", "tcp://a", "a:b", "a:70000", "9000", "/" + "x" * 200]
)
def test_what_is_not_an_endpoint(endpoint):
    with pytest.raises(InputError, match=r"not an endpoint|the limit is 103"):
        grpc_target(endpoint)


@pytest.mark.parametrize("name", ["csi.sock", "a b?#%41é.sock"])
def test_a_stale_socket_is_replaced_and_none_is_left(folder, connect, name):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(folder / name))
    with MockDriver(endpoint=str(folder / name)) as mock:
        assert connect(mock.endpoint).code("Probe") == "OK"
        assert [path.name for path in folder.iterdir()] == [name]
        private = Path(mock.control.removeprefix("unix://")).parent
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert not list(folder.iterdir())
    assert not private.exists()


@pytest.mark.parametrize("endpoint", [None, "127.0.0.1:0"])
def test_a_live_address_is_left_alone(connect, endpoint):
    with MockDriver(endpoint=endpoint) as first:
        with pytest.raises(InputError, match=r"another process is serving|already in use"):
            MockDriver(endpoint=first.endpoint).start()
        connect(first.endpoint).call("Probe")
        assert len(first.calls()) == 1


def test_an_ordinary_file_is_left_alone_and_the_start_undone(folder):
    (folder / "file").write_text("kept")
    with pytest.raises(InputError, match="is not a socket"):
        MockDriver(endpoint=f"{folder}/csi.sock", control=f"{folder}/file").start()
    assert [path.read_text() for path in folder.iterdir()] == ["kept"]


def test_a_missing_folder_is_named(folder):
    with pytest.raises(InputError, match=f"the folder {folder}/no does not exist"):
        MockDriver(endpoint=f"{folder}/no/csi.sock").start()


def test_a_chosen_control_socket_is_private(folder):
    with MockDriver(control=f"{folder}/control"):
        assert stat.S_IMODE((folder / "control").stat().st_mode) == 0o600


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_control_beyond_loopback_needs_a_token(address):
    with pytest.raises(InputError, match="needs a token"):
        MockDriver(control=address, token=" ")


def test_the_token_is_checked(monkeypatch):
    monkeypatch.delenv("CSI_MOCK_TOKEN", raising=False)
    with MockDriver(control="127.0.0.1:0", token="right") as mock:
        for token in (None, "wrong"):
            with Client(mock.control, token) as client, pytest.raises(ControlError, match="token"):
                client.add_volume("v")
        monkeypatch.setenv("CSI_MOCK_TOKEN", "right\n")
        with Client(mock.control) as client:
            assert client.state().volumes == {}


def test_a_proxy_variable_is_ignored(monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with MockDriver(control="127.0.0.1:0") as mock:
            assert mock.state().nodes == ("node-1", "node-2")


def test_a_wrong_control_address_is_explained(mock, folder):
    for address, message in [
        (f"{folder}/no", "no mock is"),
        (mock.endpoint, "not a mock's control"),
    ]:
        with Client(address) as client, pytest.raises(ControlError, match=message):
            client.state()


def test_reflection(caller):
    requests = [{"list_services": ""}, {"file_containing_symbol": "csi.v1.Controller"}]
    listing, files = reflection_pb2_grpc.ServerReflectionStub(caller.channel).ServerReflectionInfo(
        reflection_pb2.ServerReflectionRequest(**request) for request in requests
    )
    names = {service.name for service in listing.list_services_response.service}
    assert names == {"csi.v1.Identity", "csi.v1.Controller", "csi.v1.Node"}
    file = FileDescriptorProto.FromString(files.file_descriptor_response.file_descriptor_proto[0])
    assert file.package == "csi.v1"


def test_stopping_ends_a_held_call(connect):
    with MockDriver(Config(faults=[{"reply": "hold"}])) as mock:
        call = connect(mock.endpoint).start("Probe")
        mock.wait_for_call()
    assert call.code() is grpc.StatusCode.UNAVAILABLE


def test_a_mock_without_a_control_socket_is_steered_directly():
    async def steer():
        server = Server(Config(), None)
        await server.start(serve_control=False)
        try:
            await server.client.add_volume("vol-1")
            with pytest.raises(ControlError, match="an ID must not be empty"):
                await server.client.add_node("")
            page = await server.client.read_journal(0, wait=0.01)
            return server.control, list((await server.client.state()).volumes), page.entries
        finally:
            await server.stop()

    assert loop.run(steer()) == ("", ["vol-1"], ())
