"""What `explore` and `soak` share: they run on the attacher suite's stage, without pytest."""

import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.setup import prepare_environment
from conformance.cli.common import DEFAULT_REPORT_DIR, announce, given_options, suite_options
from conformance.errors import UsageError
from conformance.process.children import private_directory
from conformance.process.machine import machine_errors, require_room
from conformance.process.signals import uninterrupted
from conformance.report.results import CaseRecord, Report, Section
from conformance.rules import RULES, rules_of
from conformance.rules.core import Rule
from conformance.run.finish import describe_run, finish
from conformance.run.options import flag
from conformance.run.settings import Settings, open_settings
from conformance.run.suite import RunPlan

# Their best verdict is `partial`, so nothing could meet --require-complete.
_UNUSABLE = ("mock_control", "require_complete", "require_extended", "case", "long", "debug")
standalone_options = suite_options("attacher", without=_UNUSABLE)


@dataclass(frozen=True)
class Standalone:
    settings: Settings
    rules: Sequence[Rule]
    """Those that `--rule` leaves."""
    environment: Environment
    versions: Mapping[str, str]
    report_dir: Path
    began: float

    def exit_with(self, report: Report) -> NoReturn:
        announce(report, self.report_dir)
        sys.exit(report.exit_code)

    def save(
        self,
        again: str,
        cases: Iterable[CaseRecord],
        sections: Sequence[Section] = (),
        interrupted: bool = False,
        **own_settings: object,
    ) -> Report:
        run = describe_run(self.settings, self.environment.subject, rules_of("attacher"))
        run = replace(
            run,
            settings={**run.settings, **own_settings},
            selected={rule.id for rule in self.rules},
            scripted=False,
            narrow_by="--rule",
            versions=self.versions,
            again=again,
            interrupted=interrupted,
            seconds=time.monotonic() - self.began,
            sections=sections,
        )
        require_room(Path(tempfile.gettempdir()))
        return finish(run, cases, self.report_dir)


@contextmanager
def standalone(options: Mapping[str, Any], tidy: bool = False) -> Iterator[Standalone]:
    began = time.monotonic()
    stack = ExitStack()
    try:
        opening = open_settings(given_options(options), "attacher", report_dir=DEFAULT_REPORT_DIR)
        settings = stack.enter_context(opening)
        if unusable := [flag(key) for key in _UNUSABLE if key in settings.given]:
            raise UsageError(f"{unusable[0]} in the config file is not an option of this command")
        rules = [RULES[id] for id in settings.selected("attacher")]
        assert settings.report_dir
        plan = RunPlan(settings, stack.enter_context(private_directory()))
        with machine_errors():
            with settings.sources.locating_errors():
                environment, versions = prepare_environment(plan, stack)
            environment = replace(environment, tidy=tidy)
            yield Standalone(settings, rules, environment, versions, settings.report_dir, began)
    finally:
        with uninterrupted():
            stack.close()


def tell(text: str) -> None:
    click.echo(text, err=True)
