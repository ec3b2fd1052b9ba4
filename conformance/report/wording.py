"""What every format says about a report, so that they all say the same."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from conformance.history.events import Gap, Subject
from conformance.report.narration import Line
from conformance.report.results import (
    CSI_VERSION,
    DESELECTED,
    NO_CASE,
    CaseResult,
    Report,
    RuleInCase,
    RuleResult,
    Run,
)
from conformance.report.text import clipped, counted, listed, untagged
from conformance.rules.core import HARMS, Rule
from conformance.rules.judge import worst
from conformance.version import __version__

_MESSAGE_LIMIT = 1000
_OPTION = r"--hook [\w-]+|--[a-z][\w-]*"
OWN_TESTS = "Your own tests, which do not change the verdict"
LABELS = ("fail", "inconclusive", "known", "warn", "untested", "pass", "n/a")
"""What people see in place of an outcome, in the order of what needs their attention."""


@dataclass(frozen=True)
class Problem:
    """A rule that failed or lacks evidence, told through one case."""

    label: str
    rule: Rule
    case: str
    text: str
    proof: list[Line] = field(default_factory=list)
    left_out: int = 0
    again: str = ""
    other_cases: list[str] = field(default_factory=list)
    known_failure: str | None = None

    @property
    def headline(self) -> str:
        word = "KNOWN FAILURE" if self.label == "known" else self.label.upper()
        return f"{word} {self.rule.id} ({self.rule.harm}; required by: {self.rule.profile})"


def problems(report: Report) -> list[Problem]:
    found = [problem for result in report.rules for problem in problems_of(report, result)]
    return sorted(found, key=lambda p: (LABELS.index(p.label), HARMS.index(p.rule.harm)))


def problems_of(report: Report, result: RuleResult) -> list[Problem]:
    """At most three: the new failure, the known one, and the lack of evidence."""
    failed = result.having("fail")
    groups = (
        [trial for trial in failed if trial.known_failure is None],
        [trial for trial in failed if trial.known_failure is not None],
        result.having("inconclusive"),
    )
    return [_told_through(report, trials) for trials in groups if trials]


def _again(run: Run, case: str, rule: str) -> str:
    """The run's command, narrowed to one failure."""
    narrowing = [run.narrow_by, case if run.narrow_by == "--case" else rule]
    hidden = re.search(r"[ =]\.\.\.(['\" ]|$)", run.again)
    advice = "  # fill in each ..., or keep the options in a --config file" if hidden else ""
    return run.again and f"{run.again} {shlex.join(narrowing)}{advice}"


def _told_through(report: Report, trials: list[RuleInCase]) -> Problem:
    # A case that ran, and the plainest of those.
    told = min(trials, key=lambda trial: (not trial.case.folder, len(trial.judgement.broken)))
    case, judgement, rule = told.case, told.judgement, told.judgement.rule
    problem = Problem(
        "inconclusive",
        rule,
        case.name,
        f"No verdict: {sentence(judgement.reason, capital=False)} {requirement(rule)}",
        again=case.record.again or _again(report.run, case.name, rule.id),
        other_cases=[trial.case.name for trial in trials if trial is not told],
    )
    if not judgement.broken:
        return problem
    first, *rest = judgement.broken
    text = f"{sentence(first.message)} {sentence(rule.consequence)}"
    if rest:
        text += f" This case has {counted(len(rest), 'more finding')}."
    word = "fail" if rule.required_by(report.run.profile) else "warn"
    proof, left_out = case.narrator.proof(first)
    return replace(
        problem,
        label=word if told.known_failure is None else "known",
        text=text,
        proof=proof,
        left_out=left_out,
        known_failure=told.known_failure,
    )


def label(result: RuleResult) -> str:
    if result.outcome == "fail":
        return "known" if result.known else "fail" if result.required else "warn"
    if result.outcome == "skip":
        return "untested" if result.untested else "n/a"
    return result.outcome


def case_label(report: Report, case: CaseResult) -> str:
    """Its outcome, or "warn" if only rules that the profile does not require had trouble."""
    if case.outcome in ("pass", "skip") or case.record.history.header.own_test:
        return case.outcome
    required = worst(j for j in case.judgements if j.rule.required_by(report.run.profile))
    return required if required in ("fail", "inconclusive") else "warn"


