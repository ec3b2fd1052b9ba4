"""Any orchestrator that the user runs, told what to do by the user's commands.

The run has one mock, which the orchestrator is connected to by the `setup` hook. Cases take turns,
since a restart or a dead node would disturb any other.
"""

import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from conformance.attacher.runtime.waiting import Waiting
from conformance.driver.client.hooks import HookCommand, Hooks, Result, parse_hooks
from conformance.errors import CannotRun, Inapplicable, SetupError, Stalled, UsageError
from conformance.history.events import PUBLISH, Call, Subject
from conformance.history.steps import Action, Label
from conformance.orchestrator.backend import FIRST, NODES, Feature, Orchestrator
from conformance.orchestrator.runner import OrchestratorRunner
from conformance.orchestrator.stage import Stage
from conformance.process.debugging import log_shower
from conformance.process.signals import uninterrupted
from conformance.recording.log import EventLog
from conformance.recording.recorder import Recorder
from conformance.run.options import OPTIONS, flag
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, RunPlan
from mockdriver import Config, Fault, MockDriver
from mockdriver.control.client import AsyncClient, ControlError
from mockdriver.support.loop import run

NAMES = ("setup", "use", "release", "restart", "remove-node", "teardown")
_SUBJECT = Subject("orchestrator", "the orchestrator behind the hooks")
_MOUNT_SECONDS = 5
"""How long the trial waits for a first call to a Node service, after a publish."""
_HANG_UP_SECONDS = 0.3


@dataclass(frozen=True)
class HookedRun:
    """What every case needs of the run."""

    settings: Settings
    directory: Path
    control: str
    """The mock's address."""
    variables: Mapping[str, str]
    """For the hooks' environment."""
    shows_mounts: bool = False
    reaction: float = 0


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    settings = plan.settings
    for key in settings.given:
        suites = OPTIONS[key].suites
        built_in = key == "kubernetes" or ("orchestrator" in suites and "driver" not in suites)
        if built_in and key != "long":
            raise UsageError(
                f"{flag(key)} is for the built-in Kubernetes, and --hook for any other"
            )
    if lacking := [name for name in ("use", "release") if name not in _commands(settings, {})]:
        raise UsageError(
            f"--hook {lacking[0]}=COMMAND is missing; `use` and `release` are required"
        )

    config = Config(nodes=NODES)
    mock = stack.enter_context(
        MockDriver(config, node_endpoints=dict.fromkeys(NODES), make_paths=False)
    )
    variables = {"CSI_CONTROLLER_ENDPOINT": mock.endpoint, "CSI_DRIVER_NAME": config.name}
    for number, node in enumerate(NODES, 1):
        variables[f"CSI_NODE_ENDPOINT_{number}"] = mock.node_endpoints[node]
    hooked = HookedRun(settings, plan.directory, mock.control, variables)

    hooks = _hooks(settings, variables, EventLog(given=settings.hidden))
    try:
        _run_hook(hooks, "setup")
        with open_case(hooked) as orchestrator:
            mounts, reaction = _try_out(orchestrator, mock)
    except BaseException:
        with uninterrupted(), suppress(SetupError):  # The first error is the one to report.
            _run_hook(hooks, "teardown")
        raise
    stack.callback(_run_hook, hooks, "teardown")
    hooked = replace(hooked, shows_mounts=mounts, reaction=reaction)
    return Prepared(_SUBJECT, partial(_runner, hooked))


def _runner(hooked: HookedRun, stack: ExitStack) -> OrchestratorRunner:
    return OrchestratorRunner(partial(open_case, hooked), _SUBJECT, hooked.settings.debug)


@contextmanager
def open_case(hooked: HookedRun) -> Iterator[Orchestrator]:
    with FileLock(hooked.directory / "turn.lock"):
        orchestrator = HookedOrchestrator(hooked)
        try:
            run(orchestrator.recorder.start())
            yield orchestrator
            orchestrator.release_all()
        except BaseException:
            with suppress(SetupError):
                orchestrator.release_all()
            raise
        finally:
            with uninterrupted(then_stop=True):
                run(orchestrator.aclose())


