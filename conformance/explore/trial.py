"""One run of one plan, judged by every rule whose situation arose."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from conformance.attacher.runner import doubted_if_unexplained, run_scenario
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage import MIXED_RULES, AttacherStage
from conformance.attacher.stage.mixed.player import play
from conformance.explore.execution import PlanExecution
from conformance.explore.plan import Plan, PlanStep
from conformance.history.events import Doubt, Recording
from conformance.rules.core import Rule
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import Judgement, judge

Symptom = tuple[str, str]
"""A rule's ID, and its message without names and numbers, so that duplicates compare equal."""


@dataclass(frozen=True)
class Trial:
    plan: Plan
    recording: Recording
    judgements: Sequence[Judgement]
    steps: Sequence[PlanStep]
    complete: bool
    """Whether each perturbation met its step."""

    @property
    def doubt(self) -> str:
        events = self.recording.history.events
        return next((event.reason for event in events if isinstance(event, Doubt)), "")

    @property
    def symptoms(self) -> list[Symptom]:
        found = [(j.rule.id, _gist(b.message)) for j in self.judgements for b in j.broken]
        return list(dict.fromkeys(found))


def attempt(environment: Environment, plan: Plan, rules: Sequence[Rule]) -> Trial:
    if plan.program:
        return _attempt_mixed(environment, plan, partial(play, program=plan.program), rules)
    execution = PlanExecution(plan)
    recording = run_scenario(environment, execution.run, plan.workload, (), str(plan))
    recording = replace(recording, history=doubted_if_unexplained(recording.history))
    if plan.workload == "upgrade":  # Any other finding might be the previous release's.
        rules = [rule for rule in rules if rule.id == "upgrade-detaches"]
    judgements = judge(recording.history, rules)
    return Trial(plan, recording, judgements, execution.points, execution.complete)


def _attempt_mixed(
    environment: Environment,
    plan: Plan,
    scenario: Callable[[AttacherStage], None],
    rules: Sequence[Rule],
) -> Trial:
    """It is judged as the cases `mixed-N` are. The other rules need timing that it lacks."""
    recording = run_scenario(environment, scenario, plan.workload, (), str(plan))
    history = doubted_if_unexplained(recording.history)
    judgements = evaluate(history, {rule.id for rule in rules}, also=MIXED_RULES).judgements
    return Trial(plan, replace(recording, history=history), judgements, (), True)


def _gist(message: str) -> str:
    first_sentence = message.partition(". ")[0]
    return re.sub(r"\S*[\d/]\S*|\b[A-Z_]{5,}\b", "_", first_sentence).rstrip(".")
