"""The search: try plans until the budget is spent, and confirm and shrink what they find.

Each workload first runs undisturbed a few times, and the steps that the attacher takes every time
become the places to disturb. Workers then take plans from the `Schedule`. A plan that breaks a rule
shows a symptom, and all plans with one symptom are one finding. A finding is confirmed when a plan
shows it in `CONFIRMATIONS` further runs in a row. It is then shrunk, by dropping one perturbation
at a time while it can still be confirmed. One worker at a time examines a finding; the others add
their plans to its backlog and move on.

Some plans are mixed workloads, from the generator of the cases `mixed-N` and with other seeds.
"""

import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from conformance.attacher.stage.mixed.generator import generate
from conformance.attacher.stage.mixed.shrinking import shrink
from conformance.errors import SetupError
from conformance.explore.plan import OPTIONAL_WORKLOADS, WORKLOADS, Plan, PlanStep, Workload
from conformance.explore.schedule import Schedule
from conformance.explore.trial import Symptom, Trial

CONFIRMATIONS = 5
_LEARNING_RUNS = 3
_RETRIES = 2
_MIXED_EVERY = 20
"""One takes as long as some six other plans."""
_SHRINK_SECONDS = 120


@dataclass
class Finding:
    first: Trial
    confirmed: Trial | None = None
    """A run of the smallest plan that showed it every time."""
    plans: list[Plan] = field(default_factory=list)
    """Every plan that showed it."""
    examined: set[frozenset[str]] = field(default_factory=set)
    being_examined: bool = False
    backlog: list[Plan] = field(default_factory=list)


