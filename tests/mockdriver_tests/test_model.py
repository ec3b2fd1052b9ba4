"""The back end against a model of the specification, over random sequences of calls."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from mockdriver import Config
from mockdriver.plugin.plugin import MockPlugin
from mockdriver.protocol.methods import METHODS
from mockdriver.server.journal import JournalBuffer

from .caller import PUBLISH, UNPUBLISH, capability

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
            max_volumes_per_node=LIMIT,
            missing_volume=missing_volume,
            missing_node=missing_node,
        )
        self.journal = JournalBuffer(10_000)
        self.plugin = MockPlugin(self.config, self.journal.record_attachment)
        self.nodes = set(self.config.nodes)
        self.ids = {}
        self.volumes = set()
        self.published = {}
        self.contexts = {}
        for name in "abc":
            self.create(name)

    def call(self, rpc, **fields):
        """Each call is also previewed, which must agree and change nothing, and repeated."""
        method = METHODS[rpc]
        request = method.request(**fields)
        before = repr(self.plugin.backend.volumes)
        preview = self.plugin.run(method, request, apply=False)
        assert repr(self.plugin.backend.volumes) == before
        answer = self.plugin.run(method, request)
        assert preview == answer == self.plugin.run(method, request)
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
        self.nodes ^= {node}

    @rule(name=NAMES)
    def lose_volume(self, name):
        self.plugin.backend.delete_volume(self.ids[name])
        self.volumes.discard(self.ids[name])
        self.forget(self.ids[name])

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
    max_examples=40, stateful_step_count=30, derandomize=True, deadline=None, database=None
)
