"""Acts out a program on a stage."""

from typing import cast

from conformance.attacher.proxy.writes import After, WriteFault
from conformance.attacher.stage.attacher import LISTING
from conformance.attacher.stage.driver import DriverFault
from conformance.attacher.stage.listings import LIST, expire_tokens_in_a_listing, lose
from conformance.attacher.stage.mixed.generator import generate
from conformance.attacher.stage.mixed.program import IN_TREE, SHARED, Move, Program
from conformance.attacher.stage.nodes import OTHER_DRIVER, ClusterNode
from conformance.attacher.stage.objects import ClusterVolume
from conformance.attacher.stage.stage import AttacherStage
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA
from conformance.history.in_tree import EBS, GCE_PD, ZONE_LABELS

MIXED_RULES = ("attach-completes", "unpublish-needs-deletion", "settled-stays-quiet")
"""Beside these, the safety rules judge a program, and any rule that explains a hang."""
_MODES = {
    "shared": ["ReadWriteMany"],
    "several-modes": ["ReadWriteOnce", "ReadWriteMany"],
    "shared-in-tree": ["ReadOnlyMany"],
}


def play(stage: AttacherStage, program: Program) -> None:
    """Each move is noted in the history before it is made."""
    _Player(stage, program).play()


def play_generated(stage: AttacherStage, seed: int) -> None:
    stage.note(f"generate a program from the seed {seed}", {"seed": seed})
    play(stage, generate(seed))


