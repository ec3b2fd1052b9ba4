"""From the cases of a run to one outcome a rule, the verdict and the exit code."""

import hashlib
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from conformance.history.events import Doubt, End, Gap, History, Skip, Subject
from conformance.report.narration import Narrator
from conformance.rules.core import Profile, Rule, Untested
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import Judgement, Outcome, worst
from mockdriver.support.spelling import did_you_mean

Verdict = Literal["conformant", "partial", "nonconformant", "inconclusive"]
CSI_VERSION = "1.12"
"""The version of the CSI specification that the rules were written against."""
DESELECTED = "deselected"
NO_CASE = "deselected, or without a case in this run"


@dataclass(frozen=True)
class Chart:
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Section:
    """More facts about a run: `rows` and `chart` for people, `data` for report.json."""

    key: str
    title: str
    rows: Sequence[tuple[str, str]]
    data: Mapping[str, Any] = field(default_factory=dict)
    chart: Chart | None = None
    caveat: str = ""
    """A few words for the verdict's own line, such as "2 volumes left behind"."""


@dataclass(frozen=True)
class KnownFailure:
    reason: str
    intermittent: bool = False
    """Whether it may pass without being called mended."""


@dataclass(frozen=True)
class Run:
    subject: Subject
    profile: Profile
    rules: Sequence[Rule]
    """Every rule that the verdict covers, selected or not."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    again: str = ""
    """The command that repeats the run."""
    narrow_by: Literal["--case", "--rule"] = "--case"
    """What is added to that command, to repeat one failure."""
    date: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    not_covered: Sequence[str] = ()
    known_failures: Mapping[str, KnownFailure] = field(default_factory=dict)
    require_complete: bool = False
    require_extended: bool = False
    allow_partial: bool = False
    interrupted: bool = False
    seconds: float = 0
    sections: Sequence[Section] = ()
    selected: Container[str] | None = None
    """The IDs of the rules that `--rule` leaves, if not all of them."""
    scripted: bool = True
    """Whether the cases are the suite's own. Only those can show a known failure to be mended."""


@dataclass(frozen=True)
class CaseRecord:
    history: History
    log: str = ""
    again: str = ""
    """A whole command that replays this very case, shown in place of the run's."""
    files: Mapping[str, str] = field(default_factory=dict)
    """More text files for the case's folder, by name."""
    also: Sequence[str] = ()
    """Rules that its header does not name, and that count if their situation arose."""


@dataclass(frozen=True, eq=False)
class CaseResult:
    record: CaseRecord
    judgements: tuple[Judgement, ...]
    folder: str | None
    """Relative to the report's folder. A case that did not run has none."""

    @property
    def name(self) -> str:
        return self.record.history.header.case

    @property
    def outcome(self) -> Outcome:
        own_test = self.record.history.header.own_test
        if own_test == "failed":
            return "fail"
        if own_test and not self.judgements:  # It named no rule, and broke none.
            kinds = {type(event) for event in self.record.history.events}
            return "skip" if Skip in kinds else "inconclusive" if Doubt in kinds else "pass"
        return worst(self.judgements)

    @property
    def attempts(self) -> int:
        return len(self.record.history.header.retried) + 1 if self.folder else 0

    @cached_property
    def narrator(self) -> Narrator:
        return Narrator(self.record.history)


@dataclass(frozen=True)
class RuleInCase:
    """What one case says about one rule."""

    case: CaseResult
    judgement: Judgement
    known_failure: str | None
    """The user's reason for expecting a failure here."""


@dataclass(frozen=True)
class RuleResult:
    rule: Rule
    required: bool
    trials: tuple[RuleInCase, ...]

    @cached_property
    def outcome(self) -> Outcome:
        return worst(trial.judgement for trial in self.trials)

    @cached_property
    def gaps(self) -> list[Untested]:
        """What was left out, each of the kind that it counts as for this rule."""
        found = [gap for trial in self.trials for gap in trial.judgement.gaps]
        found = found if self.trials else [Untested(NO_CASE)]
        return list(dict.fromkeys(replace(gap, gap=self._kind(gap)) for gap in found))

    def _kind(self, gap: Untested) -> Gap:
        if gap.gap == "long":  # With no short case, nothing was tested.
            return "extended" if self.outcome == "skip" else "long"
        if self.rule.extended:
            return "extended"
        return "scope" if gap.reason in (DESELECTED, NO_CASE) else gap.gap

    @property
    def untested(self) -> list[str]:
        return list(dict.fromkeys(gap.reason for gap in self.gaps))

    def lacks(self, *kinds: Gap) -> bool:
        return any(gap.gap in kinds for gap in self.gaps)

    @property
    def known(self) -> bool:
        """Whether it failed, and only where the user expected it to."""
        failed = self.having("fail")
        return bool(failed) and all(trial.known_failure is not None for trial in failed)

    @property
    def deselected(self) -> bool:
        """Whether the user's choice of rules and cases is all that kept it from being tested."""
        left_out = {DESELECTED, NO_CASE}.issuperset(self.untested)
        return self.outcome == "skip" and bool(self.untested) and left_out

    def having(self, outcome: Outcome) -> list[RuleInCase]:
        return [trial for trial in self.trials if trial.judgement.outcome == outcome]


