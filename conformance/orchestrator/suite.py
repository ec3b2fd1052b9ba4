"""How the orchestrator suite's cases are set up and run."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from conformance.attacher.setup import open_environment
from conformance.history.events import History, Recording
from conformance.orchestrator import (
    hooks,
    kubernetes,
    test_move,
    test_nodes,
    test_release,
    test_restart,
)
from conformance.orchestrator.runner import run_case
from conformance.process.debugging import pause_before_clean_up, tell
from conformance.report.results import Section
from conformance.report.text import listed
from conformance.rules.evaluation import evaluate
from conformance.run.cases import Case, cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, Runner, Suite


def prepare(settings: Settings, directory: Path, stack: ExitStack) -> Prepared:
    if settings.hook:
        return hooks.prepare(settings, directory, stack)
    return kubernetes.prepare(settings, directory, stack)


def runner(settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack) -> Runner:
    if settings.hook:
        open_case = partial(hooks.open_case, settings, prepared, directory)
    else:
        environment = open_environment(settings, prepared, directory, stack)
        open_case = partial(kubernetes.open_case, environment, prepared)

    def run(case: Case) -> Recording:
        with open_case() as orchestrator:
            if settings.debug:
                tell(f"{case.name} begins.\n{orchestrator.addresses()}")
            recording = run_case(case, orchestrator, prepared.subject)
            if settings.debug:
                pause_before_clean_up(case.name, orchestrator.addresses())
            return recording

    return run


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    """On Kubernetes, which of the two programs broke each rule, and in which cases."""
    cases: dict[tuple[str, str], list[str]] = {}
    for history in histories:
        for judgement in evaluate(history, selected=history.header.rules).judgements:
            for party in sorted({broken.blame for broken in judgement.broken if broken.blame}):
                cases.setdefault((judgement.rule.id, party), []).append(history.header.case)
    rows = [(rule, f"the {party}, in {listed(names)}") for (rule, party), names in cases.items()]
    data = [
        {"rule": rule, "blame": party, "cases": names} for (rule, party), names in cases.items()
    ]
    return [Section("blame", "To blame", rows, {"failures": data})] if cases else []


ORCHESTRATOR_SUITE = Suite(
    "orchestrator",
    cases_in(test_release, test_move, test_restart, test_nodes),
    prepare,
    runner,
    attempts=2,
    not_covered=(
        "A real kubelet: on Kubernetes, the suite stands in for it",
        "Multi-node volumes, a volume that two workloads share, and the scheduling of workloads",
        "Delays that end by themselves, such as Kubernetes' six minutes before a forced detach",
        "A real driver",
    ),
    sections=sections,
)
