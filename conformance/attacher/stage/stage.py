"""What a scenario is given."""

import asyncio
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.attacher import AttacherControl
from conformance.attacher.stage.faults import ApiServer, DriverControl
from conformance.attacher.stage.objects import Node, Volume
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PV, Header, History
from conformance.history.steps import Action
from conformance.kube.client import SECRET, Object
from conformance.rules.attacher.end_state import awaited
from conformance.rules.attacher.timeline import Timeline
from mockdriver.support.loop import run

_UNSETTLINGS = 20
"""How often an attacher may leave the right end state again before it is judged as it stands."""


class Stage:
    def __init__(self, runtime: CaseRuntime) -> None:
        self.runtime = runtime
        self.live = runtime.environment.command is None
        """Whether someone else started the attacher, beside a mock that other cases share."""
        self.attacher = AttacherControl(self)
        self.driver = DriverControl(self)
        self.api = ApiServer(self)
        self.placed_finalizers: set[str] = set()
        self.errors: list[BaseException] = []
        """What went wrong in the actions that `when` ran."""
        self._numbers: Counter[str] = Counter()
        self._nodes: list[Node] = []
        self._acting = 0
        self._closing = False
        self._threads: list[threading.Thread] = []

    def node(self, id: str | None = None) -> Node:
        self._nodes.append(Node(self, len(self._nodes) + 1, id))
        return self._nodes[-1]

    def volume(self, node: Node | None = None, **keys: Any) -> Volume:
        """A volume with its PV, not yet attached. The keys are those of `coming_volume`."""
        with self.coming_volume(node, **keys) as volume:
            return volume

    @contextmanager
    def coming_volume(
        self,
        node: Node | None = None,
        *,
        inline: bool = False,
        pv_finalizers: Iterable[str] = (),
        csi: Object | None = None,
        **spec: Any,
    ) -> Iterator[Volume]:
        """A volume whose PV is created after the block. `csi` and `spec` add to the PV's spec.

        Set traps in the block: an attacher may write to a PV as soon as it exists.
        """
        node = node or (self._nodes[0] if self._nodes else self.node())
        if not self.attacher.started:
            self.attacher.start()
        volume = self.describe_volume(node, inline=inline, csi=csi, **spec)
        if not self.runtime.environment.forward:
            run(self.runtime.mock.add_volume(volume.id))
        yield volume
        if volume.pv:
            run(volume.create(PV, pv_finalizers))
            run(self._show_pv())

    def describe_volume(
        self, node: Node, *, inline: bool = False, csi: Object | None = None, **spec: Any
    ) -> Volume:
        """Name a volume and its objects, without creating any of them."""
        self._numbers["vol"] += 1
        handle = self.backend_id(f"vol-{self._numbers['vol']}")
        source = {"driver": self.runtime.driver, "volumeHandle": handle} | (csi or {})
        spec = {"accessModes": ["ReadWriteOnce"], "csi": source} | spec
        pv = None if inline else self.object_name("pv")
        return Volume(self, source["volumeHandle"], node, spec, pv)

    def attach(self, *volumes: Volume, finalizers: Iterable[str] = ()) -> None:
        """Attach them with no fault of its own, and let the attacher come to rest."""
        for volume in volumes:
            volume.create_attachment(finalizers)
        for volume in volumes:
            volume.wait_attached()
        self.catch_up()

    def attached_volume(self, node: Node | None = None, finalizers: Iterable[str] = ()) -> Volume:
        volume = self.volume(node)
        self.attach(volume, finalizers=finalizers)
        return volume

    def attached_volumes(self, count: int, finalizers: Iterable[str] = ()) -> list[Volume]:
        volumes = [self.volume() for _ in range(count)]
        self.attach(*volumes, finalizers=finalizers)
        return volumes

    def secret(self, compared: bool = False) -> tuple[Object, dict[str, str]]:
        """Plant a Secret. Return a PV's reference to it, and a fault's `match` for its value.

        The history never holds the value. If it is to be `compared`, the scenario must label the
        calls that match.
        """
        value = secrets.token_hex(16)
        self.runtime.recorder.log.redactor.planted.append(value)
        return self.store_secret({"key": value}, compared), {"secrets.key": value}

    def store_secret(self, data: dict[str, str], compared: bool = False) -> Object:
        name = self.object_name("secret")
        self.runtime.recorder.log.redactor.sent_to_mock += data.values()
        self.step(
            Action.SECRET, "create a Secret", SECRET, name, keys=sorted(data), compared=compared
        )
        run(self.runtime.create(SECRET, name, {"stringData": data}))
        reference = {"name": name, "namespace": self.runtime.environment.api.cluster.namespace}
        return {"controllerPublishSecretRef": reference}

    def search_for_secrets(self, log: bool) -> None:
        """The recorder searches every VolumeAttachment as it comes. This adds the log."""
        if log and self.runtime.recorder.log.redactor.finds_planted(self.runtime.log()):
            self.step(Action.LEAK, "find a secret in the log", where="the attacher's log")
        self.step(Action.SEARCHED, "search for the secret")

    def catch_up(self) -> None:
        run(self.runtime.waiting.catch_up())

    def window(self, seconds: float = 0.4) -> None:
        run(self.runtime.waiting.window(seconds))

    def wait(self, done: Callable[[], object], what: str, patience: float = 0) -> bool:
        """Wait for `done`. If it never comes the history says so, and the story goes on."""
        return run(self.runtime.waiting.until(done, what, patience))

    def require(self, done: Callable[[], object], what: str) -> None:
        if not self.wait(lambda: not self._acting and done(), what):
            raise Stalled(f"the suite waited in vain for {what}")

    def settle(self, patience: float = 0) -> None:
        """Wait for the right end state, and for it to last. From here the end state counts."""
        if not self.reach_end_state(patience, then=self._mark_final):
            self.conclude()

    def come_to_rest(self) -> None:
        """The same in the middle of a story, whose later steps must not hide a wrong state."""
        if not self.reach_end_state():
            raise Stalled("the attacher did not reach the right state on the way")

    def conclude(self) -> None:
        """Let the end state count as it is."""
        run(self.runtime.recorder.drain())
        self.on_loop(self._mark_final)

    def reach_end_state(
        self, patience: float = 0, rest: bool = True, then: Callable[[], None] = lambda: None
    ) -> bool:
        """Wait for the state that the objects ask for. `then` runs while it is still so."""
        recorder, waiting = self.runtime.recorder, self.runtime.waiting
        judged, right = -1, False

        def settled() -> bool:
            nonlocal judged, right
            if self._acting:
                return False
            if judged != len(recorder.log.events):
                judged, right = len(recorder.log.events), not awaited(self.timeline())
            return right

        async def reach() -> bool:
            for _ in range(_UNSETTLINGS):
                if not await waiting.until(settled, "the right end state", patience, polling=True):
                    break
                if rest:
                    await waiting.catch_up()
                await recorder.drain()
                if settled():
                    then()
                    return True
            return False

        return run(reach())

    def _mark_final(self) -> None:
        self.runtime.recorder.log.step(Action.FINAL, "look at the end state")

    def meanwhile(self, action: Callable[[], None]) -> None:
        """Begin something now, and let the story go on beside it."""
        begun = threading.Event()

        def act() -> None:
            begun.set()
            action()

        self.when(lambda: True, act)
        begun.wait(1)

    def when(self, condition: Callable[[], object], action: Callable[[], None]) -> None:
        """Do something as soon as the condition holds, beside whatever the story does then."""

        async def arrive() -> bool:
            while not self._closing and not condition():
                await self.runtime.recorder.notified()
            self._acting += not self._closing
            return not self._closing

        def finish() -> None:
            self._acting -= 1
            self.runtime.recorder.notify()

        def act() -> None:
            if run(arrive()):
                try:
                    action()
                except BaseException as error:
                    self.errors.append(error)
                finally:
                    self.on_loop(finish)

        self._threads.append(threading.Thread(target=act, daemon=True))
        self._threads[-1].start()

    def end_actions(self, timeout: float | None = None) -> None:
        """Let the actions that have begun finish, and begin no more."""
        self._closing = True
        self.on_loop(self.runtime.recorder.notify)
        for thread in self._threads:
            thread.join(timeout)

    def heal(self) -> None:
        self.end_actions()
        self.driver.heal()
        self.api.heal()

    def step(self, action: Action, text: str, kind: str = "", name: str = "", **data: Any) -> None:
        run(self.runtime.recorder.step(action, text, kind, name, **data))

    def needs_own_mock(self) -> None:
        if self.live:
            raise CannotRun(
                "it needs a mock of its own, to drop connections or change capabilities: "
                "give the attacher with --command or --image"
            )

    def header(self, case: str = "", rules: tuple[str, ...] = (), summary: str = "") -> Header:
        environment = self.runtime.environment
        proxied, cap = not self.live, self.attacher.retry_cap
        return Header(
            case,
            environment.subject,
            rules,
            summary,
            self.runtime.driver,
            proxied,
            cap,
            environment.time_scale,
        )

    def timeline(self) -> Timeline:
        return Timeline(History(self.header(), tuple(self.runtime.recorder.log.events)))

    def backend_id(self, name: str) -> str:
        return f"{name}-{self.runtime.tag}" if self.live else name

    def object_name(self, prefix: str) -> str:
        self._numbers[prefix] += 1
        return f"{prefix}-{self._numbers[prefix]}-{self.runtime.tag}"

    def on_loop(self, function: Callable[[], object]) -> None:
        async def call() -> None:
            function()

        run(call())

    async def _show_pv(self) -> None:
        """Send the PV before its VolumeAttachment, to spare the attacher a needless failure."""
        proxy = self.runtime.proxy
        for _ in range(100):
            if not proxy or proxy.watches.holding or not proxy.watches.behind():
                return
            await asyncio.sleep(0.002)
