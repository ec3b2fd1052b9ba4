"""Acts out one plan on a stage, and notes the steps that the attacher took."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from conformance.attacher.stage.faults import DriverFault
from conformance.attacher.stage.objects import OTHER_FINALIZER, Volume
from conformance.attacher.stage.stage import Stage
from conformance.explore.plan import WRITE_FAULTS, Perturbation, Plan, PlanStep
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA, Call
from conformance.history.steps import Action

_RPCS = {"publish": PUBLISH, "unpublish": UNPUBLISH}
_WRITES = {
    "va-write": (VA, ""),
    "va-status": (VA, "status"),
    "pv-write": (PV, ""),
    "pv-status": (PV, "status"),
}
_LATE_FINALIZER = "other.example/late"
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
        self._planned: dict[PlanStep, list[str]] = defaultdict(list)
        # The workload and the perturbations act from different threads, one at a time.
        self._turn = threading.RLock()

    @property
    def complete(self) -> bool:
        """Whether each perturbation met its step."""
        return all(reached() for reached in self._reached)

    def run(self, stage: Stage) -> None:
        self.stage, workload = stage, self.plan.workload
        timeouts = any(p.do.startswith("timeout") for p in self.plan.perturbations)
        stage.attacher.start(None, **({"timeout": 1} if timeouts else {}))
        self._others = [OTHER_FINALIZER] if workload == "other-finalizer" else []
        mode = "ReadWriteMany" if workload == "two-nodes" else "ReadWriteOnce"
        self.volumes = [stage.volume(accessModes=[mode], pv_finalizers=self._others)]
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
            self._then(first.remove_finalizer)
        self._then(first.delete_pv)

    def _then(self, action: Callable[[], None], rest: bool = True) -> None:
        """Take the workload's next step, after what is planned for the pause before it."""
        self._pauses += 1
        with self._turn:
            for point, planned in self._planned.items():
                if point.step == "pause" and point.nth == self._pauses:
                    self._act(self.volumes[point.node - 1], planned)
            action()
        if not self.stage.reach_end_state(rest=rest):
            raise _Unfinished

    def _create(self, volume: Volume, finalizers: list[str]) -> None:
        if not volume.state():
            volume.create_attachment(finalizers)

    def _arm(self) -> None:
        built_in = [_DELETE_IN_PUBLISH] if self.plan.workload == "delete-during-attach" else []
        for perturbation in (*built_in, *self.plan.perturbations):
            self._planned[perturbation.at].append(perturbation.do)
        calls = [point for point in self._planned if point.is_call]
        for point in sorted(calls, key=lambda point: point.nth):
            same = [m.nth for m in calls if (m.step, m.node) == (point.step, point.node)]
            self._arm_call(point, point.nth - max([0, *(n for n in same if n < point.nth)]) - 1)
        for point in self._planned:
            if point.is_write:
                self._arm_write(point)
            elif not point.is_call:
                self._reached.append(partial(lambda nth: self._pauses >= nth, point.nth))

    def _arm_call(self, point: PlanStep, let_by: int) -> None:
        volume, planned = self.volumes[point.node - 1], self._planned[point]
        match = {"node_id": volume.node.id} if len(self.volumes) > 1 else {}
        fault = partial(
            self.stage.driver.fault, _RPCS[point.step], volume, optional=True, match=match
        )
        if let_by:
            fault(times=let_by)
        others = [action for action in planned if "/" not in action]
        trap: DriverFault
        if replies := [action for action in planned if "/" in action]:
            reply, _, effect = replies[0].partition("/")
            trap = fault(times=1, reply=reply, effect=effect, delay=0.1 if others else 0)
        else:
            trap = fault(times=1, reply="hold")
        self._reached.append(lambda: trap.fired)

        def act() -> None:
            self._act(volume, others)
            if not replies:
                trap.clear()

        self.stage.when(lambda: trap.fired, act)

    def _arm_write(self, point: PlanStep) -> None:
        volume, planned, api = self.volumes[point.node - 1], self._planned[point], self.stage.api
        trap = partial(
            api.trap, volume, *_WRITES[point.step], point.after, point.nth, optional=True
        )
        write = trap(fault=next((fault for fault in WRITE_FAULTS if fault in planned), None))
        self._reached.append(lambda: write.trap.sprung)
        if before := [action for action in planned if action not in (*WRITE_FAULTS, "kill-after")]:
            held = trap(hold="before")
            kind = _WRITES[point.step][0]

            def overtake() -> None:
                if any(
                    action.endswith(f"-{'va' if kind == VA else 'pv'}-finalizer")
                    for action in before
                ):
                    self.stage.step(
                        Action.RACE, "overtake the attacher's write", kind, volume.name(kind)
                    )
                self._act(volume, before, held.release)

            api.interpose(held, overtake)
        if "kill-after" in planned:
            done = trap(hold="after")
            api.interpose(done, partial(self._act, volume, ["kill"], done.release))

    def _act(
        self, volume: Volume, planned: list[str], release: Callable[[], None] = lambda: None
    ) -> None:
        def kill() -> None:
            with self.stage.attacher.down():
                api.wait_disconnected()
                release()

        def recreate() -> None:
            volume.delete_attachment()
            self._create(volume, [_LATE_FINALIZER])

        api = self.stage.api
        actions: dict[str, Callable[[], None]] = {
            "kill": kill,
            "hold-watch": partial(self._stall_watch, api.release_watches),
            "hold-va-watch": partial(self._stall_watch, api.release_watches, VA),
            "expire-watch": partial(self._stall_watch, api.expire_watches),
            "pace-watch": api.pace_watches,
            "annotate-va": volume.touch,
            "annotate-pv": partial(volume.touch, PV),
            "add-va-finalizer": partial(volume.add_finalizer, VA, _LATE_FINALIZER),
            "add-pv-finalizer": partial(volume.add_finalizer, PV, _LATE_FINALIZER),
            "remove-va-finalizer": volume.remove_finalizer,
            "remove-pv-finalizer": partial(volume.remove_finalizer, PV),
            "delete-va": volume.delete_attachment,
            "recreate-va": recreate,
            "delete-pv": volume.delete_pv,
            "delete-node": volume.node.remove_objects,
            "remove-node-driver": volume.node.remove_driver,
            "replace-node": volume.node.replace,
        }
        with self._turn:
            for action in planned:
                actions[action]()

    def _stall_watch(self, end: Callable[[], None], *kinds: str) -> None:
        """Hold events back while the step goes ahead, and the attacher with it."""

        def finish() -> None:
            self.stage.window(0.3)
            end()

        self.stage.api.hold_watches(*kinds)
        self.stage.meanwhile(finish)

    def _learn(self) -> list[PlanStep]:
        points = [PlanStep(step="pause", nth=nth) for nth in range(1, self._pauses + 1)]
        calls = [
            event for event in self.stage.runtime.recorder.log.events if isinstance(event, Call)
        ]
        for node, volume in enumerate(self.volumes, 1):
            for step, rpc in _RPCS.items():
                count = sum(
                    call.rpc == rpc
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