class _Player:
    def __init__(self, stage: AttacherStage, program: Program) -> None:
        self._stage, self._program = stage, program
        self._nodes: dict[int, ClusterNode] = {}
        self._volumes: dict[int, dict[int, ClusterVolume]] = {}
        """For each volume, its view from each node that has asked for it."""
        self._faults: list[DriverFault] = []
        self._faulted: set[ClusterVolume] = set()
        self._held: DriverFault | None = None
        self._settled = True
        self._reconciles = stage.attacher.offers("reconcile-sync")

    def play(self) -> None:
        stage, program = self._stage, self._program
        if program.driver != "own":
            stage.driver.replace_in_tree_plugin(GCE_PD if program.driver == "gce" else EBS)
        stage.use_lifelike_objects()
        stage.attacher.start(LISTING, reconcile_sync=0.25)
        stage.driver.paginate(3)
        moves = list(program.legal_moves())
        if any(program.volumes[move.volume - 1] in IN_TREE for move in moves):
            stage.attached_in_tree_volume(self._node(1))  # It finds out whether those apply.
        for number, move in enumerate(moves, 1):
            stage.note(f"move {number}: {program.describe(move)}", {"move": number})
            self._make(move)
        self._release()
        stage.heal()
        stage.settle()

    def _make(self, move: Move) -> None:
        stage = self._stage
        if move.do in ("attach", "detach"):
            self._attach_or_detach(move)
            return
        self._release()
        match move.do:
            case "settle":
                self._settle()
            case "restart":
                # Else chance decides which moves it has made by then, and a plan does not replay.
                stage.catch_up()
                stage.attacher.restart()
                stage.catch_up()
                self._settled = False
            case "lose" if self._reconciles:
                self._settle()
                self._reconciles = lose(stage, self._volume(move))
            case "touch":
                self._settle()
                volumes = self._volumes[move.volume].values()
                for volume in volumes:
                    volume.touch(VA)
                volume.touch(PV)
                stage.catch_up()
            case "age":
                self._settle()
                self._volume(move).age()
            case "delete-pv":
                # Kubernetes protects a PV until its pods are gone, so it races with no attach.
                views = list(self._volumes[move.volume].values())
                if any((state := view.state()) and not state.deleting for view in views):
                    self._settle()
                views[0].delete_pv()
            case "fail-listing":
                stage.driver.fault(LIST, reply="UNAVAILABLE", times=1, optional=True)
            case "expire-tokens":
                expire_tokens_in_a_listing(stage)
            case "add-without-pv":
                stage.volume(self._node(1), defer_pv=True).create_attachment()
            case "add-without-node":
                volume = stage.volume(stage.node())
                volume.node.remove_objects()
                stage.catch_up()
                volume.create_attachment()
            case "add-for-other-driver":
                stage.volume(self._node(1), csi={"driver": OTHER_DRIVER}).create_attachment()

    def _attach_or_detach(self, move: Move) -> None:
        stage, volume = self._stage, self._volume(move)
        if move.fault == "hold":
            self._release()
            self._settle()  # Otherwise the call that is to be held may never come.
        elif not self._held and (volume in self._faulted or (move.fault and move.do == "detach")):
            stage.catch_up()  # A fault needs a call or a write to meet. Its retry need not be over.
        self._faulted.discard(volume)
        if move.fault:
            self._faulted.add(volume)
        if move.do == "attach":
            shared = self._program.volumes[move.volume - 1] in SHARED
            rivals = [volume] if shared else self._volumes[move.volume].values()
            if any(rival.state() for rival in rivals):
                self._release()
                stage.wait_for(lambda: not any(r.state() for r in rivals), "an earlier detach")
        fault = self._plan_fault(move, volume)
        (volume.create_attachment if move.do == "attach" else volume.delete_attachment)()
        self._settled = False
        if self._held:
            stage.catch_up()
            self._release()
        elif fault and move.fault == "hold":
            fault.wait_reached()
            self._held = fault

    def _plan_fault(self, move: Move, volume: ClusterVolume) -> DriverFault | None:
        if not move.fault:
            return None
        attaching = move.do == "attach"
        write, _, how = move.fault.partition("-")
        if write in ("status", "finalizer"):
            after: After | None = "publish-ok" if attaching else "unpublish-ok"
            if attaching and write == "finalizer":
                after = None
            subresource = "status" if write == "status" else ""
            fault = cast(WriteFault, how)
            self._stage.api.trap(volume, VA, subresource, after, fault=fault, optional=True)
            return None
        self._faults.append(
            self._stage.driver.fault(
                PUBLISH if attaching else UNPUBLISH,
                volume,
                reply="hold" if move.fault == "hold" else "INTERNAL",
                effect="apply" if move.fault == "call-fails-late" else None,
                match={"node_id": volume.node.id},
                times=1,
                optional=True,
            )
        )
        return self._faults[-1]

    def _release(self) -> None:
        if self._held:
            self._held.clear()
            self._held = None

    def _settle(self) -> None:
        if not self._settled:
            self._stage.settle(final=False)
            self._settled = True
        self._faulted.clear()
        while self._faults:  # One that met no call must not meet a later move's.
            self._faults.pop().clear()

    def _node(self, number: int) -> ClusterNode:
        if number not in self._nodes:
            self._nodes[number] = self._stage.node()
        return self._nodes[number]

    def _volume(self, move: Move) -> ClusterVolume:
        views = self._volumes.setdefault(move.volume, {})
        if move.node not in views:
            node = self._node(move.node)
            first = next(iter(views.values()), None)
            views[move.node] = first.on(node) if first else self._create(move.volume, node)
        return views[move.node]

    def _create(self, number: int, node: ClusterNode) -> ClusterVolume:
        kind = self._program.volumes[number - 1]
        volume = self._stage.volume(
            node,
            access_mode=_MODES.get(kind, "ReadWriteOnce"),
            csi=self._stage.secret()[0] if kind == "secret" else None,
            inline=kind == "inline",
            in_tree=kind in IN_TREE,
            labels=dict.fromkeys(ZONE_LABELS, "us-central1-a") if kind in IN_TREE else None,
        )
        self._stage.note(
            f"take {volume.id} for volume {number}", {"volume": number, "id": volume.id}
        )
        return volume
