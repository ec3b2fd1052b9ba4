"""Many features at once: random programs, every order of a teardown, and generated PVs."""

import itertools
import random
from collections.abc import Callable

from conformance.attacher.stage import (
    GCE_PD,
    LISTING,
    LONG_DRIVER_NAME,
    MIXED_RULES,
    PUBLISH,
    PUBLISHING,
    UNPUBLISH,
    ZONE_LABELS,
    AttacherStage,
    ClusterVolume,
    Label,
    live_through,
    play_generated,
)
from conformance.run.cases import checks

_ZONES = ("us-central1-a", "europe-west1-b__europe-west1-c", "")
_SINGLE, _READERS, _WRITERS = "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"
_MODE_SETS = (
    (_SINGLE,),
    (_READERS,),
    *itertools.permutations((_SINGLE, _WRITERS)),
    *itertools.permutations((_READERS, _WRITERS)),
    (_SINGLE, _READERS, _WRITERS),
)
"""CSI has no mode for ReadWriteOnce with only ReadOnlyMany, so an attacher may refuse that."""
_DRIVER_NAMES = {"short": "x", "long": LONG_DRIVER_NAME}


@checks(*MIXED_RULES, seconds=7, seed=("1", "2", "3", "4"), needs=["own-mock", "proxy"])
def test_mixed(stage: AttacherStage, seed: str) -> None:
    """A random program attaches, detaches and loses five volumes, among faults and restarts."""
    play_generated(stage, int(seed))


@checks(
    "attach-completes",
    "unpublish-needs-deletion",
    "calls-independent",
    seconds=2,
    rpc=("publish", "unpublish"),
    needs=["own-mock"],
)
def test_others_attach_during(stage: AttacherStage, rpc: str) -> None:
    """While one call is open, its volume and its node are asked for more, and so are others."""
    busy, elsewhere = stage.volume(access_mode=_WRITERS), stage.node()
    same_node, arriving, leaving = stage.volume(), busy.on(elsewhere), busy.on(stage.node())
    going, wanted = stage.volume(elsewhere), stage.volume(elsewhere)
    stage.attach(going, leaving, *([busy] if rpc == "unpublish" else []))
    method, its_node = PUBLISH if rpc == "publish" else UNPUBLISH, {"node_id": busy.node.id}
    call = stage.driver.fault(method, busy, reply="hold", match=its_node)
    (busy.create_attachment if rpc == "publish" else busy.delete_attachment)()
    call.wait_reached()
    _swap_meanwhile(stage, wanted, going)
    # These may wait for the open call, but must not be dropped, or share its answer.
    arriving.create_attachment()
    leaving.delete_attachment()
    same_node.create_attachment()
    stage.catch_up()
    call.clear()
    stage.settle()


@checks("calls-independent", "attach-completes", seconds=2, needs=["own-mock"])
def test_others_attach_during_listing(stage: AttacherStage) -> None:
    """While a listing is open, one volume is asked for and another is given up."""
    stage.attacher.require("reconcile-sync")
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    going, wanted = stage.attached_volume(), stage.volume()
    listing = stage.driver.fault("ListVolumes", reply="hold", times=1)
    listing.wait_reached()
    _swap_meanwhile(stage, wanted, going)
    listing.clear()
    stage.settle()


def _swap_meanwhile(stage: AttacherStage, wanted: ClusterVolume, going: ClusterVolume) -> None:
    wanted.create_attachment()
    going.delete_attachment()
    stage.wait_for(lambda: wanted.attached and going.released, "the other volumes", optional=True)


@checks(
    "detach-completes",
    "unpublish-needs-deletion",
    "request-matches",
    seconds=5,
    kind=("csi", "inline"),
    needs=["own-mock"],
)
def test_each_teardown_of(stage: AttacherStage, kind: str) -> None:
    """Two VolumeAttachments of one volume, its PV and one of its nodes go, in every order."""
    _each_teardown(stage, kind)


@checks("request-matches", seconds=5, needs=["own-mock"])
def test_each_teardown_of_in_tree(stage: AttacherStage) -> None:
    """The parts of a zonal or regional in-tree disk, attached to two nodes, go in every order."""
    _each_teardown(stage, "in-tree")


@checks("migrated-volumes-detach", seconds=5, needs=["own-mock"])
def test_each_teardown_of_rolled_back(stage: AttacherStage) -> None:
    """An in-tree disk's migration is rolled back at each step of its teardown, in every order."""
    _each_teardown(stage, "rolled-back")