@dataclass(frozen=True)
class Report:
    run: Run
    rules: tuple[RuleResult, ...]
    cases: tuple[CaseResult, ...]
    mended: tuple[str, ...]
    """The known failures that passed."""
    notes: tuple[str, ...]
    own_tests: tuple[CaseResult, ...] = ()

    @property
    def required(self) -> list[RuleResult]:
        return [result for result in self.rules if result.required]

    @property
    def failed(self) -> list[RuleResult]:
        return [result for result in self.required if result.outcome == "fail"]

    def untested(self, *kinds: Gap) -> list[str]:
        """The required rules with such a gap. One that failed was tested enough."""
        return [r.rule.id for r in self.required if r.lacks(*kinds) and r.outcome != "fail"]

    def refused(self, result: RuleResult) -> list[Untested]:
        """The gaps of a rule that the options do not accept. A known failure excuses none."""
        run = self.run
        refuses: dict[Gap, bool] = {
            "set-up": run.require_complete or not run.allow_partial,
            "scope": run.require_complete,
            "extended": run.require_extended,
            "long": False,
        }
        return [gap for gap in result.gaps if result.required and refuses[gap.gap]]

    @property
    def lacks_evidence(self) -> bool:
        outcomes = [rule.outcome for rule in self.rules] + [t.outcome for t in self.own_tests]
        # By case, not by rule: a known failure in one case must not hide doubt in another.
        return (
            self.run.interrupted
            or any(result.having("inconclusive") for result in self.required)
            or {"pass", "fail"}.isdisjoint(outcomes)
        )

    @property
    def verdict(self) -> Verdict:
        if self.failed:
            return "nonconformant"
        if self.lacks_evidence:
            return "inconclusive"
        return "partial" if self.untested("set-up", "scope") else "conformant"

    @property
    def exit_code(self) -> Literal[0, 1, 3]:
        if self.mended or not all(result.known for result in self.failed):
            return 1
        if self.lacks_evidence or any(map(self.refused, self.rules)):
            return 3
        return 0


def build_report(run: Run, cases: Iterable[CaseRecord]) -> Report:
    known = {key.casefold(): entry.reason for key, entry in run.known_failures.items()}
    trials: dict[str, list[RuleInCase]] = {rule.id: [] for rule in run.rules}
    results: list[CaseResult] = []
    own_tests: list[CaseResult] = []
    folders: set[str] = set()
    selected = {id for id in trials if run.selected is None or id in run.selected}
    for record in cases:
        history, judgements = evaluate(record.history, selected, record.also)
        case = CaseResult(
            replace(record, history=history),
            tuple(judgements),
            _free_folder(record.history.header.case, folders) if _ran(record) else None,
        )
        if history.header.own_test:
            own_tests.append(case)
            continue
        results.append(case)
        for judgement in case.judgements:
            id = judgement.rule.id
            reason = known.get(f"{id}/{case.name}".casefold(), known.get(id))
            trials[id].append(RuleInCase(case, judgement, reason))
    rules = {
        rule.id: RuleResult(rule, rule.required_by(run.profile), tuple(trials[rule.id]))
        for rule in run.rules
    }
    mended, notes = _review_known_failures(run.known_failures if run.scripted else {}, rules)
    return Report(run, tuple(rules.values()), tuple(results), mended, notes, tuple(own_tests))


def case_folder(case: str) -> str:
    """Where a case's files go, relative to the report's folder, whatever its name holds."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+@\[\]-]|^\.", "_", case)[:120]
    if safe != case or not safe:
        safe += "_" + hashlib.sha256(case.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"cases/{safe}"


def _free_folder(case: str, taken: set[str]) -> str:
    folder = first = case_folder(case)
    number = 1
    while folder.lower() in taken:  # some file systems ignore letter case
        number += 1
        folder = f"{first}_{number}"
    taken.add(folder.lower())
    return folder


def _ran(record: CaseRecord) -> bool:
    events = record.history.events
    return bool(record.log or record.files) or not (
        any(isinstance(event, Skip | Doubt) for event in events)
        and all(isinstance(event, Skip | Doubt | End) for event in events)
    )


def _review_known_failures(
    entries: Mapping[str, KnownFailure], rules: Mapping[str, RuleResult]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    mended, notes = [], []
    for entry, known in entries.items():
        id, _, case = entry.casefold().partition("/")
        if (result := rules.get(id)) is None or result.outcome == "skip":
            continue
        trials = [t for t in result.trials if not case or t.case.name.casefold() == case]
        if not trials:
            hint = did_you_mean(case, [t.case.name for t in result.trials], "`cases` lists them.")
            notes.append(f"The known failure {entry} names no case of that rule here; {hint}")
        elif known.intermittent or any(trial.judgement.untested for trial in trials):
            continue  # It may fail in another run, or in the part that did not run.
        elif worst(trial.judgement for trial in trials) == "pass":
            mended.append(entry)
    return tuple(mended), tuple(notes)
