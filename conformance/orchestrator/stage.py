"""The words that orchestrator scenarios are written in: workloads, nodes and faults."""

import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from conformance.errors import Stalled
from conformance.history.events import PUBLISH, UNPUBLISH, Header, History, Subject
from conformance.history.steps import Action, Label
from conformance.orchestrator.backend import FIRST, NODES, SECOND, Orchestrator
from conformance.orchestrator.kubernetes import Kubernetes
from conformance.orchestrator.proxy import ManagerWrite
from conformance.rules.orchestrator.placements import Placement, Placements
from mockdriver import Fault
from mockdriver.support.loop import run

__all__ = ["FIRST", "PUBLISH", "SECOND", "UNPUBLISH", "ManagerWrite", "Stage", "WorkloadVolume"]

STAGE, UNSTAGE = "NodeStageVolume", "NodeUnstageVolume"
NODE_PUBLISH, NODE_UNPUBLISH = "NodePublishVolume", "NodeUnpublishVolume"
_SHORT_TIMEOUT = 1.0
_SHORTEST_LOOK = 0.3
"""No time scale makes a look shorter, so that a call's late effect lands within it."""
_FEWEST_FAILURES, _MOST_FAILURES = 6, 20
_QUICK_RETRY = 1.5


class Stage:
    def __init__(self, orchestrator: Orchestrator, subject: Subject) -> None:
        self._orchestrator, self._subject = orchestrator, subject
        self._recorder, self._waiting = orchestrator.recorder, orchestrator.waiting
        self._scale = orchestrator.time_scale
        self._started = False
        self._numbers = itertools.count(1)
        self._faults: list[str] = []
        self._first_fault: float | None = None
        self._fell_silent = False
        self._step(
            Action.ORCHESTRATOR,
            "open the case",
            kubernetes=orchestrator.kubernetes,
            kubelets=orchestrator.kubelets,
            mounts=orchestrator.shows_mounts,
        )
        self._view = Placements(self.history())

    @property
    def kubernetes(self) -> Kubernetes:
        """What only Kubernetes can be made to do, for a case that needs "kubernetes"."""
        assert isinstance(self._orchestrator, Kubernetes)
        return self._orchestrator

    def start(self, nodes: Sequence[str] = NODES, short_timeout: bool = False) -> None:
        """The first volume does this, unless the case needs fewer nodes or calls that time out."""
        self._started = True
        self._step(Action.NOTE, f"start with {' and '.join(nodes)}")
        self._orchestrator.start(nodes, _SHORT_TIMEOUT if short_timeout else None)

    def volume(self) -> "WorkloadVolume":
        if not self._started:
            self.start()
        return WorkloadVolume(self, self._orchestrator, f"vol-{next(self._numbers)}")

    def volume_in_use(self, node: str = FIRST) -> "WorkloadVolume":
        volume = self.volume()
        volume.use(node)
        volume.wait_in_use(node)
        return volume

    def remove_node(self, node: str) -> None:
        self._step(Action.REMOVE_NODE, f"declare {node} dead", node=node)
        self._orchestrator.remove_node(node)

    def restart(self) -> AbstractContextManager[None]:
        """Kill the controller and start it again. It has no time to act on the block's wishes."""
        return self._orchestrator.restarting()

    def hold(self, rpc: str, volume: "WorkloadVolume", applied: bool = True) -> Callable[[], None]:
        """Answer no such call until `heal`. If its caller is killed, it may still be `applied`.

        Like each fault, it applies to publishes to the first node and to every unpublish. Call the
        result to wait until a call is held.
        """
        effect = "late" if applied else "apply"
        name = self._add_fault(rpc, volume, Label.HOLD, reply="hold", effect=effect)
        return lambda: self.wait(lambda: self._recorder.fired[name], f"{rpc} to arrive")

    def fail(
        self,
        rpc: str,
        volume: "WorkloadVolume",
        code: str,
        times: int | None = None,
        applied: bool = False,
    ) -> Callable[[], None]:
        """Answer with an error, though the call is `applied`. The result waits for `times`."""
        effect = "apply" if applied else "skip"
        name = self._add_fault(rpc, volume, code, reply=code, effect=effect, times=times)
        return lambda: self._wait_ended(name, code, rpc, times or 1)

    def keep_failing(self, rpc: str, volume: "WorkloadVolume", code: str) -> Callable[[], None]:
        """Outlast a caller that limits its attempts, as far as its back-off leaves time for.

        The result waits for six failures, and then for up to twenty while they come quickly.
        """
        name = self._add_fault(rpc, volume, code, reply=code, times=_MOST_FAILURES)
        fired = self._recorder.fired

        def wait() -> None:
            self._wait_ended(name, code, rpc, _FEWEST_FAILURES)
            while (seen := fired[name]) < _MOST_FAILURES:
                if not run(self._waiting.watch(self._look(_QUICK_RETRY), partial(past, seen))):
                    return

        def past(count: int) -> bool:
            return fired[name] > count

        return wait

    def time_out(
        self, rpc: str, volume: "WorkloadVolume", times: int | None = None, applied: bool = False
    ) -> Callable[[], None]:
        """Outlast a short time-out. A caller with a longer one is told DEADLINE_EXCEEDED."""
        fault = {"delay": 1.5 * _SHORT_TIMEOUT * self._scale, "reply": "DEADLINE_EXCEEDED"}
        effect = "late" if applied else "skip"
        name = self._add_fault(rpc, volume, Label.TIMEOUT, effect=effect, times=times, **fault)
        return lambda: self._wait_ended(name, Label.TIMEOUT, rpc, times or 1)

    def disturb(
        self, rpc: str, volume: "WorkloadVolume", how: str, applied: bool | None = None
    ) -> Callable[[], None]:
        """A lasting fault, by the name that it has in the names of cases.

        Unless `applied` says otherwise, a call that "fails" does nothing, and one that is "held",
        "in-doubt" or "times-out" takes effect though its caller sees no OK.
        """
        if applied is None:
            applied = how != "fails"
        if how == "held":
            return self.hold(rpc, volume, applied)
        if how == "times-out":
            return self.time_out(rpc, volume, applied=applied)
        return self.fail(rpc, volume, "INTERNAL", applied=applied)

    def hold_unmount(self, volume: "WorkloadVolume") -> Callable[[], None]:
        """Keep the node from unmounting until `heal`. The result waits until it has tried."""
        self._step(Action.NOTE, f"make the unmount of {volume.id} hang")
        tried = self._orchestrator.hold_unmounts(volume.id)
        return lambda: self.wait(tried, "the unmount to begin")

    def delay_node_status(self, volume: "WorkloadVolume", node: str) -> None:
        """Until `heal`, the controller does not learn that the node has given the volume up.

        By default a kubelet reports that only every 10 s.
        """
        self._orchestrator.delay_node_status(volume.id, node)

    def wait(self, done: Callable[[], object], what: str) -> None:
        if not run(self._waiting.until(done, what, self._patience())):
            self._fell_silent = not self._orchestrator.kubernetes and self._silent()
            raise Stalled(f"the suite waited in vain for {what}")

    def leave_alone(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Give the orchestrator time to do what it should not."""
        seconds = self._look(seconds)
        if not run(self._waiting.watch(seconds, until)):
            self._step(Action.WINDOW, f"leave the orchestrator alone for {seconds:.1f} s")

    def heal(self) -> None:
        self._orchestrator.heal()
        if self._faults:
            self._step(Action.NOTE, "end the driver's faults")
            run(self._orchestrator.mock.clear_faults(*self._faults))
            self._faults.clear()

    def settle(self) -> None:
        """End the faults, and wait until the state is right and stays so, or patience runs out."""
        self.heal()
        run(self._settle())

    def history(self, case: str = "", rules: tuple[str, ...] = (), summary: str = "") -> History:
        header = Header(
            case,
            self._subject,
            rules,
            summary,
            driver=self._orchestrator.driver,
            proxied=self._orchestrator.kubernetes,
            time_scale=self._scale,
        )
        return History(header, tuple(self._recorder.log.events))

    def view(self) -> Placements:
        if len(self._view.events) != len(self._recorder.log.events):
            self._view = Placements(self.history())
        return self._view

    async def _settle(self) -> None:
        def settled() -> bool:
            return self.view().settled()

        look = _SHORTEST_LOOK * max(self._scale, 1) + self._orchestrator.reaction
        # A right state may be a passing one. The bound is for an orchestrator that flaps for ever.
        for _ in range(10):
            if not await self._waiting.until(settled, "the right state", self._patience()):
                break
            await self._waiting.watch(look, lambda: not settled())
            await self._recorder.drain()
            if settled():
                break
        self._recorder.log.step(Action.FINAL, "look at the end state")

    def _look(self, seconds: float) -> float:
        return max(seconds * self._scale, _SHORTEST_LOOK) + self._orchestrator.reaction

    def _silent(self) -> bool:
        """Whether no call about a volume has been open for as long as the patience."""
        replies = [x.reply for x in self.view().exchanges if x.volume]
        began = self._recorder.log.now() - self._waiting.patience
        return all(reply and reply.t <= began for reply in replies)

    def _patience(self) -> float:
        """A back-off that doubles has grown to about as long as the faults have lasted."""
        if self._fell_silent:  # It has had its time, and cannot see that the faults have ended.
            return self._look(1)
        lasted = time.monotonic() - self._first_fault if self._first_fault else 0
        return self._waiting.patience + lasted

    def _step(self, action: Action, text: str, **data: Any) -> None:
        run(self._recorder.step(action, text, **data))

    def _add_fault(self, rpc: str, volume: "WorkloadVolume", label: str, **fault: Any) -> str:
        name = f"fault-{next(self._numbers)}-{volume.id}"
        match = {"volume_id": volume.id} | ({"node_id": FIRST} if rpc == PUBLISH else {})
        self._recorder.labels[name] = label
        self._waiting.planned_calls[rpc, volume.id] += fault.get("times") or 0
        self._faults.append(name)
        self._first_fault = self._first_fault or time.monotonic()
        run(self._orchestrator.mock.add_fault(Fault(name=name, rpc=rpc, match=match, **fault)))
        return name

    def _wait_ended(self, name: str, label: str, rpc: str, times: int) -> None:
        def ended() -> bool:
            still_open = sum(call.fault == label for call in self._recorder.open_calls.values())
            return self._recorder.fired[name] - still_open >= times

        self.wait(ended, f"{rpc} to meet {label}" + f" {times} times" * (times > 1))


class WorkloadVolume:
    """A single-node volume, which one workload on each node may ask for."""

    def __init__(self, stage: Stage, orchestrator: Orchestrator, name: str) -> None:
        self._stage, self._orchestrator = stage, orchestrator
        self.id = orchestrator.add_volume(name)

    def use(self, node: str) -> None:
        text = f"start a workload with {self.id} on {node}"
        run(self._orchestrator.recorder.step(Action.USE, text, volume=self.id, node=node))
        self._orchestrator.use(self.id, node)

    def release(self, node: str) -> None:
        text = f"stop the workload with {self.id} on {node}"
        run(self._orchestrator.recorder.step(Action.RELEASE, text, volume=self.id, node=node))
        self._orchestrator.release(self.id, node)

    def release_by_force(self, node: str) -> None:
        """On Kubernetes, delete the pod without waiting for its kubelet."""
        text = f"delete by force the pod with {self.id} on {node}"
        run(self._orchestrator.recorder.step(Action.RELEASE, text, volume=self.id, node=node))
        self._stage.kubernetes.release(self.id, node, force=True)

    def move(self, old: str, new: str) -> None:
        self.release(old)
        self.use(new)

    def on(self, node: str) -> Placement:
        """What has happened to it there so far."""
        return self._stage.view().of(self.id, node)

    def wait_in_use(self, node: str) -> None:
        def in_use() -> bool:
            return bool(self.on(node).confirmed()) and not self._stage.view().misplaced(
                self.on(node)
            )

        self._stage.wait(in_use, f"the workload on {node} to get {self.id}")
