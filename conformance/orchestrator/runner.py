"""Runs one scenario against an orchestrator, and returns what was recorded."""

from typing import cast

from conformance.errors import CannotRun, Inapplicable, SetupError, Stalled
from conformance.history.events import Doubt, End, History, Recording, Skip, Step, Subject
from conformance.history.steps import Action
from conformance.orchestrator.backend import Feature, Orchestrator
from conformance.orchestrator.stage import Stage
from conformance.run.cases import Case
from mockdriver.control.client import ControlError

_KUBERNETES_ONLY = ("node-status-true", "recreated-volume-attaches")


def run_case(case: Case, orchestrator: Orchestrator, subject: Subject) -> Recording:
    stage, log, rules = Stage(orchestrator, subject), orchestrator.recorder.log, case.rules
    try:
        for feature in case.needs:
            orchestrator.need(cast(Feature, feature))
        try:
            case.run(stage)
        except Stalled as reason:
            log.doubt(str(reason))
            stage.settle()  # The rules may yet find out why.
    except CannotRun as reason:
        log.add(Skip(log.now(), str(reason)))
        if not orchestrator.kubernetes:  # No hook would get these tested.
            rules = tuple(id for id in rules if id not in _KUBERNETES_ONLY) or rules
    except Inapplicable as reason:
        log.step(Action.NOT_APPLICABLE, str(reason))
    except ControlError as error:
        raise SetupError(str(error)) from None

    history = stage.history(case.name, rules, case.summary)
    events, ended = [], False
    for event in history.events:  # What began after the last look had no time to finish.
        if not ended or isinstance(event, Doubt):
            events.append(event)
        ended |= isinstance(event, Step) and event.action == Action.FINAL
    return Recording(History(history.header, (*events, End(log.now()))), orchestrator.output())
