"""report.json. docs/schemas/report.schema.json describes it; within a version, keys only grow."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from conformance import __version__
from conformance.history.events import Doubt, Skip
from conformance.report.results import CaseResult, Report, RuleInCase, RuleResult

REPORT_VERSION = 1
_FINDINGS_LIMIT = 100


def report_json(report: Report) -> str:
    run = report.run
    document = {
        "version": REPORT_VERSION,
        "verdict": report.verdict,
        "exit_code": report.exit_code,
        "profile": run.profile,
        "suite": {"name": "csi-conformance", "version": __version__},
        "subject": asdict(run.subject),
        "versions": run.versions,
        "settings": run.settings,
        "again": run.again,
        "require_complete": run.require_complete,
        "interrupted": run.interrupted,
        "seconds": round(run.seconds, 3),
        "known_failures_that_passed": report.mended,
        "notes": report.notes,
        "rules": [_rule(result) for result in report.rules],
        "cases": [_case(case) for case in report.cases],
        "sections": {section.key: section.data for section in run.sections},
    }
    return json.dumps(_strict(document), indent=2) + "\n"


def case_files(case: CaseResult) -> list[str]:
    return ["history.jsonl", "subject.log", *case.record.files] if case.folder else []


def _rule(result: RuleResult) -> dict[str, Any]:
    return {
        "id": result.rule.id,
        "source": ", ".join(result.rule.source),
        "profile": result.rule.profile,
        "required": result.required,
        "outcome": result.outcome,
        "known_failure": result.known,
        "cases": [trial.case.name for trial in result.trials if trial.case.folder],
        "untested": result.untested,
        "results": [_trial(trial) for trial in result.trials],
    }


def _trial(trial: RuleInCase) -> dict[str, Any]:
    judgement = trial.judgement
    optional = {
        "reason": judgement.reason,
        "untested": judgement.untested,
        "known_failure": trial.known_failure,
        "finding_count": len(judgement.broken),
        "findings": [asdict(broken) for broken in judgement.broken[:_FINDINGS_LIMIT]],
    }
    return {
        "case": trial.case.name,
        "outcome": judgement.outcome,
        **{key: value for key, value in optional.items() if value},
    }


def _case(case: CaseResult) -> dict[str, Any]:
    history = case.record.history
    entry = {
        "name": case.name,
        "outcome": case.outcome,
        "rules": history.header.rules,
        "folder": case.folder,
        "files": case_files(case),
    }
    if case.folder is None:
        # With no history on disk, `check` needs these to come to the same verdict.
        entry["skips"] = [event.reason for event in history.events if isinstance(event, Skip)]
        entry["doubts"] = [event.reason for event in history.events if isinstance(event, Doubt)]
    if case.record.again:
        entry["again"] = case.record.again
    return entry


def _strict(value: object) -> object:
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