class Search:
    def __init__(
        self, attempt: Callable[[Plan], Trial], seed: int, tell: Callable[[str], None]
    ) -> None:
        self.on_found: Callable[[], object] = lambda: None
        """Called when a finding is confirmed or shrunk, while nothing else changes the search."""
        self.finished: list[float] = []
        """For each plan since the steps were learnt, how many seconds after that it ended."""
        self.findings: dict[Symptom, Finding] = {}
        self.witnesses: dict[str, Trial] = {}
        """For each rule, a run in which it was put to the test and held."""
        self.steps: dict[Workload, list[PlanStep]] = {}
        self.tried: Counter[int] = Counter()
        """Plans, by their number of perturbations."""
        self.mixed = 0
        """How many of them were mixed workloads."""
        self.missed = 0
        self.doubtful = 0
        self.unjudged: Trial | None = None
        """A plan that lacked evidence every time it ran."""
        self.schedule = Schedule({}, seed)
        self._attempt, self._seed, self._tell = attempt, seed, tell
        self._learnt: float | None = None
        self._budget = math.inf
        self._started = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def run(self, budget: float, plans: int | None, workers: int) -> None:
        """Learn, then start plans until `budget` or `plans` is used up. Confirmations finish."""
        self._plans_left = math.inf if plans is None else plans
        with ThreadPoolExecutor(workers) as pool:
            try:
                plain = [Plan(workload=w) for w in WORKLOADS for _ in range(_LEARNING_RUNS)]
                self._learn(list(pool.map(self.try_plan, plain)))
                self._learnt, self._budget = time.monotonic(), budget
                jobs = [pool.submit(self._work, self._learnt + budget) for _ in range(workers)]
                for job in jobs:
                    job.result()
            finally:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)

    @property
    def seconds(self) -> float:
        """For how long plans have been started, since the steps were learnt."""
        return 0 if self._learnt is None else min(time.monotonic() - self._learnt, self._budget)

    def _learn(self, trials: Sequence[Trial]) -> None:
        """Keep the steps that the attacher takes every time. The others are left to the pairs."""
        for workload in WORKLOADS:
            runs = [t.steps for t in trials if t.plan.workload == workload and t.steps]
            if not runs and workload in OPTIONAL_WORKLOADS:
                continue
            if not runs:
                doubt = next(t.doubt for t in trials if t.plan.workload == workload)
                raise SetupError(f"the workload {workload} does not run, even undisturbed: {doubt}")
            self.steps[workload] = [step for step in runs[0] if all(step in run for run in runs)]
        self.schedule = Schedule(self.steps, self._seed)
        self._tell(
            f"learnt {sum(map(len, self.steps.values()))} steps in {len(self.steps)} workloads"
        )

    def _work(self, end: float) -> None:
        try:
            while time.monotonic() < end and not self._stopping.is_set():
                with self._lock:
                    self._plans_left -= 1
                    plan = self._next_plan() if self._plans_left >= 0 else None
                if plan is None:
                    return
                self.try_plan(plan)
        except BaseException:
            self._stopping.set()
            raise

    def _next_plan(self) -> Plan | None:
        self._started += 1
        if self._started % _MIXED_EVERY:
            return self.schedule.next()
        seed = random.Random(f"{self._seed} {self._started}").getrandbits(32)
        return Plan(workload="mixed", program=generate(seed))

    def try_plan(self, plan: Plan) -> Trial:
        trial = self._attempt(plan)
        for _ in range(_RETRIES):
            if trial.doubt and not trial.symptoms and not self._stopping.is_set():
                trial = self._attempt(plan)
        with self._lock:
            if trial.doubt and not trial.symptoms:
                self.unjudged = self.unjudged or trial
            self.tried[len(plan.perturbations)] += 1
            self.mixed += plan.workload == "mixed"
            if self._learnt is not None:
                self.finished.append(time.monotonic() - self._learnt)
            self.doubtful += bool(trial.doubt)
            self.missed += not trial.complete
            if trial.complete and trial.steps:
                self.schedule.learn(plan, trial.steps)
            for judgement in trial.judgements:
                if judgement.outcome == "pass":
                    self.witnesses.setdefault(judgement.rule.id, trial)
            if self.tried.total() % 100 == 0:
                confirmed = sum(bool(finding.confirmed) for finding in self.findings.values())
                self._tell(f"{self.tried.total()} plans tried, {confirmed} findings")
        for symptom in trial.symptoms:
            self._examine(symptom, trial)
        return trial

    def _examine(self, symptom: Symptom, trial: Trial) -> None:
        with self._lock:
            finding = self.findings.setdefault(symptom, Finding(trial))
            finding.plans.append(trial.plan)
            # A flaky symptom turns up in many plans, so try each set of failpoints only once.
            kind = frozenset(perturbation.do for perturbation in trial.plan.perturbations)
            kind |= {str(trial.plan.program)}
            if finding.confirmed or kind in finding.examined:
                return
            finding.examined.add(kind)
            finding.backlog.append(trial.plan)
            if finding.being_examined:
                return
            finding.being_examined = True
        while True:
            with self._lock:
                if finding.confirmed or not finding.backlog or self._stopping.is_set():
                    finding.being_examined = False
                    return
                plan = finding.backlog.pop(0)
            if confirmed := self._confirm(symptom, plan):
                self._keep(finding, confirmed)  # The run may end while it is being shrunk.
                if (smallest := self._shrink(symptom, confirmed)) is not confirmed:
                    self._keep(finding, smallest)
                self._tell(f"found {symptom[0]} with {smallest.plan}")

    def _keep(self, finding: Finding, trial: Trial) -> None:
        with self._lock:
            finding.confirmed = trial
            self.on_found()

    def _confirm(self, symptom: Symptom, plan: Plan) -> Trial | None:
        for _ in range(CONFIRMATIONS):
            if self._stopping.is_set() or symptom not in (trial := self._attempt(plan)).symptoms:
                return None
        return trial

    def _shrink(self, symptom: Symptom, trial: Trial) -> Trial:
        if program := trial.plan.program:
            end = time.monotonic() + _SHRINK_SECONDS
            shortest = shrink(
                program,
                trial.recording.history,
                [j for j in trial.judgements if j.rule.id == symptom[0]],
                lambda shorter: self._attempt(Plan(workload="mixed", program=shorter)).judgements,
                lambda: self._stopping.is_set() or time.monotonic() > end,
            )
            return self._confirm(symptom, Plan(workload="mixed", program=shortest)) or trial
        for position in range(len(trial.plan.perturbations)):
            if smaller := self._confirm(symptom, trial.plan.without(position)):
                return self._shrink(symptom, smaller)
        return trial
