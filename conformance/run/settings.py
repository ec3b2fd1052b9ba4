"""The options of one run: read from what the user typed, checked, and put back into words."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from conformance.errors import UsageError
from conformance.history.events import SuiteName
from conformance.paths import user_path
from conformance.report.results import KnownFailure
from conformance.rules import rules_of, select
from conformance.rules.core import PROFILES
from conformance.run.config_file import with_config
from conformance.run.known_failures import load_known_failures
from conformance.run.options import OPTIONS, Given, Options, flag

_CREDENTIAL = re.compile(r"(-[\w-]*|\w*)(password|token|secret)", re.IGNORECASE)


@dataclass(frozen=True)
class Settings(Options):
    given: Given = field(default_factory=dict)
    """From the flags and the config file."""
    flags: Given = field(default_factory=dict)
    known: Mapping[str, KnownFailure] = field(default_factory=dict)
    """The entries of the known-failures file."""

    @classmethod
    def parse(cls, flags: Given, *suites: SuiteName) -> Self:
        given = with_config(flags, suites)
        values = {key: _read(key, value) for key, value in given.items()}
        if path := values.get("known_failures"):
            values["known"] = load_known_failures(path)
        return cls(**values, given=given, flags=flags)

    @property
    def labels(self) -> dict[str, str]:
        return {key.strip(): value for key, _, value in (t.partition("=") for t in self.label)}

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
        for key, value in _shown(self.flags, suite).items():
            if OPTIONS[key].repeated and value is True:
                words.append(flag(key))
            elif OPTIONS[key].repeated:
                words += [word for text in _texts(value) for word in (flag(key), text)]
        return shlex.join(words)


def _shown(given: Given, suite: SuiteName) -> Given:
    shown: dict[str, str | Sequence[str] | bool] = {}
    for key, value in given.items():
        option = OPTIONS[key]
        if suite not in option.suites or option.shown == "never":
            continue
        if option.shown == "hook":
            value = [re.sub(r"(?<=\S)\s+\S.*", " ...", t, flags=re.S) for t in _texts(value)]
        if option.shown == "url":
            value = re.sub(r"(?<=//).*@|[?#].*", "", str(value), flags=re.S)
        elif option.shown == "command" and option.kind == "many":
            value = shlex.split(without_passwords(shlex.join(_texts(value))))
        elif option.shown == "command":
            value = without_passwords(str(value))
        shown[key] = value
    return shown


def pytest_arguments(given: Given) -> list[str]:
    arguments = [flag(key, "csi-") for key, value in given.items() if value is True]
    return arguments + [f"{flag(key, 'csi-')}={t}" for key in given for t in _texts(given[key])]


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


def _texts(value: str | Sequence[str] | bool) -> Sequence[str]:
    if isinstance(value, bool):
        return ()
    return [value] if isinstance(value, str) else value


def _read(key: str, value: Any) -> Any:
    if not all(text.strip() for text in _texts(value)):
        raise UsageError(f"{flag(key)} is empty")
    if key == "label" and not all(re.match(r"\s*[^=\s][^=]*=", text) for text in value):
        raise UsageError("--label takes KEY=VALUE")
    if key == "profile":
        if value.lower() not in PROFILES:
            raise UsageError(f"--profile is {value!r}; choose from {', '.join(PROFILES)}")
        return value.lower()
    match OPTIONS[key].kind:
        case "path":
            return user_path(value)
        case "many":
            return tuple(value)
        case "number":
            return _factor(key, value)
    return value


def _factor(key: str, text: str) -> float:
    try:
        factor = float(text)
    except ValueError:
        factor = math.nan
    if not 0.1 <= factor <= 100:
        raise UsageError(f"{flag(key)} is {text!r}; give a number from 0.1 to 100")
    return factor