@checks("pv-outlives-attachment", "uncertain-attach-unpublished", seconds=2, needs=["own-mock"])
def test_each_teardown_of_uncertain(stage: AttacherStage) -> None:
    """A publish takes effect but fails. Its objects go in either order, while unpublishes fail."""
    stage.use_lifelike_objects()
    volumes = [stage.volume(), stage.volume()]
    failures = []
    for volume in volumes:
        publish = stage.driver.fail_publish(volume, "DEADLINE_EXCEEDED", effect="apply")
        failures.append(stage.driver.fail_unpublish(volume, "INTERNAL"))
        volume.create_attachment()
        publish.wait_reached()
    first, second = volumes
    for step in (
        (first.delete_attachment, second.delete_pv),
        (first.delete_pv, second.delete_attachment),
    ):
        for action in step:
            action()
        stage.catch_up()
    for failure in failures:
        failure.wait_reached()
    stage.leave_alone()
    for failure in failures:
        failure.clear()
    stage.settle()


def _each_teardown(stage: AttacherStage, kind: str) -> None:
    ends = ["first", "second", "node"] + ([] if kind == "inline" else ["pv"])
    orders = list(itertools.permutations(ends))
    if kind == "inline":  # In the other kinds, the claims' writes would take long.
        stage.use_lifelike_objects()
    if kind == "in-tree":
        stage.driver.replace_in_tree_plugin(GCE_PD)
    elif kind == "rolled-back":
        stage.driver.replace_in_tree_plugin()
    in_tree = kind in ("in-tree", "rolled-back")
    if in_tree:
        stage.attached_in_tree_volume()
    # The orders run side by side, so those in which the node goes at the same step share it.
    lasting, doomed = stage.node(), [stage.node() for _ in ends]
    steps: list[list[Callable[[], None]]] = [[node.remove_objects] for node in doomed]
    volumes = []
    for order, zone in zip(orders, itertools.cycle(_ZONES)):
        first = stage.volume(
            doomed[order.index("node")],
            access_mode=_READERS,
            inline=kind == "inline",
            in_tree=in_tree,
            labels=dict.fromkeys(ZONE_LABELS, zone) if zone and kind == "in-tree" else None,
        )
        volumes += [first, second := first.on(lasting)]
        steps[order.index("first")].append(first.delete_attachment)
        steps[order.index("second")].append(second.delete_attachment)
        if "pv" in order:
            end = first.roll_back_migration if kind == "rolled-back" else first.delete_pv
            steps[order.index("pv")].append(end)
    stage.attach(*volumes)
    for number, actions in enumerate(steps, 1):
        for action in actions:
            action()
        stage.settle(final=number == len(steps))


@checks(
    "attach-completes",
    "request-matches",
    "detach-completes",
    "stored-names-kept",
    seconds=3,
    length=("short", "long"),
    needs=["own-mock"],
    name="generated-pvs-with-driver-name",
)
def test_generated_pvs(stage: AttacherStage, length: str) -> None:
    """PVs with each set of access modes, random fields and labels, and Secrets of one name."""
    dice = random.Random(length)
    if length == "long":
        stage.use_lifelike_objects()
    stage.driver.rename(_DRIVER_NAMES[length])
    newer = ["PUBLISH_READONLY", "SINGLE_NODE_MULTI_WRITER"] if length == "long" else []
    stage.attacher.start([*PUBLISHING, *newer])
    nodes = stage.node(), stage.node()
    secrets = itertools.cycle(stage.secrets_of_one_name())
    volumes: list[ClusterVolume] = []
    for modes, (reference, value) in zip(_MODE_SETS, secrets, strict=False):
        fields = {"readOnly": True, "fsType": "btrfs", "volumeAttributes": {"a.b/c": "d"}}
        labels = {"app.example/name": "", "tier": "x" * 63, ZONE_LABELS[1]: _ZONES[0]}
        volume = stage.volume(
            nodes[0],
            access_mode=modes,
            block=dice.random() < 0.3,
            csi=dict(dice.sample(sorted(fields.items()), dice.randint(0, 3))) | reference,
            labels=dict(dice.sample(sorted(labels.items()), dice.randint(0, 3))),
        )
        for rpc in (PUBLISH, UNPUBLISH):
            stage.driver.fault(rpc, volume, label=Label.RIGHT_SECRET, match=value, optional=True)
        volumes += [volume, volume.on(nodes[1])] if modes[1:] and modes[0] == _SINGLE else [volume]
    live_through(stage, volumes)
    stage.settle()
