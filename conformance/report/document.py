"""report.json: the one model that writes it, reads it back and gives its schema.

To regenerate the schema: `python -m conformance.report.document > docs/schemas/report.schema.json`.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from conformance.history.events import PUBLISH, UNPUBLISH, Call, Doubt, Gap, History, Skip, Subject
from conformance.report.results import (
    CSI_VERSION,
    CaseResult,
    Report,
    RuleInCase,
    RuleResult,
    Verdict,
)
from conformance.report.wording import caveats, not_covered
from conformance.rules.core import Broken, Profile
from conformance.rules.judge import Outcome
from conformance.version import __version__

REPORT_VERSION = 1
_FINDINGS_LIMIT = 100


class _SavedModel(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class SavedResult(_SavedModel):
    """What one case says about one rule. Empty keys are left out."""

    case: str
    outcome: Outcome
    reason: str = ""
    """Why it is inconclusive, or why the rule does not apply."""
    untested: Sequence[str] = ()
    """Why some or all of the case was not tested."""
    known_failure: str = ""
    """The reason from the known-failures file."""
    finding_count: int = 0
    findings: Sequence[Broken] = ()
    """The first 100. Position 0 of a history is line 2 of its history.jsonl."""


class SavedRule(_SavedModel):
    id: str
    source: str
    """Where the rule comes from. Several sources are joined by a comma and a space."""
    profile: Profile
    """The most lenient profile that requires it."""
    required: bool
    """Whether the run's profile requires it. A fail that is not required is a warning."""
    extended: bool = False
    """Whether it may go untested without changing the verdict."""
    outcome: Outcome
    """The worst of its results. A skip with nothing untested means that it does not apply."""
    known_failure: bool
    """It failed, and only where the known-failures file says so."""
    cases: Sequence[str]
    """The names of its cases that ran."""
    untested: Sequence[str]
    """Why some or all of it was not tested."""
    gaps: Sequence[Gap] = ()
    """The kinds of those reasons. Only set-up and scope make a verdict partial."""
    results: Sequence[SavedResult]


class SavedCase(_SavedModel):
    name: str
    outcome: Outcome
    rules: Sequence[str]
    """The rules that its history names."""
    folder: str | None
    """`cases/NAME`, relative to report.json. Null if the case did not run."""
    files: Sequence[str]
    """The files in its folder."""
    attempts: int = 1
    """How often it ran. More than once means that an attempt lacked evidence."""
    calls: Mapping[str, int] | None = None
    """How many publishes and unpublishes the subject made that met no fault, by method."""
    skips: Sequence[str] = ()
    """If it did not run: why it was left out."""
    gaps: Sequence[Gap] = ()
    """The kind of each of `skips`."""
    doubts: Sequence[str] = ()
    """If it did not run: why it was not reached."""
    again: str = ""
    """A command that replays this very case."""


class SavedReport(_SavedModel):
    """Within one version, keys are added but never removed or given a new meaning.

    Ignore those that you do not know.
    """

    model_config = ConfigDict(title="csi-conformance report.json")

    version: Literal[1]
    verdict: Verdict
    exit_code: Literal[0, 1, 3]
    """What the verdict, the known failures, --allow-partial and the --require options come to."""
    profile: Profile
    suite: Mapping[str, str]
    """The `name` and `version` of csi-conformance."""
    subject: Subject
    """`version` may be "unknown", and `self_test` marks a built-in subject. `command` and
    `checksum` are set if the suite started it, `image` and `digest` with --image."""
    date: str = ""
    """When the run ended, in UTC. Empty if `check` does not know."""
    labels: Mapping[str, str] = {}
    csi_version: str = ""
    not_covered: Sequence[str] = ()
    """What the verdict says nothing about."""
    versions: Mapping[str, str]
    """Of the control plane, where there is one: kubernetes, etcd."""
    settings: Mapping[str, Any]
    """The options of the run."""
    again: str
    """The command that repeats the run. It may be empty."""
    require_complete: bool
    require_extended: bool = False
    allow_partial: bool = False
    extended_untested: Sequence[str] = ()
    """The required extended rules that were not tested in full."""
    caveats: str = ""
    """What the verdict's line says beside the verdict, such as volumes left behind."""
    interrupted: bool
    """The run ended early, so it is neither conformant nor partial."""
    seconds: float
    known_failures_that_passed: Sequence[str]
    """Entries of the known-failures file. Any of them makes the exit code 1."""
    notes: Sequence[str]
    """Remarks for people."""
    rules: Sequence[SavedRule]
    """Every rule that the verdict covers."""
    cases: Sequence[SavedCase]
    """Every case, whether or not it ran."""
    own_tests: Sequence[SavedCase] = ()
    """The user's own tests. They do not change the verdict."""
    sections: Mapping[str, Mapping[str, Any]]
    """Figures of one command, such as a soak's, by key."""


