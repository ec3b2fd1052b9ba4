"""Runs one scenario on a fresh stage, and returns what was recorded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

from filelock import FileLock

from conformance.attacher.runtime.case import CaseRuntime, Feature
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import runtime_for
from conformance.attacher.stage import AttacherStage
from conformance.attacher.stage.bridge import Bridge
from conformance.errors import CannotRun, Inapplicable, SetupError, Stalled
from conformance.history.events import Doubt, End, Event, History, Process, Recording, Skip, Step
from conformance.history.steps import Action, Label
from conformance.process.debugging import pause_before_clean_up, tell
from conformance.process.signals import uninterrupted
from conformance.recording.log import EventLog
from conformance.rules import rules_of
from conformance.rules.attacher.end_state import all_problems
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.judge import judge
from mockdriver.control.client import ControlError

_GOING_ON = (Action.CREATE, Action.DELETE, Action.EDIT, Action.FORGE, Action.WINDOW)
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


def run_scenario(
    environment: Environment,
    scenario: Callable[[AttacherStage], None],
    case: str,
    rules: tuple[str, ...],
    summary: str,
    log: EventLog | None = None,
    needs: tuple[str, ...] = (),
) -> Recording:
    turn = FileLock(environment.lock) if environment.lock else nullcontext()
    # The log's clock starts only once the case has its turn.
    with turn, open_stage(runtime := runtime_for(environment, log or EventLog())) as opened:
        stage, bridge = opened
        log = runtime.log
        doubts: list[str] = []
        if environment.debug:
            tell(f"{case} begins.\n{runtime.addresses()}")
        try:
            for feature in needs:
                stage.needs(cast(Feature, feature))
            scenario(stage)
        except CannotRun as reason:
            log.add(Skip(log.now(), str(reason)))
        except Inapplicable as reason:
            log.step(Action.INAPPLICABLE, f"find that {reason}", reason=str(reason))
        except Stalled as reason:
            # With the faults gone, the end state may show the rules why it stalled.
            stage.heal()
            stage.settle()
            doubts.append(str(reason))
        else:
            doubts += [doubt for happened, doubt in bridge.expected if not happened()]
        bridge.end_actions()
        for error in bridge.errors:
            if not isinstance(error, Stalled):
                raise error
            doubts.append(str(error))

        async def finish() -> History:
            await runtime.recorder.drain()
            for doubt in doubts:
                log.doubt(doubt)
            for doubt in _disturbances(runtime):
                log.doubt(doubt, spoils=True)
            events = (*_up_to_end_state(log.events), End(log.now()))
            return History(runtime.history(case, rules, summary).header, events)

        recording = Recording(bridge.run(finish()), runtime.output())
        if environment.debug:
            pause_before_clean_up(case, runtime.addresses())
        return recording


def doubted_if_unexplained(history: History) -> History:
    """For a run that names no rules: doubt a wrong end state that breaks none of them."""
    timeline = Timeline(history)
    wrong = all_problems(timeline) if timeline.marked(Action.FINAL) else []
    if not wrong or any(j.broken for j in judge(history, rules_of("attacher"))):
        return history
    *events, end = history.events
    return History(
        history.header, (*events, Doubt(end.t, f"no rule explains this: {wrong[0].message}"), end)
    )


def _up_to_end_state(events: list[Event]) -> list[Event]:
    """Leave out what the attacher began after the end state: it had no time to finish that."""
    for position in reversed(range(len(events))):
        action = event.action if isinstance(event := events[position], Step) else None
        if action == Action.FINAL:
            later = [e for e in events[position:] if isinstance(e, Step | Doubt | Skip | Process)]
            return events[:position] + later
        if action in _GOING_ON:
            break
    return events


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
