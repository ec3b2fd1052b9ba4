"""The `--config` file: YAML with the options' names as keys."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.paths import user_path
from conformance.process.commands import split_command
from conformance.process.programs import starts_another_program
from conformance.report.text import printable
from conformance.run.options import OPTIONS, Given, Option
from mockdriver.support.inputs import Document, InputError, Location, load_document
from mockdriver.support.spelling import choose, fold

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KEYS = [key.replace("_", "-") for key in OPTIONS if key != "config"]


@dataclass(frozen=True)
class Sources:
    """The options as typed, and where each came from."""

    flags: Given = field(repr=False)
    given: Given = field(repr=False)
    """The flags, on top of the config file."""
    lines: Mapping[Location, int] = field(default_factory=dict)
    """Of the config file's keys."""

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Put the file and line before an error that starts with an option which the file set."""
        try:
            yield
        except (UsageError, InputError) as error:
            raise UsageError(self._place_of(str(error)) + str(error)) from None

    def _place_of(self, complaint: str) -> str:
        about = re.match(r"--([a-z-]+)", complaint)
        if not about or about[1].replace("-", "_") in self.flags:
            return ""
        named = re.findall(r"^--\S+ ([\w./-]+):|unknown \w+ '(.+?)'", complaint)
        lines = [
            line
            for at, line in self.lines.items()
            if at and fold(str(at[0])) == fold(about[1])
            if len(at) == 1 or any(fold(str(at[1])) == fold("".join(name)) for name in named)
        ]
        return printable(f"config file {self.flags['config']}, line {lines[-1]}: ") if lines else ""


def read_sources(flags: Given, suites: tuple[str, ...], defaults: Given | None = None) -> Sources:
    """Read the file that the flags name. With `suites`, a key of none of them is refused."""
    given: dict[str, Any] = dict(defaults or {})
    lines: Mapping[Location, int] = {}
    if (name := str(flags.get("config", ""))).strip():
        try:
            document = load_document(path := user_path(name), what="config file")
        except InputError as error:
            raise UsageError(printable(str(error))) from None
        given |= _options(document, path, suites)
        lines = document.lines
    for key, value in flags.items():
        if OPTIONS[key].repeat == "named" and not isinstance(value, str | bool):
            names = {text.partition("=")[0] for text in value}
            value = [*(t for t in given.get(key, ()) if t.partition("=")[0] not in names), *value]
        given[key] = value
    return Sources(flags, given, lines)


def _options(document: Document, path: Path, suites: tuple[str, ...]) -> dict[str, Any]:
    # An empty file names no subject, and would turn the run into a green self-test.
    if not isinstance(document.value, dict) or not document.value:
        raise UsageError(printable(f"config file {path} must hold lines of `option: value`"))
    folder = path.parent if path.is_file() else Path()  # A pipe, as from `<(...)`, has no folder.
    values: dict[str, Any] = {}
    for name, value in document.value.items():
        try:
            name_as_flag = choose(name, _KEYS, "option")
            key = name_as_flag.replace("-", "_")
            if key in values:
                raise ValueError(f"{name_as_flag} is given twice")
            if suites and not set(suites) & set(OPTIONS[key].suites):
                raise ValueError(
                    f"{name_as_flag} is an option of the {OPTIONS[key].suites[0]} suite"
                )
            values[key] = _value(name_as_flag, OPTIONS[key], value, folder)
        except ValueError as error:
            line = document.lines[name,]
            raise UsageError(printable(f"config file {path}, line {line}: {error}")) from None
    return {key: value for key, value in values.items() if value}


def _value(name: str, option: Option, value: Any, folder: Path) -> str | list[str] | bool:
    """The value as a flag would give it. No error quotes it: it may hold a password."""
    if option.kind == "flag":
        if str(value).lower() not in BOOLEANS:
            raise ValueError(f"{name} is true or false")
        return BOOLEANS[value.lower()]
    if option.repeat == "named" and isinstance(value, dict):
        lists = {k: v if option.several and isinstance(v, list) else [v] for k, v in value.items()}
        value = [f"{k}={v}" if isinstance(v, str) else None for k in lists for v in lists[k]]
    texts = value if option.repeat and isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        shape = f"a list of {option.metavar}" if option.repeat else f"one {option.metavar}"
        raise ValueError(f"{name} takes {shape}")
    texts = [_relative_to(folder, option, text.strip()) for text in texts]
    return texts if option.repeat else texts[0]


def _relative_to(folder: Path, option: Option, text: str) -> str:
    """Make the paths in a value, which are relative to the file, work from the current folder."""
    if folder == Path():
        return text
    match option.kind:
        case "path" if text != "-":
            return str(folder / user_path(text))
        case "image" | "address" if text.startswith(("./", "../")) or _exists(folder / text):
            return str(folder.absolute() / text)
        case "argument":
            return _argument(folder, text)
        case "command":
            name = text[: text.find("=") + 1] if option.repeat == "named" else ""
            words = split_command(text.removeprefix(name))
            program = str(folder.absolute() / words[0]) if "/" in words[0] else words[0]
            rest = [
                _argument(folder, word, starts_another_program(Path(last).name))
                for last, word in pairwise(words)
            ]
            return name + shlex.join([program, *rest])
    return text


def _argument(folder: Path, word: str, is_program: bool = False) -> str:
    """A bare word, such as `detach`, is a subcommand even if a file has that name."""
    flag = word[: word.find("=") + 1]  # as in --key=./file
    path = word.removeprefix(flag)
    may_be_path = is_program or "." in path or "/" in path
    is_there = may_be_path and not path.startswith("/") and _exists(folder / path)
    if is_there or path.startswith(("./", "../")):
        return flag + str(folder.absolute() / path)
    return word


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises on a word that is too long for a name.
