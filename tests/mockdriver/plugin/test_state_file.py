"""What the mock has acknowledged is there after a kill, a full disk or a second mock."""

import errno
import fcntl
import json
import os
import random
import resource
import stat
import threading
from itertools import count
from pathlib import Path

import grpc
import pytest

from mockdriver import Client, Config, ControlError, InputError, MockDriver
from mockdriver.plugin import state_file
from mockdriver.plugin.backend import MockBackend, StoredVolume
from mockdriver.plugin.state_file import StateFile
from mockdriver.protocol.methods import METHODS
from tests.mockdriver.caller import PATIENCE, PUBLISH, UNPUBLISH, attached, capability, serving

KILLS = 8
UNLIMITED = resource.RLIM_INFINITY


@pytest.fixture
def state(folder):
    return folder / "state"


def opened(path):
    backend = MockBackend(lambda *_: None)
    file = StateFile(path, backend)
    file.load()
    return file, backend


def stored(path):
    file, backend = opened(path)
    file.close()
    return backend.volumes, backend.snapshots, backend.nodes, backend.last_serial


def limit_files(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, UNLIMITED))


def test_the_state_file_wins_over_the_config_and_holds_no_secret(folder, connect):
    config, state = Config(volumes=["vol-1", "vol-2"]), folder / "state.json"
    use = capability() | {"mount": {"mount_flags": ["hunter2"]}}
    with MockDriver(config, state_file=state) as mock:
        caller = connect(mock.endpoint)
        created = caller.create("n", secrets={"pw": "hunter2"}, parameters={"pw": "hunter2"})
        caller.publish(secrets={"pw": "hunter2"}, volume_capability=use)
        mock.delete_volume("vol-2")
        mock.add_node("node-3")
        before = mock.state()
    assert "hunter2" not in state.read_text()
    with MockDriver(config, state_file=state) as mock:
        caller = connect(mock.endpoint)
        assert mock.state() == before
        assert caller.create("n", parameters={"pw": "hunter2"}) == created
        assert caller.publish(node="node-2") == "FAILED_PRECONDITION"
        mock.delete_node("node-1")
        assert attached(mock) == []


@pytest.mark.parametrize("content", ["my notes", '{"version": 2}', "[" * 100_000], ids=len)
def test_a_foreign_state_file_is_not_overwritten(folder, content):
    (folder / "state").write_text(content)
    with pytest.raises(InputError, match=f"state file {folder}/state is damaged"):
        MockDriver(state_file=folder / "state").start()
    assert (folder / "state").read_text() == content


def test_a_state_file_that_cannot_be_written_stops_the_start(folder):
    with pytest.raises(InputError, match="cannot write state file"):
        MockDriver(state_file=folder / "no" / "state").start()


def test_a_file_cut_at_any_byte_of_a_change_has_every_change_before_it(state, folder, connect):
    with MockDriver(Config(capabilities="all", volumes=["vol-1"]), state_file=state) as mock:
        caller, copy = connect(mock.endpoint), folder / "copy"
        saves = []
        for change in [
            lambda: None,
            lambda: caller.create("line\nbreak é"),
            caller.publish,
            lambda: caller.call("CreateSnapshot", name="s", source_volume_id="vol-1"),
            lambda: mock.delete_node("node-1"),
            lambda: mock.delete_volume("vol-1"),
        ]:
            change()
            copy.write_bytes(data := state.read_bytes())
            saves.append((len(data), stored(copy)))
    assert len({repr(content) for _, content in saves}) == len(saves)
    for size in range(saves[0][0], len(data)):
        copy.write_bytes(data[:size])
        # A line that lacks only its line break is whole.
        assert stored(copy) == [content for end, content in saves if end - 1 <= size][-1]


