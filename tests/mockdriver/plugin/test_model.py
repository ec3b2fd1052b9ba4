"""The back end against a model of the specification, over random sequences of calls."""

import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from mockdriver import Config
from mockdriver.plugin.backend import CAPACITY, GIB
from mockdriver.plugin.plugin import MockPlugin
from mockdriver.protocol.methods import METHODS
from mockdriver.server.journal import JournalBuffer
from mockdriver.support.loop import run
from tests.mockdriver.caller import PUBLISH, UNPUBLISH, capability

NAMES = st.sampled_from("abc")
NODES = st.sampled_from(["n1", "n2", "n3"])
MODES = st.sampled_from(
    [
        "MULTI_NODE_MULTI_WRITER",
        "MULTI_NODE_SINGLE_WRITER",
        "MULTI_NODE_READER_ONLY",
        "SINGLE_NODE_WRITER",
        "SINGLE_NODE_MULTI_WRITER",
    ]
)
ANSWERS = st.sampled_from(["ok", "not_found"])
SNAPSHOT_NAMES = st.sampled_from("xy")
SIZES = st.sampled_from([1, GIB, 2 * GIB, 3 * GIB])
LIMIT = 2


def can_coexist(uses):
    """Whether several nodes may use one volume with these modes and readonly flags."""
    modes = [mode for mode, _ in uses]
    writers = [mode for mode, readonly in uses if not readonly and "READER" not in mode]
    if any(mode.startswith("SINGLE_NODE") for mode in modes):
        return len(uses) == 1
    return "MULTI_NODE_SINGLE_WRITER" not in writers or len(writers) == 1


