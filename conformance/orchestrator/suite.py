"""How the orchestrator suite's cases are set up and run."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from conformance.history.events import History
from conformance.orchestrator import (
    hooks,
    kubernetes_setup,
    test_move,
    test_nodes,
    test_release,
    test_restart,
    test_unstage,
)
from conformance.process.machine import default_workers
from conformance.report.results import Section
from conformance.report.text import listed
from conformance.rules.evaluation import evaluate
from conformance.run.cases import cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, RunPlan, Suite


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    if plan.settings.hook:
        return hooks.prepare(plan, stack)
    return kubernetes_setup.prepare(plan, stack)


def workers(settings: Settings, asked: int | None) -> int:
    """Behind hooks there is one orchestrator, and its cases take turns."""
    return 1 if settings.hook else default_workers() if asked is None else asked


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    """On Kubernetes, which program broke each rule, and in which cases."""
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
    cases_in(test_release, test_move, test_restart, test_unstage, test_nodes),
    prepare,
    attempts=2,
    workers=workers,
    not_covered=(
        "Multi-node volumes, a volume that two workloads share, and the scheduling of workloads",
        "Delays that end by themselves, such as the wait for a node's status after a restart",
        "A real driver",
    ),
    sections=sections,
)
