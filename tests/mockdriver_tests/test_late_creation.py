"""`effect: late` on calls that create or delete, whose requests do not share an ID."""

import pytest

from mockdriver.server import late

from .caller import capability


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
def objects(request, mock, caller, monkeypatch):
    monkeypatch.setattr(late, "LATE_SECONDS", 3600)
    mock.configure(capabilities="all")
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
