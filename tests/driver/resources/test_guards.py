"""An ID that names something in use is refused before any case."""

import pytest

from conformance.driver.client.hooks import Result
from conformance.driver.sanity_files import load_secrets
from conformance.errors import SetupError, UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import run

BARE = ["CONTROLLER_SERVICE", "CREATE_DELETE_VOLUME", "PUBLISH_UNPUBLISH_VOLUME"]
VALIDATE = "ValidateVolumeCapabilities"
CRASH = Result(1, stderr="ImportError: no module named cloud")


def hook(result):
    return {"is-attached": lambda *ids: result}


def listed_on(node):
    def edit(rpc, response):
        for entry in response.entries if rpc == "ListVolumes" else ():
            entry.status.published_node_ids.append(node)

    return edit


def untouched(mock):
    return not mock.calls(PUBLISH) + mock.calls(UNPUBLISH) + mock.calls("CreateVolume")


@pytest.mark.parametrize(
    ("source", "more", "hooks"),
    [
        ("ListVolumes", ["LIST_VOLUMES"], ()),
        ("ControllerGetVolume", ["GET_VOLUME"], ()),
        (VALIDATE, [], ()),
        ("the is-attached hook", [], hook(Result(0))),
    ],
)
def test_absent_volume_that_exists(start_mock, tmp_path, source, more, hooks):
    faults = [] if source == VALIDATE else [{"rpc": VALIDATE, "reply": "UNIMPLEMENTED"}]
    mock = start_mock(volumes=["a", "live"], page_size=1, capabilities=BARE + more, faults=faults)
    with pytest.raises(UsageError, match=f"--absent-volume-id live exists, says {source}"):
        run(mock, tmp_path, hooks=hooks, absent_volume_id="live")
    assert untouched(mock)


def test_look_up_carries_its_secrets(start_mock, tmp_path):
    (path := tmp_path / "secrets.yaml").write_text(f"Controller{VALIDATE}Secret: {{key: hunter2}}")
    required = {VALIDATE: {"key": "hunter2"}}
    mock = start_mock(volumes=["live"], capabilities=BARE, required_secrets=required)
    with pytest.raises(SetupError, match="cannot tell whether --absent-volume-id exists"):
        run(mock, tmp_path, absent_volume_id="live")
    with pytest.raises(UsageError, match="live exists"):
        run(mock, tmp_path, absent_volume_id="live", call_secrets=load_secrets(path))
    assert untouched(mock)


@pytest.mark.parametrize("rpc", [VALIDATE, "ControllerGetVolume"])
def test_driver_that_confirms_any_id_shows_nothing(start_mock, tmp_path, rpc):
    mock = start_mock(faults=[{"rpc": rpc, "reply": "OK"}])
    result = run(mock, tmp_path, "missing-volume", absent_volume_id="none")
    assert result.outcome("unpublish-missing-volume-ok") == "pass"


@pytest.mark.parametrize(("node", "source"), [("node-1", "NodeGetInfo"), ("busy", "ListVolumes")])
def test_absent_node_that_exists(start_mock, tmp_path, node, source):
    mock = start_mock(volumes=["theirs"])
    with cloud(mock, edit=listed_on("busy")) as driver, pytest.raises(UsageError, match=source):
        run(mock, tmp_path, endpoint=driver.endpoint, node_id=("node-2",), absent_node_id=node)
    assert untouched(mock)


@pytest.mark.parametrize("node", ["node-1", "elsewhere"])
@pytest.mark.parametrize("hooks", [(), hook(Result(0)), hook(Result(3))])
def test_given_volume_that_is_listed_on_any_node(start_mock, tmp_path, node, hooks):
    mock = start_mock(volumes=["mine"])
    refused = pytest.raises(UsageError, match=f"mine is attached to {node}")
    with cloud(mock, edit=listed_on(node)) as driver, refused:
        run(mock, tmp_path, endpoint=driver.endpoint, hooks=hooks, volume_id="mine")
    assert untouched(mock)


def test_working_hook_overrules_the_listing(start_mock, tmp_path):
    mock = start_mock(volumes=["mine"])
    with cloud(mock, edit=listed_on("elsewhere")) as driver:
        result = run(mock, tmp_path, "unpublish", endpoint=driver.endpoint, volume_id="mine")
    assert result.outcome("unpublish-detaches") == "pass"


@pytest.mark.parametrize("option", ["volume_id", "absent_volume_id"])
def test_a_volume_that_no_source_knows_of_is_refused(start_mock, tmp_path, option):
    faults = [{"rpc": VALIDATE, "reply": "OK"}]  # As it would for any ID.
    mock = start_mock(volumes=["live"], capabilities=BARE, faults=faults)
    with pytest.raises(UsageError, match=r"nothing shows whether .* --hook is-attached"):
        run(mock, tmp_path, hooks=(), **{option: "live"})
    with pytest.raises(SetupError, match=r"cannot tell whether .* no module named cloud"):
        run(mock, tmp_path, hooks=hook(CRASH), **{option: "live"})
    assert untouched(mock)


def test_a_listing_without_the_volume_does_not_clear_it(start_mock, tmp_path):
    mock = start_mock(volumes=["live"])
    refused = pytest.raises(UsageError, match="nothing shows whether --volume-id live is in use")
    with cloud(mock, answer=lambda rpc, _: rpc == "ListVolumes" and "OK") as driver, refused:
        run(mock, tmp_path, endpoint=driver.endpoint, hooks=(), volume_id="live")
