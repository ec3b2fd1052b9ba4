"""Acts out one plan on a stage, and notes the steps that the attacher took."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from conformance.attacher.stage import LISTING, OTHER_FINALIZER, AttacherStage, ClusterVolume, Label
from conformance.errors import Stalled
from conformance.explore.failpoints import FAILPOINTS, Failpoint, FailpointTarget
from conformance.explore.plan import Perturbation, Plan, PlanStep
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA, Call

_RPCS = {"publish": PUBLISH, "unpublish": UNPUBLISH}
_WRITES = {
    "va-write": (VA, ""),
    "va-status": (VA, "status"),
    "pv-write": (PV, ""),
    "pv-status": (PV, "status"),
}
_DELETE_IN_PUBLISH = Perturbation(at=PlanStep(step="publish"), do="delete-va")


class _Unfinished(Exception):
    """The attacher did not reach the right state, so the workload stops where it is."""


class PlanExecution:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.points: list[PlanStep] = []
        """The steps that came up, once it has run."""
        self._reached: list[Callable[[], object]] = []
        self._pauses = 0
        self._planned: dict[PlanStep, list[Failpoint]] = defaultdict(list)
        # The workload and the perturbations act from different threads, one at a time.
        self._turn = threading.RLock()

    @property
    def complete(self) -> bool:
        """Whether each perturbation met its step."""
        return all(reached() for reached in self._reached)

    def run(self, stage: AttacherStage) -> None:
        self.stage, workload = stage, self.plan.workload
        self._start_attacher()
        self._others = [OTHER_FINALIZER] if workload == "other-finalizer" else []
        self.volumes = [
            stage.volume(
                access_mode="ReadWriteMany" if workload == "two-nodes" else "ReadWriteOnce",
                csi=stage.secret()[0] if workload == "look-ups" else None,
                pv_finalizers=self._others,
                in_tree=workload == "in-tree",
            )
        ]
        if workload == "two-nodes":
            self.volumes.append(self.volumes[0].on(stage.node()))
        self._arm()
        try:
            self._run_workload()
            stage.heal()
            stage.settle()
        except _Unfinished:
            stage.heal()
            stage.conclude()
        self.points = self._learn()

    def _start_attacher(self) -> None:
        stage, workload = self.stage, self.plan.workload
        replies = [FAILPOINTS[each.do].reply for each in self.plan.perturbations]
        timeout = 1 if any(reply and reply[0] == "timeout" for reply in replies) else None
        match workload:
            case "in-tree":
                stage.driver.replace_in_tree_plugin()
                stage.attacher.start(timeout=timeout)
                stage.attached_in_tree_volume()  # It finds out whether the workload applies.
            case "two-replicas":
                stage.replicas.start(timeout=timeout)
            case "upgrade":
                stage.attacher.use_release("previous")
                stage.attacher.start(timeout=timeout)
            case "listing":
                stage.attacher.require("reconcile-sync")
                stage.driver.paginate(1)
                stage.attacher.start(LISTING, timeout=timeout, reconcile_sync=0.15)
                stage.volume(defer_pv=True)  # It fills the first page.
            case _:
                stage.attacher.start(timeout=timeout)

    def _run_workload(self) -> None:
        first = self.volumes[0]
        for volume in self.volumes:
            self._then(partial(self._create, volume, self._others))
        for volume in self.volumes:
            if volume.state():
                self._then(volume.delete_attachment, rest=self.plan.workload != "re-create")
        if self.plan.workload == "re-create":
            self._then(partial(self._create, first, []))
            return
        if self._others:
            self._then(partial(first.remove_finalizer, missing_ok=True))
        self._then(first.delete_pv)

    def _then(self, action: Callable[[], None], rest: bool = True) -> None:
        """Take the workload's next step, after what is planned for the pause before it."""
        self._pauses += 1
        with self._turn:
            for point, planned in self._planned.items():
                if point.step == "pause" and point.nth == self._pauses:
                    self._act(self.volumes[point.node - 1], planned)
            action()
        try:
            self.stage.settle(final=False, lasting=rest)
        except Stalled:
            raise _Unfinished from None

    def _create(self, volume: ClusterVolume, finalizers: list[str]) -> None:
        if not volume.state():
            volume.create_attachment(finalizers)

    def _arm(self) -> None:
        built_in = [_DELETE_IN_PUBLISH] if self.plan.workload == "delete-during-attach" else []
        for perturbation in (*built_in, *self.plan.perturbations):
            self._planned[perturbation.at].append(FAILPOINTS[perturbation.do])
        calls = [point for point in self._planned if point.kind == "call"]
        for point in sorted(calls, key=lambda point: point.nth):
            same = [m.nth for m in calls if (m.step, m.node) == (point.step, point.node)]
            self._arm_call(point, point.nth - max([0, *(n for n in same if n < point.nth)]) - 1)
        for point in self._planned:
            if point.kind == "write":
                self._arm_write(point)
            elif point.kind == "pause":
                self._reached.append(partial(lambda nth: self._pauses >= nth, point.nth))

    def _arm_call(self, point: PlanStep, let_by: int) -> None:
        volume, planned = self.volumes[point.node - 1], self._planned[point]
        match = {"node_id": volume.node.id} if len(self.volumes) > 1 else {}
        fault = partial(
            self.stage.driver.fault, _RPCS[point.step], volume, optional=True, match=match
        )
        if let_by:  # With no label, the calls would seem not to have matched a rotated Secret.
            fault(times=let_by, label=Label.LET_BY if self.plan.workload == "look-ups" else None)
        actions = [failpoint for failpoint in planned if failpoint.action]
        if replies := [failpoint.reply for failpoint in planned if failpoint.reply]:
            reply, effect = replies[0]
            trap = fault(times=1, reply=reply, effect=effect, delay=0.1 if actions else 0)
        else:
            trap = fault(times=1, reply="hold")
        self._reached.append(lambda: trap.fired)

        def act() -> None:
            self._act(volume, actions)
            if not replies:
                trap.clear()

        self.stage.when(lambda: trap.fired, act)

    def _arm_write(self, point: PlanStep) -> None:
        volume, planned = self.volumes[point.node - 1], self._planned[point]
        kind, subresource = _WRITES[point.step]
        trap = partial(
            self.stage.api.trap, volume, kind, subresource, point.after, point.nth, optional=True
        )
        faults = (f.write_fault for f in FAILPOINTS.values() if f.write_fault and f in planned)
        write = trap(fault=next(faults, None))
        self._reached.append(lambda: write.sprung)
        if before := [each for each in planned if each.action and not each.after_write]:
            held = trap(hold="before")

            def overtake() -> None:
                if any(failpoint.finalizers_of == kind for failpoint in before):
                    volume.mark_race(kind)
                self._act(volume, before, held.release)

            held.interpose(overtake)
        if after := [failpoint for failpoint in planned if failpoint.after_write]:
            done = trap(hold="after")
            done.interpose(partial(self._act, volume, after[:1], done.release))

    def _act(
        self,
        volume: ClusterVolume,
        planned: list[Failpoint],
        release: Callable[[], None] = lambda: None,
    ) -> None:
        with self._turn:
            for failpoint in planned:
                assert failpoint.action
                failpoint.action(FailpointTarget(self.stage, volume, release, self._turn))

    def _learn(self) -> list[PlanStep]:
        points = [PlanStep(step="pause", nth=nth) for nth in range(1, self._pauses + 1)]
        calls = [event for event in self.stage.events if isinstance(event, Call)]
        for node, volume in enumerate(self.volumes, 1):
            for step, rpc in _RPCS.items():
                count = sum(
                    (call.rpc, call.request.get("volume_id")) == (rpc, volume.id)
                    and (len(self.volumes) == 1 or call.request.get("node_id") == volume.node.id)
                    for call in calls
                )
                points += [_point(step, nth, None, node) for nth in range(1, min(count, 3) + 1)]
            steps = {write: step for step, write in _WRITES.items()}
            for point in self.stage.api.writes_of(volume):
                step = steps.get((point.kind, point.subresource), "")
                if step and point.nth <= 3 and (point.kind == VA or node == 1):
                    points.append(_point(step, point.nth, point.after, node))
        return points


def _point(step: str, nth: int, after: str | None, node: int) -> PlanStep:
    return PlanStep.model_validate({"step": step, "nth": nth, "after": after, "node": node})
