"""The one way in which a run ends, whichever command made its histories."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from conformance.history.events import Subject
from conformance.report.files import write_report
from conformance.report.results import CaseRecord, Report, Run, build_report
from conformance.rules.core import Rule
from conformance.run.settings import Settings


def describe_run(settings: Settings, subject: Subject, rules: Sequence[Rule]) -> Run:
    """What the options say about a run. `rules` are those that its verdict covers."""
    return Run(
        subject=subject,
        profile=settings.profile,
        rules=rules,
        settings=settings.shown(subject.kind),
        again=settings.again(subject.kind),
        labels=settings.label,
        date=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        known_failures=settings.known,
        allow_partial=settings.allow_partial,
        require_complete=settings.require_complete,
        require_extended=settings.require_extended,
    )


def finish(run: Run, cases: Iterable[CaseRecord], folder: Path | None) -> Report:
    """Judge the histories, come to a verdict, and write the report if there is a folder for it."""
    report = build_report(run, cases)
    if folder:
        write_report(report, folder)
    return report
