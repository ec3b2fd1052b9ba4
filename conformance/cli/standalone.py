"""What `explore` and `soak` share: they run on the attacher suite's stage, without pytest."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.setup import open_environment, prepare
from conformance.cli.suites import given_options, suite_options
from conformance.process.children import private_directory
from conformance.process.signals import uninterrupted
from conformance.report.files import forget_old_report, write_report
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.results import CaseRecord, Run, Section, build_report
from conformance.rules import rules_of
from conformance.rules.core import Rule
from conformance.run.settings import Settings

# Their best verdict is `partial`, so nothing could meet --require-complete.
standalone_options = suite_options("attacher", without=("mock_control", "require_complete"))


@dataclass(frozen=True)
class Standalone:
    settings: Settings
    rules: Sequence[Rule]
    environment: Environment
    versions: Mapping[str, str]
    report_dir: Path
    began: float

    def finish(
        self,
        again: str,
        cases: Iterable[CaseRecord],
        sections: Sequence[Section] = (),
        interrupted: bool = False,
        **own_settings: object,
    ) -> NoReturn:
        settings, cases = self.settings, list(cases)
        run = Run(
            self.environment.subject,
            settings.profile,
            rules_of("attacher"),
            settings.shown("attacher") | own_settings,
            self.versions,
            again,
            interrupted=interrupted,
            seconds=time.monotonic() - self.began,
            sections=sections,
        )
        report = build_report(run, cases)
        if settings.known_failures:
            # Only the scripted cases can show that a known failure has been mended.
            failed = {result.rule.id for result in report.rules if result.outcome == "fail"}
            known = {
                key: why
                for key, why in settings.known_failures.items()
                if key.partition("/")[0].casefold() in failed
            }
            report = build_report(replace(run, known_failures=known), cases)
        write_report(report, self.report_dir)
        click.echo(summary_text(report, use_color(sys.stdout)), color=True)
        click.echo(f"Report: {self.report_dir / 'report.html'}")
        sys.exit(report.exit_code)


@contextmanager
def standalone(options: Mapping[str, Any]) -> Iterator[Standalone]:
    began = time.monotonic()
    given = given_options(options)
    forget_old_report(given["report_dir"])
    settings = Settings.parse(given)
    rules = settings.selected("attacher")
    report_dir = settings.path("report_dir")
    assert report_dir
    stack = ExitStack()
    try:
        directory = stack.enter_context(private_directory())
        prepared = prepare(settings, directory, stack)
        environment = open_environment(settings, prepared, directory, stack)
        yield Standalone(settings, rules, environment, prepared.versions, report_dir, began)
    finally:
        with uninterrupted():
            stack.close()


def tell(text: str) -> None:
    click.echo(text, err=True)
