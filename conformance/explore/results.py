"""What a search found and covered, as the cases and the section of a report."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from conformance.explore.search import CONFIRMATIONS, Search
from conformance.explore.trial import Trial
from conformance.history.events import Doubt, History
from conformance.report.results import CaseRecord, Section

_PLANS_LISTED = 20
_LONGEST_SPAN = 300


def case_record(
    trial: Trial, name: str, rules: Sequence[str], replay: Callable[[str], str], doubt: str = ""
) -> CaseRecord:
    """`replay` gives the command that runs the plan of a case again."""
    header = replace(trial.recording.history.header, case=name, rules=tuple(rules))
    events = trial.recording.history.events
    if doubt:
        events = (*events[:-1], Doubt(events[-1].t, doubt, spoils=True), events[-1])
    files = {"plan.json": trial.plan.dump()}
    return CaseRecord(History(header, events), trial.recording.log, replay(name), files)


def case_records(search: Search, replay: Callable[[str], str]) -> Iterator[CaseRecord]:
    broken = {rule for (rule, _), finding in search.findings.items() if finding.confirmed}
    numbers: Counter[str] = Counter()
    for (rule, _), finding in sorted(search.findings.items()):
        numbers[rule] += 1
        name = f"{rule}-{numbers[rule]}"
        if finding.confirmed:
            yield case_record(finding.confirmed, name, [rule], replay)
        elif rule not in broken:
            # It was seen, so the rule cannot pass; but no plan shows it reliably.
            said = next(j.broken[0].message for j in finding.first.judgements if j.rule.id == rule)
            doubt = f"seen {len(finding.plans)} times, never {CONFIRMATIONS} in a row: {said}"
            yield case_record(finding.first, name, [rule], replay, doubt)
    if search.unjudged:
        rules = [judgement.rule.id for judgement in search.unjudged.judgements]
        yield case_record(search.unjudged, "unjudged", rules, replay)
    witnesses = {id(trial): trial for trial in search.witnesses.values()}
    for number, trial in enumerate(witnesses.values(), 1):
        rules = [rule for rule, t in search.witnesses.items() if t is trial and rule not in broken]
        if rules:
            yield case_record(trial, f"example-{number}", rules, replay)


def _rate(search: Search, start: float, span: float) -> float:
    count = sum(start < end <= start + span for end in search.finished)
    return round(count / span * 60, 1) if span else 0


def coverage(search: Search, seed: int, seconds: float) -> Section:
    singles, tried = len(search.schedule.singles), search.tried
    rate = tried.total() / seconds * 60
    span = min(search.seconds / 6, _LONGEST_SPAN)
    first, last = (_rate(search, start, span) for start in (0, search.seconds - span))
    findings = [
        {
            "rule": rule,
            "symptom": gist,
            "plan": str(finding.confirmed.plan) if finding.confirmed else None,
            "seen_in": len(finding.plans),
            "also": [str(plan) for plan in finding.plans[:_PLANS_LISTED]],
        }
        for (rule, gist), finding in sorted(search.findings.items())
    ]
    rows = [
        ("Seed", str(seed)),
        ("Steps learnt", ", ".join(f"{len(steps)} in {w}" for w, steps in search.steps.items())),
        ("Plans tried", f"{tried.total()}, {rate:.0f} a minute"),
        ("Plans a minute", f"{first:.0f} in the first {span:.0f} s, {last:.0f} in the last"),
        ("Single perturbations", f"{tried[1]} of {singles}"),
        ("Pairs and triples", f"{tried[2]} and {tried[3]}, a sample"),
        ("Mixed workloads", str(search.mixed)),
        ("Not covered", f"{search.missed} plans missed a step, {search.doubtful} lacked evidence"),
    ]
    rows += [
        (str(found["rule"]), f"{found['plan']} (seen in {found['seen_in']} plans)")
        for found in findings
        if found["plan"]
    ]
    data = {
        "seed": seed,
        "steps": {workload: list(map(str, steps)) for workload, steps in search.steps.items()},
        "plans": tried.total(),
        "plans_per_minute": round(rate, 1),
        "plans_per_minute_at_ends": {"seconds": round(span, 1), "first": first, "last": last},
        "plans_in_each_minute": [
            round(_rate(search, start, 60)) for start in range(0, int(search.seconds) - 59, 60)
        ],
        "singles": {"tried": tried[1], "of": singles},
        "pairs": tried[2],
        "triples": tried[3],
        "mixed": search.mixed,
        "missed_a_step": search.missed,
        "lacked_evidence": search.doubtful,
        "findings": findings,
    }
    return Section("explore", "Search", rows, data)