class Specification(RuleBasedStateMachine):
    @initialize(missing_volume=ANSWERS, missing_node=ANSWERS)
    def start(self, missing_volume, missing_node):
        self.config = Config(
            nodes=["n1", "n2", "n3"],
            capabilities=["all", "GET_SNAPSHOT"],
            max_volumes_per_node=LIMIT,
            missing_volume=missing_volume,
            missing_node=missing_node,
        )
        self.journal = JournalBuffer(10_000)
        self.folder = tempfile.TemporaryDirectory()
        self.open()
        self.nodes = set(self.config.nodes)
        self.ids = {}
        self.volumes = set()
        self.published = {}
        self.contexts = {}
        self.sizes = {}
        self.parameters = {}
        self.snapshot_ids = dict.fromkeys("xy", "never-made")
        self.snapshots = {}
        self.staged = set()
        for name in "abc":
            self.create(name)

    def open(self):
        self.plugin = MockPlugin(
            self.config,
            self.journal.record_attachment,
            state_path=Path(self.folder.name, "state"),
            node_services=self.config.nodes,
        )
        self.plugin.load()

    def teardown(self):
        if hasattr(self, "plugin"):
            run(self.plugin.close())
            self.folder.cleanup()

    def stored(self):
        backend = self.plugin.backend
        return backend.volumes, backend.snapshots, backend.nodes, backend.free_bytes

    def call(self, rpc, on="", **fields):
        """Each call is also previewed, which must agree and change nothing, and repeated."""
        method = METHODS[rpc]
        request = method.request(**fields)
        before = repr((self.plugin.backend.volumes, self.plugin.backend.snapshots))
        with patch("time.time", lambda: 1.5):  # a snapshot has its time of creation
            preview = self.plugin.run(method, request, on, apply=False)
            assert repr((self.plugin.backend.volumes, self.plugin.backend.snapshots)) == before
            answer = self.plugin.run(method, request, on)
            assert preview == answer == self.plugin.run(method, request, on)
        return answer

    def forget(self, volume=None, node=None):
        for key in list(self.published):
            if volume in (None, key[0]) and node in (None, key[1]):
                del self.published[key]

    @rule(name=NAMES)
    def create(self, name):
        answer = self.call("CreateVolume", name=name, volume_capabilities=[capability()])
        volume = answer.response.volume.volume_id
        assert (volume == self.ids.get(name)) == (self.ids.get(name) in self.volumes)
        self.ids[name] = volume
        self.volumes.add(volume)
        self.sizes.setdefault(volume, GIB)

    @rule(name=NAMES)
    def delete(self, name):
        volume = self.ids[name]
        in_use = any(key[0] == volume for key in self.published)
        code = self.call("DeleteVolume", volume_id=volume).code
        assert code == ("FAILED_PRECONDITION" if in_use else "OK")
        if not in_use:
            self.volumes.discard(volume)

    @rule(name=NAMES, nodes=st.lists(NODES, min_size=1, max_size=2), mode=MODES, ro=st.booleans())
    def publish(self, name, nodes, mode, ro):
        volume = self.ids[name]
        for node in nodes:
            others = [use for key, use in self.published.items() if key[0] == volume]
            if volume not in self.volumes or node not in self.nodes:
                expected = "NOT_FOUND"
            elif (volume, node) in self.published:
                expected = "OK" if self.published[volume, node] == (mode, ro) else "ALREADY_EXISTS"
            elif not can_coexist([*others, (mode, ro)]):
                expected = "FAILED_PRECONDITION"
            elif sum(key[1] == node for key in self.published) >= LIMIT:
                expected = "RESOURCE_EXHAUSTED"
            else:
                expected = "OK"
            use = {"volume_capability": capability(mode), "readonly": ro}
            answer = self.call(PUBLISH, volume_id=volume, node_id=node, **use)
            assert answer.code == expected
            if expected == "OK":
                self.published[volume, node] = mode, ro
                context = dict(answer.response.publish_context)
                assert self.contexts.setdefault((volume, node), context) == context
                assert context
                assert list(self.contexts.values()).count(context) == 1

    @rule(node=NODES, mode=MODES)
    def fill_node(self, node, mode):
        for name in self.ids:
            self.publish(name, [node], mode, False)

    @rule(name=NAMES, node=NODES | st.just(""))
    def unpublish(self, name, node):
        volume = self.ids[name]
        answers = [self.config.missing_volume] if volume not in self.volumes else []
        answers += [self.config.missing_node] if node and node not in self.nodes else []
        code = self.call(UNPUBLISH, volume_id=volume, node_id=node).code
        assert code == ("NOT_FOUND" if "not_found" in answers else "OK")
        self.forget(volume, node or None)

    @rule(node=NODES)
    def delete_or_add_node(self, node):
        if node in self.nodes:
            self.plugin.backend.delete_node(node)
            self.forget(node=node)
        else:
            self.plugin.backend.add_node(node)
        self.plugin.save()
        self.nodes ^= {node}

    @rule(name=NAMES)
    def lose_volume(self, name):
        self.plugin.backend.delete_volume(self.ids[name])
        self.plugin.save()
        self.volumes.discard(self.ids[name])
        self.forget(self.ids[name])

    @rule(name=NAMES, size=SIZES)
    def expand(self, name, size):
        volume, wanted = self.ids[name], {"required_bytes": size}
        answer = self.call("ControllerExpandVolume", volume_id=volume, capacity_range=wanted)
        assert answer.code == ("OK" if volume in self.volumes else "NOT_FOUND")
        if answer.code == "OK":
            self.sizes[volume] = max(self.sizes[volume], size)
            assert answer.response.capacity_bytes == self.sizes[volume]

    @rule(name=NAMES, node=NODES, size=SIZES, stage=st.booleans())
    def expand_on_node(self, name, node, size, stage):
        volume = self.ids[name]
        if stage:
            self.publish(name, [node], "MULTI_NODE_MULTI_WRITER", False)
            use = {"staging_target_path": "/s", "volume_capability": capability()}
            code = self.call("NodeStageVolume", node, volume_id=volume, **use).code
            assert (code == "OK") == ((volume, node) in self.published)
            if code == "OK":
                self.staged.add((volume, node))
        wanted = {"volume_path": "/s", "capacity_range": {"required_bytes": size}}
        code = self.call("NodeExpandVolume", node, volume_id=volume, **wanted).code
        if volume in self.volumes and (volume, node) in self.staged:
            assert code == ("OK" if size <= self.sizes[volume] else "OUT_OF_RANGE")
        else:
            assert code == "NOT_FOUND"

    @rule(name=NAMES, change=st.dictionaries(st.sampled_from(["iops", "throughput", "x"]), NAMES))
    def modify(self, name, change):
        volume = self.ids[name]
        code = self.call("ControllerModifyVolume", volume_id=volume, mutable_parameters=change).code
        if volume not in self.volumes:
            assert code == "NOT_FOUND"
        elif "x" in change or not change:
            assert code == "INVALID_ARGUMENT"
        else:
            assert code == "OK"
            self.parameters.setdefault(volume, {}).update(change)

    @rule(name=SNAPSHOT_NAMES, source=NAMES)
    def take_snapshot(self, name, source):
        volume, earlier = self.ids[source], self.snapshot_ids[name]
        answer = self.call("CreateSnapshot", name=name, source_volume_id=volume)
        if earlier in self.snapshots:
            assert answer.code == (
                "OK" if self.snapshots[earlier][0] == volume else "ALREADY_EXISTS"
            )
        else:
            assert answer.code == ("OK" if volume in self.volumes else "NOT_FOUND")
        if answer.code == "OK":
            id = self.snapshot_ids[name] = answer.response.snapshot.snapshot_id
            assert (id == earlier) == (earlier in self.snapshots)
            self.snapshots.setdefault(id, (volume, self.sizes[volume]))

    @rule(name=SNAPSHOT_NAMES)
    def delete_snapshot(self, name):
        assert self.call("DeleteSnapshot", snapshot_id=self.snapshot_ids[name]).code == "OK"
        self.snapshots.pop(self.snapshot_ids[name], None)

    @rule(name=SNAPSHOT_NAMES)
    def restore_and_delete(self, name):
        id = self.snapshot_ids[name]
        request = {"name": "restored", "volume_capabilities": [capability()]}
        source = {"snapshot": {"snapshot_id": id}}
        answer = self.call("CreateVolume", volume_content_source=source, **request)
        assert answer.code == ("OK" if id in self.snapshots else "NOT_FOUND")
        if answer.code == "OK":
            volume = answer.response.volume
            assert volume.capacity_bytes == self.snapshots[id][1]
            assert self.call("CreateVolume", **request).code == "ALREADY_EXISTS"
            assert self.call("DeleteVolume", volume_id=volume.volume_id).code == "OK"

    @rule(source=NAMES | st.just(""))
    def list_snapshots(self, source):
        volume, listed, token = self.ids.get(source, ""), [], ""
        while True:
            request = {"max_entries": 1, "starting_token": token, "source_volume_id": volume}
            page = self.call("ListSnapshots", **request).response
            listed += [entry.snapshot for entry in page.entries]
            if not (token := page.next_token):
                break
        assert [(s.snapshot_id, (s.source_volume_id, s.size_bytes)) for s in listed] == [
            (id, facts) for id, facts in self.snapshots.items() if volume in ("", facts[0])
        ]
        for id in self.snapshot_ids.values():
            code = self.call("GetSnapshot", snapshot_id=id).code
            assert code == ("OK" if id in self.snapshots else "NOT_FOUND")

    @rule()
    def restart(self):
        before = self.stored()
        run(self.plugin.close())
        self.open()
        assert self.stored() == before

    @invariant()
    def sizes_and_parameters_are_true(self):
        stored = self.plugin.backend.volumes
        for volume in self.volumes:
            assert stored[volume].capacity_bytes == self.sizes[volume]
            assert stored[volume].mutable_parameters == self.parameters.get(volume, {})
        free = self.call("GetCapacity").response.available_capacity
        assert free == CAPACITY - sum(self.sizes[volume] for volume in self.volumes)

    @invariant()
    def the_listing_is_true(self):
        entries, token = [], ""
        while token or not entries:
            page = self.call("ListVolumes", max_entries=2, starting_token=token).response
            entries += page.entries
            if not (token := page.next_token):
                break
        assert sorted(entry.volume.volume_id for entry in entries) == sorted(self.volumes)
        pairs = {(e.volume.volume_id, n) for e in entries for n in e.status.published_node_ids}
        assert pairs == set(self.published)

    @invariant()
    def the_journal_replays_to_the_same_state(self):
        pairs = set()
        for entry in self.journal.read(0).entries:
            assert ((entry.volume, entry.node) in pairs) != entry.published
            pairs ^= {(entry.volume, entry.node)}
        assert pairs == set(self.published)


TestSpecification = Specification.TestCase
TestSpecification.settings = settings(
    max_examples=50, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
