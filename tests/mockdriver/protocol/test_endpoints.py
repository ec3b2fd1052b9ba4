import pytest

from mockdriver.protocol.endpoints import grpc_target
from mockdriver.support.errors import InputError


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("/run/csi.sock", "unix:/run/csi.sock"),
        ("unix:///run/a#b%.sock", "unix:/run/a%23b%25.sock"),
        ("tcp://localhost:9", "localhost:9"),
        (":9", "127.0.0.1:9"),
        ("[::1]:9", "[::1]:9"),
    ],
)
def test_each_way_to_write_an_endpoint(written, target):
    assert grpc_target(written) == target


@pytest.mark.parametrize("written", ["", "9099", "http://a/b", "a:70000", "/" + "x" * 103])
def test_what_is_no_endpoint(written):
    with pytest.raises(InputError):
        grpc_target(written)
