"""Socket addresses must mean the same to every program that reads them."""

import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from mockdriver import InputError, MockDriver


@pytest.mark.parametrize(
    "name", ["a,b", "a#b", "a%41", "a?b", "a b", "a\nb", "\udcff", "\u00e9", "long" * 25]
)
def test_private_sockets_work_in_any_tmpdir(folder, monkeypatch, connect, name):
    (folder / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / name))
    with MockDriver(node_endpoints={"node-1": None}) as mock:
        addresses = [mock.endpoint, mock.control, mock.node_endpoints["node-1"]]
        paths = [Path(unquote(urlsplit(each.split(",")[0]).path)) for each in addresses]
        assert all(path.is_socket() for path in paths)
        assert connect(mock.endpoint).code("Probe") == "OK"
        assert len(mock.calls("Probe")) == 1
    assert not any(path.parent.exists() for path in paths)


@pytest.mark.parametrize("key", ["control", "forward"])
def test_a_comma_in_an_address_that_we_would_call_is_refused(folder, key):
    with pytest.raises(InputError, match="has a comma"):
        MockDriver(**{key: f"{folder}/a,b.sock"})


def test_a_comma_in_an_address_that_only_others_call_is_served(folder):
    with MockDriver(endpoint=f"{folder}/a,b.sock"):
        assert (folder / "a,b.sock").is_socket()