class HookedOrchestrator(Orchestrator):
    kubernetes = False

    def __init__(self, hooked: HookedRun) -> None:
        settings, directory = hooked.settings, hooked.directory
        self.driver = hooked.variables["CSI_DRIVER_NAME"]
        self.shows_mounts = hooked.shows_mounts
        self.reaction = hooked.reaction
        self.time_scale = settings.time_scale
        self._tag = secrets.token_hex(4)
        self.mock = AsyncClient(hooked.control)
        self.recorder = Recorder(EventLog(given=settings.hidden), self.mock, only=self._tag)
        self.waiting = Waiting(self.recorder, None, tuned=False, scale=self.time_scale)
        self.waiting.debug = settings.debug
        self._hooked = hooked
        self._hooks = _hooks(settings, hooked.variables, self.recorder.log)
        self._removed = {node: directory / f"{node}-removed" for node in NODES}
        """Files, since the case that removed a node may have run in another process."""
        self._unresponsive = directory / "unresponsive"
        self._in_use: set[tuple[str, str]] = set()

    def need(self, feature: Feature) -> None:
        if feature in ("kubernetes", "kubelet"):
            raise Inapplicable("only for the built-in Kubernetes")
        if feature in ("mounts", "node-calls"):
            if not self.shows_mounts:
                raise Inapplicable("the orchestrator does not call the Node service")
        else:
            self._hooks.require("restart" if feature == "restart" else "remove-node")

    def start(self, nodes: Sequence[str], call_timeout: float | None) -> None:
        # The cases that remove nodes come last, so only a retry or another order misses one.
        removed = [node for node in nodes if self._removed[node].exists()]
        if "teardown" not in self._hooks or "setup" not in self._hooks:
            if removed:
                raise CannotRun(f"needs the hooks teardown and setup, to bring {removed[0]} back")
        elif removed or self._unresponsive.exists():
            _run_hook(self._hooks, "teardown")
            _run_hook(self._hooks, "setup")
            for marker in (*self._removed.values(), self._unresponsive):
                marker.unlink(missing_ok=True)

    def add_volume(self, name: str) -> str:
        id = f"{name}-{self._tag}"
        run(self.mock.add_volume(id))
        return id

    def use(self, volume: str, node: str) -> None:
        self._in_use.add((volume, node))
        _run_hook(self._hooks, "use", volume, node)

    def release(self, volume: str, node: str) -> None:
        self._in_use.discard((volume, node))
        _run_hook(self._hooks, "release", volume, node)

    def remove_node(self, node: str) -> None:
        self._removed[node].touch()
        for volume, _ in (lost := {wish for wish in self._in_use if wish[1] == node}):
            # A dead node unmounts nothing. No other node has a reason to, in these cases.
            fault = Fault(rpc="NodeUn*", match={"volume_id": volume}, reply="UNAVAILABLE")
            self.recorder.labels[run(self.mock.add_fault(fault))] = "UNAVAILABLE"
        self._in_use -= lost
        _run_hook(self._hooks, "remove-node", node)

    @contextmanager
    def restarting(self) -> Iterator[None]:
        """The controller may be what takes a wish, so the block runs before the kill.

        Its calls are held meanwhile, so that only the new controller can do the work.
        """
        name, match = f"restart-{self._tag}", {"volume_id": f"*-{self._tag}"}
        self.recorder.labels[name] = Label.HOLD
        run(self.mock.add_fault(Fault(name=name, rpc="Controller*", match=match, reply="hold")))
        try:
            yield
            run(self.recorder.step(Action.RESTART, "kill the controller, and start it again"))
            _run_hook(self._hooks, "restart")
            # The mock needs a moment to notice that a caller has gone.
            run(self.waiting.watch(_HANG_UP_SECONDS, lambda: not self.recorder.open_calls))
        finally:
            run(self.mock.clear_faults(name))

    def delay_node_status(self, volume: str, node: str) -> None:
        """No hook can, so the race that this would force is left to chance."""

    def output(self) -> str:
        return "".join(self.recorder.log.notes)

    def addresses(self) -> str:
        lines = [f"{name}: {value}" for name, value in self._hooked.variables.items()]
        return "\n".join([*lines, f"mock control: {self._hooked.control}"])

    def release_all(self) -> None:
        """Stop the case's workloads, so that they do not pile up."""
        called = any(isinstance(e, Call) and e.rpc == PUBLISH for e in self.recorder.log.events)
        if self._in_use and not called:  # An earlier case may have crashed or blocked it.
            self._unresponsive.touch()
        with suppress(ControlError):
            run(self.mock.clear_faults())
        for volume, node in sorted(self._in_use):
            self.release(volume, node)

    async def aclose(self) -> None:
        await self.recorder.aclose()
        await self.mock.close()


