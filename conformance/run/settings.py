"""The options of one run. Its first process reads them, once, and hands this to the others."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from conformance.errors import UsageError
from conformance.history.events import SuiteName
from conformance.report.files import claimed
from conformance.report.results import KnownFailure
from conformance.rules import rules_of, select
from conformance.run.config_file import Sources, read_sources
from conformance.run.known_failures import load_known_failures
from conformance.run.options import OPTIONS, Given, Options, flag
from conformance.run.shown import flags_for_shell, hidden_values, shown_options
from conformance.run.values import read_option


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    sources: Sources
    known: Mapping[str, KnownFailure]
    """The entries of the known-failures file."""

    @classmethod
    def parse(cls, flags: Given, *suites: SuiteName) -> Self:
        return cls.read(read_sources(flags, suites))

    @classmethod
    def read(cls, sources: Sources) -> Self:
        given = sources.given
        with sources.locating_errors():
            values = {key: read_option(key, given[key]) for key in given}
            _check_combination(given)
        values |= {key: read_option(key, None) for key in OPTIONS if key not in given}
        path = values["known_failures"]
        return cls(**values, sources=sources, known=load_known_failures(path) if path else {})

    @property
    def given(self) -> Given:
        """What the flags and the config file set, as typed."""
        return self.sources.given

    @property
    def hidden(self) -> tuple[str, ...]:
        """The values in the options that may be credentials."""
        return hidden_values(self.given)

    def selected(self, *suites: SuiteName) -> list[str]:
        """The IDs of the rules of these suites that `--rule` leaves."""
        rules = {rule.id: rule for suite in suites for rule in rules_of(suite)}
        return [rule.id for rule in select(self.rule or ["*"], rules.values())]

    def shown(self, suite: SuiteName) -> Given:
        """The options for a report, less what may hold a password."""
        return shown_options(self.given, suite)

    def again(self, suite: SuiteName, *command: str) -> str:
        """The command that runs the same subject in the same way, without `--rule` or `--case`."""
        start = shlex.join(["csi-conformance", *(command or [suite])])
        return " ".join([start, *flags_for_shell(self.sources.flags, suite)])


@contextmanager
def open_settings(flags: Given, *suites: SuiteName, report_dir: str = "") -> Iterator[Settings]:
    """Read the options, and hold the report's folder, which is `report_dir` unless they name one.

    The old report goes first, so that its verdict does not outlive a run with a wrong option.
    """
    sources = read_sources(flags, suites, {"report_dir": report_dir} if report_dir else {})
    with claimed(str(sources.given.get("report_dir", ""))):
        yield Settings.read(sources)


def _check_combination(given: Given) -> None:
    for key in given:
        option = OPTIONS[key]
        if clash := [other for other in option.excludes if other in given]:
            raise UsageError(f"{flag(key)} and {flag(clash[0])} cannot be used together")
        if option.requires and given.keys().isdisjoint(option.requires):
            raise UsageError(f"{flag(key)} needs {' or '.join(map(flag, option.requires))}")
