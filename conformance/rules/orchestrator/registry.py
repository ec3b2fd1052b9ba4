"""The registry of orchestrator rules, and what all of them have in common."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps

from conformance.history.calls import NEVER
from conformance.history.steps import Action
from conformance.rules.core import Finding, NotApplicable, RuleRegistry, Unproven
from conformance.rules.orchestrator.placements import Placements

REGISTRY = RuleRegistry("orchestrator", Placements)
Check = Callable[[Placements], Iterable[Finding]]


def applies(kubernetes_only: bool = False, at_end: bool = False) -> Callable[[Check], Check]:
    """Run a check only on histories that it can judge. One `at_end` reads the end state."""

    def decorate(check: Check) -> Check:
        @wraps(check)
        def guarded(view: Placements) -> Iterator[Finding]:
            if reasons := [step.text for _, step in view.steps(Action.NOT_APPLICABLE)]:
                yield NotApplicable(reasons[0])
            elif not view.described:
                return
            elif kubernetes_only and not view.kubernetes:
                yield NotApplicable("only for the built-in Kubernetes")
            elif at_end and view.final == NEVER:
                yield Unproven("the case never reached its end state")
            else:
                yield from check(view)

        return guarded

    return decorate
