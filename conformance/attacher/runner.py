"""Opens a fresh stage for each of an attacher's cases."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import cast

from filelock import FileLock

from conformance.attacher.live_plan import needs_of
from conformance.attacher.runtime.case import CaseRuntime, Feature
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import runtime_for
from conformance.attacher.stage import AttacherStage
from conformance.attacher.stage.aftermath import see_that_it_still_works
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.mixed import player
from conformance.attacher.stage.mixed.program import Program
from conformance.attacher.stage.mixed.story import with_story
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import Doubt, End, History, Recording, Skip
from conformance.history.late import late_positions, without
from conformance.history.steps import Action, Label
from conformance.process.signals import uninterrupted
from conformance.recording.log import EventLog
from conformance.rules import RULES, rules_of
from conformance.rules.attacher.end_state import all_problems
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.judge import judge
from conformance.run.attempt import OpenCase, Runner, play
from conformance.run.cases import Case
from mockdriver.control.client import ControlError

_SLOW_ON_PURPOSE = (Label.HOLD, Label.TIMEOUT, Label.DISCONNECT)


@contextmanager
def open_stage(runtime: CaseRuntime) -> Iterator[tuple[AttacherStage, Bridge]]:
    try:
        Bridge.run(runtime.open())
        bridge = Bridge(runtime.recorder, runtime.waiting)
        try:
            yield AttacherStage(runtime, bridge), bridge
        finally:
            bridge.end_actions(timeout=1)
    except ControlError as error:
        raise SetupError(str(error)) from None
    finally:
        with uninterrupted(then_stop=True):
            Bridge.run(runtime.aclose())


class AttacherCase(OpenCase):
    def __init__(self, runtime: CaseRuntime, stage: AttacherStage, bridge: Bridge) -> None:
        self._runtime, self._stage, self._bridge = runtime, stage, bridge
        self.stage, self.log, self.debug = stage, runtime.log, runtime.environment.debug

    def need(self, feature: str) -> None:
        self._stage.needs(cast(Feature, feature))

    def completed(self) -> None:
        for happened, doubt in self._bridge.expected:
            if not happened():
                self.log.doubt(doubt)

    def stalled(self) -> None:
        self._stage.heal()
        self._stage.settle()

    def finish(self) -> None:
        self._bridge.end_actions()
        for error in self._bridge.errors:
            if not isinstance(error, Stalled):
                raise error
            self.log.doubt(str(error))
        self._recording = Recording(self._bridge.run(self._history()), self._runtime.output())

    def recording(self) -> Recording:
        return self._recording

    def addresses(self) -> str:
        return self._runtime.addresses()

    async def _history(self) -> History:
        runtime = self._runtime
        await runtime.recorder.drain()
        await runtime.check_objects()
        for doubt in _disturbances(runtime):
            self.log.doubt(doubt, spoils=True)
        return runtime.history()


class AttacherRunner(Runner):
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    @contextmanager
    def open(self, case: Case) -> Iterator[OpenCase]:
        with open_case(self._environment) as (runtime, stage, bridge):
            yield AttacherCase(runtime, stage, bridge)

    def attempt(self, case: Case) -> Recording:
        """Run one of the suite's cases, and what follows each of them."""

        def scenario(stage: AttacherStage) -> None:
            case.run(stage)
            # A strict rule forbids races that real attachers lose by chance, for any volume.
            if all(RULES[id].profile != "strict" for id in case.rules):
                see_that_it_still_works(stage)

        def run_shorter(program: Program) -> History:
            shorter = partial(player.play, program=program)
            return run_scenario(self._environment, shorter, case.name, case.rules, "").history

        case_with_aftermath = replace(case, scenario=scenario, arguments={})
        recording = self._skipped(case) or super().attempt(case_with_aftermath)
        return recording if self._environment.debug else with_story(recording, run_shorter)

    def _skipped(self, case: Case) -> Recording | None:
        """Most cases cannot run live, and opening a stage for each would load the cluster."""
        runtime = runtime_for(self._environment, log := EventLog())
        try:
            for feature in needs_of(case):
                runtime.need(cast(Feature, feature))
        except CannotRun as stop:
            log.add(Skip(0.0, str(stop), stop.gap))
            log.add(End(0.0))
            return Recording(runtime.history(case.name, case.rules, case.summary))
        return None


@contextmanager
def open_case(
    environment: Environment, log: EventLog | None = None
) -> Iterator[tuple[CaseRuntime, AttacherStage, Bridge]]:
    turn = FileLock(environment.lock) if environment.lock else nullcontext()
    # The log's clock starts only once the case has its turn.
    with turn, open_stage(runtime := runtime_for(environment, log or EventLog())) as opened:
        yield runtime, *opened


def run_scenario(
    environment: Environment,
    scenario: Callable[[AttacherStage], None],
    name: str,
    rules: tuple[str, ...],
    summary: str,
) -> Recording:
    """One attempt at a case that is made up on the spot, as `explore` and `soak` do."""
    case = Case(name, rules, scenario, summary)
    return play(AttacherRunner(environment).open(case), case)


def doubted_if_unexplained(history: History) -> History:
    """For a run that names no rules: doubt a wrong end state that breaks none of them."""
    timeline = Timeline(without(history, late_positions(history)))
    wrong = all_problems(timeline) if timeline.marked(Action.FINAL) else []
    if not wrong or any(j.broken for j in judge(history, rules_of("attacher"))):
        return history
    *events, end = history.events
    return History(
        history.header, (*events, Doubt(end.t, f"no rule explains this: {wrong[0].message}"), end)
    )


def _disturbances(runtime: CaseRuntime) -> Iterator[str]:
    """What happened to the attacher that the case had not planned."""
    recorder = runtime.recorder
    if foreign := sorted(recorder.fired.keys() - recorder.labels.keys() - {""}):
        yield f"the mock has a fault that is not the suite's: {foreign[0]}"
    for call in Timeline(runtime.history()).exchanges:
        timeout = call.call.timeout
        prompt = call.volume and call.call.fault not in _SLOW_ON_PURPOSE
        if prompt and call.reply and timeout and call.reply.t - call.call.t > 0.9 * timeout:
            yield f"{call.call.rpc} timed out by itself; a larger {runtime.timeout_option} may help"