def detail(result: RuleResult) -> str:
    """A few words to stand beside a rule's label."""
    tried = len(result.trials) - len(result.having("skip"))
    parts = []
    if result.outcome == "pass":
        parts.append(counted(tried, "case"))
    elif result.outcome == "skip" and not result.untested:
        parts.append(clipped(result.trials[0].judgement.reason, _MESSAGE_LIMIT))
    if failed := len(result.having("fail")):
        parts.append(f"{failed:,} of {counted(tried, 'case')} failed")
    if unsure := len(result.having("inconclusive")):
        parts.append(f"{unsure:,} of {counted(tried, 'case')} lacked evidence")
    if result.untested and result.outcome not in ("skip", "fail"):
        parts.append("partly untested")
    if result.rule.extended:
        parts.append("extended")
    if not result.required:
        parts.append("not required")
    return ", ".join(parts)


def failures_first(report: Report) -> list[RuleResult]:
    order = ("fail", "inconclusive", "known", "warn", "pass", "untested", "n/a")
    shown = [result for result in report.rules if not result.deselected]
    return sorted(shown, key=lambda r: (order.index(label(r)), HARMS.index(r.rule.harm)))


def counts(report: Report) -> dict[str, int]:
    """How many rules have each label. An extended rule that was not tested is not among them."""
    shown = (r for r in report.rules if r.outcome != "skip" or not r.lacks("extended"))
    found = Counter(map(label, shown))
    return {word: found[word] for word in LABELS if found[word]}


def tally(report: Report) -> str:
    return ", ".join(f"{count} {word}" for word, count in counts(report).items()) or "no rules"


def untested(report: Report) -> dict[str, list[str]]:
    """Each reason, with the rules that it kept from being tested in full."""
    reasons = _by_reason(report, "set-up", "scope")
    narrowed = {id for why in (DESELECTED, NO_CASE) for id in reasons.pop(sentence(why), ())}
    if narrowed:
        reasons[f"This run left out some or all cases of {counted(len(narrowed), 'rule')}."] = []
    return reasons


def not_covered(report: Report) -> list[str]:
    """What the verdict says nothing about: in this run, and then in any run of its suite."""
    return [*optional_gaps(report), *report.run.not_covered]


def optional_gaps(report: Report) -> list[str]:
    reasons = _by_reason(report, "extended", "long")
    if report.untested("scope"):  # Then `untested` says that the run was narrowed.
        for why in (DESELECTED, NO_CASE):
            reasons.pop(sentence(why), None)
    return [f"{listed(rules)}: {reason}" for reason, rules in reasons.items()]


def _by_reason(report: Report, *kinds: Gap) -> dict[str, list[str]]:
    reasons: dict[str, list[str]] = {}
    for result in report.rules:
        for gap in result.gaps:
            if gap.gap in kinds and result.outcome != "fail":
                reasons.setdefault(sentence(gap.reason), []).append(result.rule.id)
    return reasons


def grounds(report: Report) -> str:
    """Why the verdict is what it is."""
    unsure = [result.rule.id for result in report.required if result.having("inconclusive")]
    parts = []
    if failed := [result.rule.id for result in report.failed]:
        parts.append(f"{counted(len(failed), 'required rule')} failed: {listed(failed)}.")
        if all(result.known for result in report.failed):
            parts.append("Each is a known failure.")
    if report.run.interrupted:
        parts.append("The run was interrupted.")
    if unsure:
        parts.append(f"{counted(len(unsure), 'required rule')} lacked evidence: {listed(unsure)}.")
    if report.lacks_evidence and not parts:
        parts.append("No rule was put to the test.")
    if report.verdict == "partial":
        partly = counted(len(report.untested("set-up", "scope")), "required rule")
        parts.append(f"{partly} went untested, in whole or in part. None was broken.")
    return " ".join(parts) or "Every required rule about the subject passed."