class Workload:
    """Takes volumes through their lives, retrying each call until it is acknowledged."""

    STEPS = 8

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"v{number}" for number in count())
        self.done = {next(self.names): 0 for _ in range(4)}
        self.unanswered = None
        self.volumes, self.snapshots = {}, {}

    def step(self, channel):
        name = self.unanswered = self.unanswered or self.random.choice(
            [name for name, steps in self.done.items() if steps < self.STEPS]
        )
        volume = {"volume_id": self.volumes.get(name)}
        rpc, fields = [
            ("CreateVolume", {"name": name, "volume_capabilities": [capability()]}),
            (PUBLISH, {**volume, "node_id": "node-1", "volume_capability": capability()}),
            ("ControllerExpandVolume", {**volume, "capacity_range": {"required_bytes": 2**31}}),
            ("ControllerModifyVolume", {**volume, "mutable_parameters": {"iops": "5"}}),
            ("CreateSnapshot", {"name": name, "source_volume_id": self.volumes.get(name)}),
            (UNPUBLISH, volume),
            ("DeleteVolume", volume),
            ("DeleteSnapshot", {"snapshot_id": self.snapshots.get(name)}),
        ][self.done[name]]
        method = METHODS[rpc]
        request = method.request(**fields).SerializeToString()
        response = method.response.FromString(channel.unary_unary(method.path)(request, PATIENCE))
        if rpc == "CreateVolume":
            self.volumes[name] = response.volume.volume_id
        if rpc == "CreateSnapshot":
            self.snapshots[name] = response.snapshot.snapshot_id
        self.unanswered = None
        self.done[name] += 1
        if self.done[name] == self.STEPS:
            self.done[next(self.names)] = 0

    def check(self, state):
        volumes = {v.name: (id, v) for id, v in state.volumes.items()}
        snapshots = {s.name: id for id, s in state.snapshots.items()}
        for name, steps in self.done.items():
            id, volume = volumes.get(name, (None, None))
            found = (
                volume and (volume.published_to, volume.capacity_bytes, volume.mutable_parameters),
                name in snapshots,
            )
            allowed = [steps, steps + 1] if name == self.unanswered else [steps]
            assert found in map(self.expected, allowed), (name, steps)
            assert id is None or self.volumes.get(name, id) == id

    @staticmethod
    def expected(steps):
        nodes = ("node-1",) if 2 <= steps < 6 else ()
        volume = nodes, 2**31 if steps >= 3 else 2**30, {"iops": "5"} if steps >= 4 else {}
        return volume if 1 <= steps < 7 else None, 5 <= steps < 8


