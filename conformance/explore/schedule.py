"""Which plan to try next: every single perturbation, then seeded pairs and triples."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence

from conformance.explore.failpoints import FAILPOINTS
from conformance.explore.plan import (
    OPTIONAL_WORKLOADS,
    WORKLOADS,
    Perturbation,
    Plan,
    PlanStep,
    Workload,
)

_SINGLES_ONLY = ("two-replicas", "upgrade")
"""The other workloads show as much of the general failpoints, with half the processes."""
_OWN_SINGLES = (*_SINGLES_ONLY, "look-ups", "listing")
"""The last two are much like `attach-detach` until one of their own failpoints has acted."""


class Schedule:
    def __init__(self, steps: Mapping[Workload, Sequence[PlanStep]], seed: int) -> None:
        self._random = random.Random(seed)
        self.singles = self._singles(steps, seed)
        self._singles_left = iter(self.singles)
        self._tried = set(self.singles)
        self._bases: dict[int, list[tuple[Plan, Sequence[PlanStep]]]] = {1: [], 2: []}

    def learn(self, plan: Plan, steps: Sequence[PlanStep]) -> None:
        """Note the steps of a disturbed run, such as retries, as places for a further fault."""
        if len(plan.perturbations) in self._bases and plan.workload not in _SINGLES_ONLY:
            self._bases[len(plan.perturbations)].append((plan, steps))

    def next(self) -> Plan | None:
        if single := next(self._singles_left, None):
            return single
        for _ in range(1000):
            bases = self._bases[self._random.choice((1, 1, 2))] or self._bases[1]
            if not bases:
                break
            base, steps = self._random.choice(bases)
            point = self._random.choice(steps)
            choices = _choices(base.workload, point, general=True)
            extra = Perturbation(at=point, do=self._random.choice(choices))
            if extra not in base.perturbations and (plan := base.plus(extra)) not in self._tried:
                self._tried.add(plan)
                return plan
        return None

    def _singles(self, steps: Mapping[Workload, Sequence[PlanStep]], seed: int) -> list[Plan]:
        plans = [
            Plan(workload=workload, perturbations=(Perturbation(at=point, do=do),))
            for workload, points in steps.items()
            for point in points
            for do in _choices(
                workload, point, workload not in _OWN_SINGLES, all_codes=workload == WORKLOADS[0]
            )
        ]
        # Each plan draws its own place, so a seed keeps its order when a run learns a step fewer.
        plans.sort(key=lambda plan: random.Random(f"{seed} {plan}").random())
        plans.sort(key=lambda plan: plan.workload in OPTIONAL_WORKLOADS)
        # A short budget should meet each perturbation once, in some workload, before any twice.
        met: Counter[Perturbation] = Counter()
        rounds = {}
        for plan in plans:
            rounds[plan] = met[plan.perturbations[0]]
            met[plan.perturbations[0]] += 1
        plans.sort(key=rounds.__getitem__)
        # It should also reach the failpoints of the optional workloads, so each fifth plan has one.
        own = [plan for plan in plans if FAILPOINTS[plan.perturbations[0].do].only_in]
        plans = [plan for plan in plans if not FAILPOINTS[plan.perturbations[0].do].only_in]
        for number, plan in enumerate(own):
            plans.insert(5 * number + 4, plan)
        return plans


def _choices(workload: str, point: PlanStep, general: bool, all_codes: bool = False) -> list[str]:
    return [
        failpoint.name
        for failpoint in FAILPOINTS.values()
        if point.kind in failpoint.at
        and (failpoint.only_in == workload or (general and not failpoint.only_in))
        and (all_codes or not failpoint.redundant)
        and (workload == "other-finalizer" or not failpoint.needs_other_finalizer)
    ]
