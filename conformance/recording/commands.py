"""A user's command, as a report may show it: with only the values that are known to be harmless."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from conformance.process.programs import starts_another_program
from mockdriver.support.credentials import is_harmless, split_url

_SHELL_WORD = re.compile(
    r"""[;&|()<>]+|(?:[^\s'"\\;&|()<>]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|\S.*""", re.S
)
_WORD = re.compile(r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|\S.*""", re.S)
_FLAG = re.compile(r"--?[a-z][a-z_.-]*|--[a-z]+(\d\d?s?)?([A-Z_.-][a-z][a-z0-9]*)*|-[A-Z]|--?")
_ASSIGNMENT = re.compile(r"(--?[A-Za-z][\w.-]*|[A-Z_][A-Z0-9_]*|[a-z][a-z_.-]*)=(?!=*$)", re.A)
_SCRIPT_FLAG = re.compile(r"-[a-z]*c")
_SHELL = re.compile(r"(ba|da|z|a)?sh")
_SHELL_SYNTAX = re.compile(r"[;&|()<>]+|\$(\{\w+\}|[A-Z_][A-Z0-9_]*|[\d@*])")
_MODULE = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)*")
_SUBCOMMANDS = {"serve", "run", "exec", "start", "controller", "node", "all"}
# No command can hold a NUL.
_GAP = re.compile("\0(\\w+)\0")


@dataclass(frozen=True)
class Masked:
    template: str
    """The text, with the name of a shell variable between NULs for each hidden value."""
    hidden: tuple[str, ...] = field(default=(), repr=False)

    @property
    def shown(self) -> str:
        return _GAP.sub("...", self.template)

    @property
    def for_shell(self) -> str:
        """One word of a shell's command line. The shell names any variable that is not set."""
        pieces = _GAP.split(self.template)
        return "".join(
            f'"${{{piece}:?}}"' if position % 2 else shlex.quote(piece)
            for position, piece in enumerate(pieces)
            if piece or len(pieces) == 1
        )


class Masker:
    """Use one for all the options of a command line, so that each value has its own variable."""

    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        self._hidden: list[str] = []

    def command(self, text: str, head: str = "", known: Sequence[str] = ()) -> Masked:
        """`known` has further words that are harmless. What stays is spelt as it was typed."""
        return self._result(head + self._command(text, {*known, *_SUBCOMMANDS}, _WORD))

    def arguments(self, words: Sequence[str]) -> list[Masked]:
        """Words that follow a program, each given by itself."""
        masked = []
        for previous, word in pairwise(["", *words]):
            head, value, name = _split(previous, word)
            masked.append(self._result(word) if value is None else self.value(name, value, head))
        return masked

    def value(self, name: str, value: str, head: str = "") -> Masked:
        """`head` is text that stands before the value."""
        return self._result(head + (value if is_harmless(name, value) else self._gap(name, value)))

    def url(self, name: str, url: str) -> Masked:
        return self._result(self._gap(name, url) if split_url(url)[1] else url)

    def _result(self, template: str) -> Masked:
        hidden, self._hidden = tuple(self._hidden), []
        return Masked(template, hidden)

    def _command(self, text: str, known: set[str], words: re.Pattern[str]) -> str:
        previous, program = "", ""

        def mask(match: re.Match[str]) -> str:
            nonlocal previous, program
            typed = match[0]
            before, previous = previous, _unquoted(typed)
            word = previous
            head, value, name = _split(before, word)
            if not word.strip():  # A backslash at the end of a line.
                previous = before
                return typed
            if words is _SHELL_WORD and value and _SHELL_SYNTAX.fullmatch(value):
                program = program if "$" in value else ""
                return typed
            if _SHELL.fullmatch(program) and _SCRIPT_FLAG.fullmatch(before):
                script = self._command(word, known, _SHELL_WORD)
                return typed if script == word else _quoted(script, word)
            if not head and (not program or starts_another_program(program)):
                if shutil.which(word) or not (before or "=" in word):
                    program = Path(word).name
                    return typed
                if before == "-m" and _MODULE.fullmatch(word):
                    return typed
            if value is None or value in known or is_harmless(name, value):
                return typed
            if os.path.isfile(value):  # noqa: PTH113 (Path raises if the name is too long)
                return typed
            return _quoted(head + self._gap(name, value), word)

        return words.sub(mask, text)

    def _gap(self, name: str, value: str) -> str:
        self._hidden.append(value)
        if value not in self._variables:
            self._variables[value] = self._variable_for(name, value)
        return f"\0{self._variables[value]}\0"

    def _variable_for(self, name: str, value: str) -> str:
        """One that holds the value already, so that the command runs as it is; or a new one."""
        stem = re.sub(r"\W", "_", name, flags=re.A).strip("_").upper()
        stem = stem if stem[:1].isalpha() else "ARGUMENT"
        holders = [n for n, v in os.environ.items() if v == value and re.fullmatch(r"\w+", n, re.A)]
        if holders:
            return stem if stem in holders else holders[0]
        # The prefix avoids those that a shell sets for itself, such as PWD and UID.
        stem = f"MY_{stem}"
        variable, number = stem, 1
        while variable in os.environ or variable in self._variables.values():
            number += 1
            variable = f"{stem}_{number}"
        return variable


def _split(previous: str, word: str) -> tuple[str, str | None, str]:
    """The part of a word that is a name, its value if it has one, and the name of that value."""
    after_flag = previous.startswith("-") and _FLAG.fullmatch(previous)
    if _FLAG.fullmatch(word) or (word.endswith("=") and _FLAG.fullmatch(word[:-1])):
        return word, None, ""
    if (named := _ASSIGNMENT.match(word)) and not (after_flag and is_harmless(previous, word)):
        return named[0], word[named.end() :], named[1]
    return "", word, previous if after_flag else ""


def _unquoted(typed: str) -> str:
    try:
        return "".join(shlex.split(typed))
    except ValueError:
        return typed


def _quoted(template: str, word: str) -> str:
    """Quote a masked word so that it stays one word once a shell has filled in the values."""
    if shlex.quote(word) == word:
        return template
    if "'" not in word:
        return f"'{template}'"
    return '"' + re.sub(r'(["\\])', r"\\\1", template) + '"'