@pytest.mark.slow
def test_kills_and_failed_saves_lose_nothing_that_was_acknowledged(state, folder, connect):
    work, chance, failed_saves = Workload(1), random.Random(2), 0
    options = [f"--endpoint={folder}/csi", f"--control={folder}/control", f"--state-file={state}"]
    for _ in range(KILLS):
        with serving(*options, "--capability=all", "--quiet") as (process, ready):
            with Client(ready["control"]) as client:
                work.check(client.state())
            channel = connect(ready["endpoint"]).channel
            killer = threading.Timer(chance.uniform(0, 0.02), process.kill)
            for number in count(-chance.randrange(20, 80)):
                if number == 0:
                    killer.start()
                elif number < 0 and chance.random() < 0.3:
                    # Room for a part of a line, for a rewrite alone, for nothing, or for all.
                    size = state.stat().st_size
                    limits = [size + chance.randrange(600), size // 2, 300, UNLIMITED, UNLIMITED]
                    limit_files(process, chance.choice(limits))
                try:
                    work.step(channel)
                except grpc.RpcError as error:
                    if "cannot write state file" in error.details():
                        failed_saves += 1
                    elif number >= 0:
                        break
                    else:
                        raise
            killer.join()
            process.wait()
    with MockDriver(state_file=state) as mock:
        work.check(mock.state())
    assert failed_saves > KILLS
    assert len(work.snapshots) > KILLS


def test_a_retry_is_not_acknowledged_until_it_is_saved(state, folder, connect):
    options = [f"--endpoint={folder}/csi", f"--control={folder}/control", f"--state-file={state}"]
    with serving(*options) as (process, ready), Client(ready["control"]) as client:
        caller = connect(ready["endpoint"])
        create = {"name": "n", "volume_capabilities": [capability()]}
        limit_files(process, state.stat().st_size + 10)
        for _ in range(2):
            assert caller.code("CreateVolume", **create) == caller.code("ListVolumes") == "INTERNAL"
            with pytest.raises(ControlError, match=r"cannot write state file .*: File too large"):
                client.add_volume("added")
        assert caller.code("Probe") == "OK"
        assert sorted(path.name for path in folder.iterdir()) == ["control", "csi", "state"]
        limit_files(process, UNLIMITED)
        made = caller.call("CreateVolume", **create).volume.volume_id
        process.kill()
    assert list(stored(state)[0]) == [made, "added"]


def test_a_second_mock_is_refused_by_any_path(state, folder):
    (folder / "link").symlink_to(state)
    with MockDriver(state_file=folder / "link") as first:
        for path in (state, folder / "link"):
            with pytest.raises(InputError, match=f"{path} is in use by another mock"):
                MockDriver(state_file=path).start()
        first.add_volume("v")
    assert (folder / "link").is_symlink()
    assert list(stored(state)[0]) == ["v"]


def test_a_start_that_fails_leaves_no_state_file(state, folder):
    with pytest.raises(InputError, match="cannot listen"):
        MockDriver(endpoint=f"{folder}/no/csi", state_file=state).start()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_the_mode_is_kept(state, mode):
    state.touch()
    state.chmod(mode)
    with MockDriver(state_file=state) as mock:
        mock.add_volume("v")
    assert stat.S_IMODE(state.stat().st_mode) == mode


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_file_that_was_removed_or_emptied_is_written_again(state, harm):
    with MockDriver(Config(volumes=["a"]), state_file=state) as mock:
        harm(state)
        mock.add_volume("b")
    assert list(stored(state)[0]) == ["a", "b"]


def test_damage_before_the_last_line_is_refused(state):
    with MockDriver(state_file=state) as mock:
        mock.add_volume("a")
        mock.add_volume("b")
    state.write_text(damaged := state.read_text().replace('"a":', ""))
    with pytest.raises(InputError, match="is damaged"):
        MockDriver(state_file=state).start()
    assert state.read_text() == damaged


def test_a_save_writes_only_the_change_and_the_file_stays_bounded(state, monkeypatch):
    monkeypatch.setattr(state_file, "SLACK_BYTES", 1000)
    file, backend = opened(state)
    backend.set_volumes([f"v{number}" for number in range(100)])
    file.save()
    sizes = [state.stat().st_size]
    for number in range(1000):
        backend.resize(backend.volumes["v0"], number)
        file.save()
        sizes.append(state.stat().st_size)
    file.close()
    assert sizes[1] - sizes[0] < sizes[0] / 50
    assert max(sizes) <= 2 * sizes[0] + 1000
    assert stored(state)[0] == backend.volumes


def test_a_state_of_over_64_mib_opens_again(state):
    file, backend = opened(state)
    backend.insert(StoredVolume("v", 1, name="x" * 2**26))
    file.save()
    file.close()
    assert stored(state)[0] == backend.volumes


def test_a_version_1_file_with_a_bom_and_indents_opens(state):
    released = json.loads((Path(__file__).parents[2] / "released/8484178/state.json").read_text())
    state.write_text(json.dumps(released, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert list(stored(state)[0]) == [volume["id"] for volume in released["volumes"]]


def test_a_late_effect_is_saved_when_the_mock_stops(state, connect, monkeypatch):
    monkeypatch.setattr("mockdriver.server.late.LATE_SECONDS", 3600)
    with MockDriver(Config(faults=[{"effect": "late"}]), state_file=state) as mock:
        made = connect(mock.endpoint).create("n").volume.volume_id
    assert list(stored(state)[0]) == [made]


def test_a_late_effect_is_kept_while_saves_fail(state, connect, monkeypatch):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("mockdriver.server.late.LATE_SECONDS", 3600)
    with MockDriver(Config(volumes=["vol-1"]), state_file=state) as mock:
        caller = connect(mock.endpoint)
        caller.publish()
        with mock.fault(rpc=UNPUBLISH, effect="late"):
            assert caller.unpublish() == "OK"
        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", disk_full)
            assert caller.code("CreateVolume", name="n", volume_capabilities=[capability()]) != "OK"
            assert caller.code("ControllerGetVolume", volume_id="vol-1") == "INTERNAL"
    assert stored(state)[0]["vol-1"].attachments == {}


def test_the_lock_works_where_it_needs_a_file_open_for_writing(state, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)  # as Linux does on NFS
    for volume in "ab":
        with MockDriver(state_file=state) as mock:
            mock.add_volume(volume)
    assert list(stored(state)[0]) == ["a", "b"]
