"""The user's options, checked."""

import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.history.events import SuiteName
from conformance.paths import user_path
from conformance.rules import rules_of, select
from conformance.rules.core import PROFILES, Profile, Rule
from conformance.run.known_failures import load_known_failures
from pytest_csi_conformance import _OPTIONS

_CREDENTIAL = re.compile(r"(-[\w-]*|\w*)(password|token|secret)", re.IGNORECASE)
_NOT_REPEATED = ("rule", "report_dir", "known_failures", "require_complete")


@dataclass(frozen=True)
class Settings:
    given: Mapping[str, Any]
    """The options that the user set, by name with underscores: text, a list of it, or True."""
    profile: Profile
    time_scale: float
    known_failures: Mapping[str, str]

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Settings":
        for key, value in given.items():
            values = value if isinstance(value, list | tuple) else [value]
            if any(isinstance(text, str) and not text.strip() for text in values):
                raise UsageError(f"{flag(key)} is empty")
        profile = given.get("profile", "proposed").lower()
        if profile not in PROFILES:
            raise UsageError(f"--profile is {profile!r}; choose from {', '.join(PROFILES)}")
        known = given.get("known_failures")
        return cls(
            given,
            profile,
            _time_scale(given.get("time_scale", "1")),
            load_known_failures(Path(known)) if known else {},
        )

    def text(self, key: str) -> str | None:
        value: str | None = self.given.get(key)
        return value

    def many(self, key: str) -> list[str]:
        return list(self.given.get(key, ()))

    def path(self, key: str) -> Path | None:
        return user_path(self.given[key]) if key in self.given else None

    def selected(self, *suites: SuiteName) -> list[Rule]:
        """The rules of these suites that `--rule` leaves."""
        rules = list({rule.id: rule for suite in suites for rule in rules_of(suite)}.values())
        return select(self.many("rule"), rules) if "rule" in self.given else rules

    def shown(self, suite: SuiteName) -> dict[str, Any]:
        """The options for a report, less what may hold a password."""
        keys = {option.key for option in _OPTIONS if suite in option.suites} - {"channel"}
        shown = {key: value for key, value in self.given.items() if key in keys}
        if "hook" in shown:
            shown["hook"] = [
                re.sub(r"(?<=\S)\s+\S.*", " ...", hook, flags=re.S) for hook in shown["hook"]
            ]
        if "command" in shown:
            shown["command"] = without_passwords(shown["command"])
        return shown

    def again(self, suite: SuiteName, command: str = "") -> str:
        """The command that runs the same subject in the same way, without `--rule`."""
        words = ["csi-conformance", command or suite]
        for key, value in self.shown(suite).items():
            if key in _NOT_REPEATED:
                continue
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag(key)] if item is True else [flag(key), item]
        return shlex.join(words)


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


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _time_scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0.1 <= scale <= 100:
        raise UsageError(f"--time-scale is {text!r}; give a number from 0.1 to 100")
    return scale