def advice(report: Report) -> list[str]:
    """If untested rules are all that makes the exit code 3: what to do about that."""
    if report.exit_code != 3 or report.lacks_evidence:
        return []
    refused = [gap for result in report.rules for gap in report.refused(result)]
    kinds, lines = {gap.gap for gap in refused}, []
    if options := _options_named(gap.reason for gap in refused if gap.gap == "set-up"):
        lines.append(f"To test the rest, add or change: {', '.join(options)}.")
    if kinds - {"extended"}:
        lines.append(
            "--require-complete does not allow an untested rule."
            if report.run.require_complete
            else "To exit with 0 on what was tested, pass --allow-partial."
        )
    if "extended" in kinds:
        lines.append("--require-extended does not allow an untested extended rule.")
    return lines


def _options_named(reasons: Iterable[str]) -> list[str]:
    """The options of each reason's first alternative, those that most rules wait for first."""
    firsts = (reason.partition(", or ")[0] for reason in reasons)
    found = Counter(name for text in firsts for name in re.findall(_OPTION, text))
    return [name for name, _ in found.most_common()]


def caveats(report: Report) -> str:
    """What stands on the verdict's own line, each part after a semicolon."""
    parts = [section.caveat for section in report.run.sections if section.caveat]
    failures = (trial.judgement for result in report.failed for trial in result.trials)
    if blamed := sorted({b.blame for judgement in failures for b in judgement.broken if b.blame}):
        parts.append(f"to blame: the {' and the '.join(blamed)}")
    return "".join(f"; {part}" for part in parts)


def notices(report: Report) -> list[str]:
    """What a reader must not miss, whatever the verdict."""
    found = [
        f"The known failure {entry} passed, so the exit code is 1. Remove it from the file."
        for entry in report.mended
    ]
    found += report.notes
    if report.run.subject.self_test:
        found.append(
            "This was a self-test: its subject is built into csi-conformance, so the verdict "
            "says nothing about your attacher or driver."
        )
    return found


def ran(report: Report) -> str:
    cases = sum(bool(case.folder) and case.outcome != "skip" for case in report.cases)
    return counted(cases, "case") + (f" in {report.run.seconds:.1f} s" * bool(report.run.seconds))


def facts(report: Report) -> list[tuple[str, str]]:
    run, subject = report.run, report.run.subject
    names = {"kubernetes": "Kubernetes"}
    retried = [case for case in report.cases if case.attempts > 1]
    rows = [
        ("Subject", title(subject)),
        ("Command", subject.command),
        ("Image", subject.image),
        ("Digest", subject.digest),
        ("Checksum", subject.checksum),
        *run.labels.items(),
        ("Date", run.date),
        ("CSI", f"v{CSI_VERSION}"),
        ("Suite", f"{subject.kind}, csi-conformance {__version__}"),
        ("Profile", run.profile),
        *((names.get(name, name), version) for name, version in run.versions.items()),
        ("Ran", ran(report)),
        ("Retried", listed([f"{c.name} ({c.attempts} attempts)" for c in retried])),
    ]
    return [(name, clipped(value, 2000)) for name, value in rows if value]


def own_tests(report: Report) -> list[tuple[str, str]]:
    return [(test.outcome, test.name) for test in report.own_tests]


def settings(report: Report) -> list[tuple[str, str]]:
    return [
        (name, ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
        for name, value in report.run.settings.items()
        if value not in (None, "", [], (), {}) and name != "label"
    ]


def title(subject: Subject) -> str:
    version = "" if subject.version == "unknown" else subject.version
    return clipped(subject.name if version in subject.name else f"{subject.name} {version}", 200)


def requirement(rule: Rule) -> str:
    aside = rule.statement.startswith(("after ", "on ", "once ", "with "))
    return sentence(f"The {rule.side} must{',' * aside} {rule.statement}")


def sentence(text: str, capital: bool = True) -> str:
    text = clipped(untagged(text.strip()), _MESSAGE_LIMIT)
    # A first word such as `vol-1` or `detachError` is a name, and stays as it is.
    first = text.partition(" ")[0].rstrip(",:;")
    if capital and first.isalpha() and first.islower():
        text = text[0].upper() + text[1:]
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."