def report_json(report: Report) -> str:
    run = report.run
    document = SavedReport(
        version=1,
        verdict=report.verdict,
        exit_code=report.exit_code,
        profile=run.profile,
        suite={"name": "csi-conformance", "version": __version__},
        subject=run.subject,
        date=run.date,
        labels=_strict(run.labels),
        csi_version=CSI_VERSION,
        not_covered=not_covered(report),
        versions=_strict(run.versions),
        settings=_strict(run.settings),
        again=run.again,
        require_complete=run.require_complete,
        require_extended=run.require_extended,
        allow_partial=run.allow_partial,
        extended_untested=report.untested("extended"),
        caveats=caveats(report).removeprefix("; "),
        interrupted=run.interrupted,
        seconds=round(run.seconds, 3),
        known_failures_that_passed=report.mended,
        notes=report.notes,
        rules=[_rule(result) for result in report.rules],
        cases=[_case(case) for case in report.cases],
        own_tests=[_case(test) for test in report.own_tests],
        sections=_strict({section.key: section.data for section in run.sections}),
    )
    return json.dumps(_strict(document.model_dump(exclude_unset=True)), indent=2) + "\n"


def _rule(result: RuleResult) -> SavedRule:
    return SavedRule(
        id=result.rule.id,
        source=", ".join(result.rule.source),
        profile=result.rule.profile,
        required=result.required,
        extended=result.rule.extended,
        outcome=result.outcome,
        known_failure=result.known,
        cases=[trial.case.name for trial in result.trials if trial.case.folder],
        untested=result.untested,
        gaps=sorted({gap.gap for gap in result.gaps}),
        results=[_result(trial) for trial in result.trials],
    )


def _result(trial: RuleInCase) -> SavedResult:
    judgement = trial.judgement
    optional = _unless_empty(
        reason=judgement.reason,
        untested=judgement.untested,
        known_failure=trial.known_failure,
        finding_count=len(judgement.broken),
        findings=judgement.broken[:_FINDINGS_LIMIT],
    )
    return SavedResult(case=trial.case.name, outcome=judgement.outcome, **optional)


def _case(case: CaseResult) -> SavedCase:
    history = case.record.history
    optional = _unless_empty(again=case.record.again)
    if case.folder is None:
        # With no history on disk, `check` needs these to come to the same verdict.
        skips = [event for event in history.events if isinstance(event, Skip)]
        optional["skips"] = [skip.reason for skip in skips]
        optional["gaps"] = [skip.gap for skip in skips]
        optional["doubts"] = [event.reason for event in history.events if isinstance(event, Doubt)]
    return SavedCase(
        name=case.name,
        outcome=case.outcome,
        rules=history.header.rules,
        folder=case.folder,
        files=["history.jsonl", "subject.log", *case.record.files] if case.folder else [],
        attempts=case.attempts,
        calls=_calls(history) if case.folder else None,
        **optional,
    )


def _calls(history: History) -> dict[str, int]:
    """Calls that meet a fault are left out: how many do so depends on timing."""
    calls = (event for event in history.events if isinstance(event, Call))
    own = (call.rpc for call in calls if call.caller != "suite" and not call.fault)
    return dict(Counter(rpc for rpc in own if rpc in (PUBLISH, UNPUBLISH)))


def _unless_empty(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _strict(value: object) -> Any:
    """Only what every JSON parser accepts: no NaN, and no lone surrogate."""
    if isinstance(value, Mapping):
        return {str(_strict(key)): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, bool | int | float):
        return value
    return str(value).encode(errors="backslashreplace").decode()


def schema_text() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | SavedReport.model_json_schema(), indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
