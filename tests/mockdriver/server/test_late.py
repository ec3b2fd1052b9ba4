"""With `effect: late`, what was answered OK comes true, and undoes nothing that came after."""

import pytest

from mockdriver.plugin.backend import CAPACITY
from mockdriver.server import late
from tests.mockdriver.caller import PUBLISH, attached, capability


@pytest.fixture(autouse=True)
def never_by_the_clock(mock, monkeypatch):
    monkeypatch.setattr(late, "LATE_SECONDS", 3600)
    mock.configure(capabilities="all")


class Volumes:
    create_rpc, delete_rpc, key = "CreateVolume", "DeleteVolume", "volume"

    def __init__(self, mock, caller):
        self.mock, self.caller = mock, caller

    def request(self):
        return {"volume_capabilities": [capability()]}

    def start(self, name):
        return self.caller.start(self.create_rpc, name=name, **self.request())

    def id_in(self, call):
        return getattr(getattr(call.result(), self.key), f"{self.key}_id")

    def create(self, name):
        return self.id_in(self.start(name))

    def delete(self, id):
        self.caller.call(self.delete_rpc, **{f"{self.key}_id": id})

    def named(self):
        """What exists once every late effect has landed."""
        self.mock.clear_faults()
        self.caller.create("last")
        stored = getattr(self.mock.state(), f"{self.key}s")
        return {each.name: id for id, each in stored.items() if each.name not in ("", "last")}


class Snapshots(Volumes):
    create_rpc, delete_rpc, key = "CreateSnapshot", "DeleteSnapshot", "snapshot"

    def request(self):
        return {"source_volume_id": "vol-1"}


@pytest.fixture(params=[Volumes, Snapshots])
def objects(request, mock, caller):
    return request.param(mock, caller)


def test_the_id_in_the_answer_comes_to_exist(mock, objects):
    with mock.fault(rpc=objects.create_rpc, effect="late"):
        ids = {"a": objects.create("a")}
        assert ids["a"] not in mock.state().volumes | mock.state().snapshots
        ids["b"] = objects.create("b")
        mock.add_volume("another")
        together = {name: objects.start(name) for name in "cdefg"}
        ids |= {name: objects.id_in(call) for name, call in together.items()}
    assert objects.named() == ids


def test_a_late_creation_does_not_undo_a_deletion(mock, objects):
    with mock.fault(rpc=objects.create_rpc, effect="late"):
        objects.delete(objects.create("a"))
        getattr(mock, f"delete_{objects.key}")(objects.create("b"))
    assert objects.named() == {}


def test_a_late_deletion_does_not_undo_a_creation(mock, objects):
    with mock.fault(rpc=objects.delete_rpc, effect="late"):
        objects.delete(objects.create("a"))
    again = objects.create("a")
    assert objects.named() == {"a": again}


def test_a_held_creation_answers_with_the_id_that_it_made(mock, objects):
    with mock.fault(rpc=objects.create_rpc, reply="hold", effect="late", times=1):
        held = objects.start("a")
        mock.wait_for_call(objects.create_rpc)
        objects.delete(made := objects.create("a"))
    assert (objects.id_in(held), objects.named()) == (made, {})


def landed(mock, caller):
    """The nodes that have vol-1, once its late effects are done."""
    caller.call("ControllerGetVolume", volume_id="vol-1")
    return attached(mock)


def test_a_held_call_whose_work_was_refused_does_not_answer_ok(mock, caller):
    caller.publish(node="node-2")
    with mock.fault(rpc=PUBLISH, reply="hold", effect="late"):
        held = caller.start(
            PUBLISH, volume_id="vol-1", node_id="node-1", volume_capability=capability()
        )
        mock.wait_for_call(PUBLISH, count=2)
        assert caller.unpublish(node="node-2") == "OK"
    assert (held.code().name, landed(mock, caller)) == ("FAILED_PRECONDITION", [])


@pytest.mark.parametrize(
    ("steer", "nodes"),
    [
        (lambda mock: mock.detach("vol-1"), []),
        (lambda mock: (mock.delete_node("node-1"), mock.add_node("node-1")), []),
        (lambda mock: (mock.delete_volume("vol-1"), mock.add_volume("vol-1")), []),
        (lambda mock: mock.configure(capabilities=["GET_VOLUME"]), ["node-1"]),
    ],
)
def test_steering_comes_after_a_call_that_has_ended(mock, caller, steer, nodes):
    with mock.fault(rpc=PUBLISH, effect="late"):
        assert caller.publish() == "OK"
    steer(mock)
    assert landed(mock, caller) == nodes


def test_steering_and_other_volumes_leave_a_held_call_undone(mock, caller):
    with mock.fault(rpc=PUBLISH, reply="hold", effect="late", times=1):
        held = caller.start(
            PUBLISH, volume_id="vol-1", node_id="node-1", volume_capability=capability()
        )
        mock.wait_for_call(PUBLISH)
        mock.add_volume("another")
        assert (caller.publish("another"), attached(mock)) == ("OK", [])
    assert (held.code().name, landed(mock, caller)) == ("OK", ["node-1"])


def test_another_volume_cannot_take_the_promised_place_on_a_node(mock, caller):
    mock.configure(max_volumes_per_node=1)
    with mock.fault(rpc=PUBLISH, effect="late"):
        assert caller.publish() == "OK"
    assert (caller.publish("vol-2"), landed(mock, caller)) == ("RESOURCE_EXHAUSTED", ["node-1"])


def test_another_volume_cannot_take_the_promised_capacity(mock, caller):
    most = {"capacity_range": {"required_bytes": CAPACITY * 2 // 3}}
    with mock.fault(rpc="ControllerExpandVolume", effect="late"):
        caller.call("ControllerExpandVolume", volume_id="vol-1", **most)
    create = {"name": "n", "volume_capabilities": [capability()], **most}
    assert caller.code("CreateVolume", **create) == "RESOURCE_EXHAUSTED"


def test_a_late_unmount_does_not_remove_the_next_volumes_target(mock, caller, folder):
    mock.configure(capabilities=["GET_VOLUME"])
    at = {"target_path": str(folder / "target")}
    caller.call("NodePublishVolume", volume_id="vol-1", volume_capability=capability(), **at)
    with mock.fault(rpc="NodeUnpublishVolume", effect="late"):
        caller.call("NodeUnpublishVolume", volume_id="vol-1", **at)
    caller.call("NodePublishVolume", volume_id="vol-2", volume_capability=capability(), **at)
    landed(mock, caller)
    assert (folder / "target").is_dir()