def _commands(settings: Settings, variables: Mapping[str, str]) -> dict[str, HookCommand]:
    commands = parse_hooks(settings.hook, settings.call_timeout, NAMES, settings.debug)
    # A restarted controller is the user's process, and must not die with its hook.
    return {
        name: replace(command, environment={**os.environ, **variables}, may_daemonize=True)
        for name, command in commands.items()
    }


def _hooks(settings: Settings, variables: Mapping[str, str], log: EventLog) -> Hooks:
    """Under --debug, what they print is shown. The orchestrator's own log is the user's."""

    def shown(command: HookCommand, *ids: str) -> Result:
        result = command(*ids)
        for line in f"{result.stdout}{result.stderr}".splitlines():
            log_shower(f"hook {command.name}", log.redactor.text)(line)
        return result

    commands = _commands(settings, variables)
    if settings.debug:
        return Hooks({name: partial(shown, command) for name, command in commands.items()}, log)
    return Hooks(commands, log)


def _run_hook(hooks: Hooks, name: str, *ids: str) -> None:
    """Run it if the user gave it. Its failure ends the run, since the wishes are then unknown."""
    if name in hooks:
        try:
            hooks.run(name, *ids)
        except Stalled as error:
            raise SetupError(str(error)) from None


def _try_out(orchestrator: Orchestrator, mock: MockDriver) -> tuple[bool, float]:
    """Use and release one volume, to learn whether the orchestrator mounts, and how slow it is."""
    stage = Stage(orchestrator, _SUBJECT)
    volume = stage.volume()
    volume.use(FIRST)
    try:
        volume.wait_in_use(FIRST)
    except Stalled:
        if calls := mock.calls():
            last = calls[-1]
            seen = f"Its last call to the mock was {last.rpc}, answered {last.code or 'not yet'}."
        else:
            seen = "It never called the mock: `setup` must connect it to CSI_CONTROLLER_ENDPOINT."
        raise SetupError(
            f"after the hook `use {volume.id} {FIRST}`, the orchestrator did not publish that "
            f"volume to that node. {seen} If it is only slow, raise --time-scale."
        ) from None

    def began() -> bool:
        return any(x.call.node for x in stage.view().exchanges)

    if run(orchestrator.waiting.watch(_MOUNT_SECONDS * max(orchestrator.time_scale, 1), began)):
        with suppress(Stalled):
            stage.wait(lambda: volume.on(FIRST).mounted(), "the volume to be mounted")
    mounts = bool(volume.on(FIRST).mounted())
    volume.release(FIRST)
    released = time.monotonic()
    try:
        stage.wait(lambda: volume.on(FIRST).unpublishes, "an unpublish")
    except Stalled:  # The cases will report that.
        return mounts, 0
    return mounts, time.monotonic() - released
