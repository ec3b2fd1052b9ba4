"""The options of one run. Its first process reads them, once, and hands this to the others."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from conformance.errors import UsageError
from conformance.history.events import SuiteName
from conformance.report.files import claimed
from conformance.report.results import KnownFailure
from conformance.rules import rules_of, select
from conformance.run.config_file import Sources, read_sources
from conformance.run.known_failures import load_known_failures
from conformance.run.options import OPTIONS, Given, Options, flag
from conformance.run.values import read_option, texts_of

_CREDENTIAL = re.compile(r"(-[\w-]*|\w*)(password|token|secret)", re.IGNORECASE)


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

    def selected(self, *suites: SuiteName) -> list[str]:
        """The IDs of the rules of these suites that `--rule` leaves."""
        rules = {rule.id: rule for suite in suites for rule in rules_of(suite)}
        return [rule.id for rule in select(self.rule or ["*"], rules.values())]

    def shown(self, suite: SuiteName) -> Given:
        """The options for a report, less what may hold a password."""
        return _shown(self.given, suite)

    def again(self, suite: SuiteName, *command: str) -> str:
        """The command that runs the same subject in the same way, without `--rule` or `--case`."""
        words = ["csi-conformance", *(command or [suite])]
        for key, value in _shown(self.sources.flags, suite).items():
            if OPTIONS[key].again and value is True:
                words.append(flag(key))
            elif OPTIONS[key].again:
                words += [word for text in texts_of(value) for word in (flag(key), text)]
        return shlex.join(words)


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


def _shown(given: Given, suite: SuiteName) -> Given:
    shown: dict[str, str | Sequence[str] | bool] = {}
    for key, value in given.items():
        option = OPTIONS[key]
        if suite not in option.suites or option.shown == "never":
            continue
        if option.shown == "hook":
            value = [re.sub(r"(?<=\S)\s+\S.*", " ...", t, flags=re.S) for t in texts_of(value)]
        if option.shown == "url":
            value = re.sub(r"(?<=//).*@|[?#].*", "", str(value), flags=re.S)
        elif option.shown == "command" and option.repeat:
            value = shlex.split(without_passwords(shlex.join(texts_of(value))))
        elif option.shown == "command":
            value = without_passwords(str(value))
        shown[key] = value
    return shown


def without_passwords(command: str) -> str:
    """Hide the values of flags and variables that are named like credentials."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    shown = []
    for previous, word in pairwise(["", *words]):
        name, equals, _ = word.partition("=")
        if previous.startswith("-") and _CREDENTIAL.fullmatch(previous):
            shown.append("...")
        elif equals and _CREDENTIAL.fullmatch(name):
            shown.append(f"{name}=...")
        else:  # A word may be a command in its turn, as after `sh -c`.
            shown.append(word if word == command else without_passwords(word))
    return command if shown == words else shlex.join(shown)
