"""Runs one scenario on a fresh stage, and returns what was recorded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage.stage import Stage
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import Doubt, End, Event, History, Process, Recording, Skip, Step
from conformance.history.steps import Action, Label
from conformance.process.signals import uninterrupted
from conformance.recording.log import EventLog
from conformance.rules import rules_of
from conformance.rules.attacher.end_state import all_problems
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.judge import judge
from mockdriver.control.client import ControlError
from mockdriver.support.loop import run

_GOING_ON = (Action.CREATE, Action.DELETE, Action.EDIT, Action.FORGE, Action.WINDOW)
_SLOW_ON_PURPOSE = (Label.HOLD, Label.TIMEOUT, Label.DISCONNECT)


@contextmanager
def open_stage(environment: Environment, log: EventLog | None = None) -> Iterator[Stage]:
    runtime = CaseRuntime(environment)
    try:
        run(runtime.open(log or EventLog()))
        stage = Stage(runtime)
        try:
            yield stage
        finally:
            stage.end_actions(timeout=1)
    except ControlError as error:
        raise SetupError(str(error)) from None
    finally:
        with uninterrupted(then_stop=True):
            run(runtime.aclose())


def run_scenario(
    environment: Environment,
    scenario: Callable[[Stage], None],
    case: str,
    rules: tuple[str, ...],
    summary: str,
    log: EventLog | None = None,
) -> Recording:
    with open_stage(environment, log) as stage:
        recorder = stage.runtime.recorder
        doubts: list[str] = []
        try:
            scenario(stage)
        except CannotRun as reason:
            recorder.log.add(Skip(recorder.log.now(), str(reason)))
        except Stalled as reason:
            # The rules may yet find out why, once nothing of ours is in the attacher's way.
            stage.heal()
            stage.settle()
            doubts.append(str(reason))
        else:
            doubts += _unfired(stage)
        stage.end_actions()
        for error in stage.errors:
            if not isinstance(error, Stalled):
                raise error
            doubts.append(str(error))

        async def finish() -> History:
            await recorder.drain()
            for doubt in doubts:
                recorder.log.doubt(doubt)
            for doubt in _disturbances(stage):
                recorder.log.doubt(doubt, spoils=True)
            events = (*_up_to_end_state(recorder.log.events), End(recorder.log.now()))
            return History(stage.header(case, rules, summary), events)

        return Recording(run(finish()), recorder.log.redactor.text(stage.runtime.log()))


def doubted_if_unexplained(history: History) -> History:
    """For a run that names no rules: a wrong end state that none claims must not pass."""
    timeline = Timeline(history)
    wrong = all_problems(timeline) if timeline.marked(Action.FINAL) else []
    if not wrong or any(j.broken for j in judge(history, rules_of("attacher"))):
        return history
    *events, end = history.events
    return History(
        history.header, (*events, Doubt(end.t, f"no rule explains this: {wrong[0].message}"), end)
    )


def _up_to_end_state(events: list[Event]) -> list[Event]:
    """Leave out what the attacher began after the last look: it had no time to finish that."""
    for position in reversed(range(len(events))):
        action = event.action if isinstance(event := events[position], Step) else None
        if action == Action.FINAL:
            later = [e for e in events[position:] if isinstance(e, Step | Doubt | Skip | Process)]
            return events[:position] + later
        if action in _GOING_ON:
            break
    return events


def _unfired(stage: Stage) -> Iterator[str]:
    for fault in stage.driver.faults:
        if not fault.optional and not fault.fired:
            yield f"the fault planned for {fault.rpc} never fired"
    for trap in stage.api.traps:
        if not trap.optional and not trap.trap.sprung:
            yield f"the write to the {trap.trap.kind} that the case waited for never came"


def _disturbances(stage: Stage) -> Iterator[str]:
    """What happened to the attacher that the case had not planned."""
    recorder = stage.runtime.recorder
    if foreign := sorted(recorder.fired.keys() - recorder.labels.keys() - {""}):
        yield f"the mock has a fault that is not the suite's: {foreign[0]}"
    for call in stage.timeline().exchanges:
        timeout = call.call.timeout
        prompt = call.volume and call.call.fault not in _SLOW_ON_PURPOSE
        if prompt and call.reply and timeout and call.reply.t - call.call.t > 0.9 * timeout:
            option = "--call-timeout" if stage.runtime.environment.forward else "--time-scale"
            yield f"{call.call.rpc} timed out by itself; a larger {option} may help"
