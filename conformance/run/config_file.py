"""The `--config` file: YAML with the options' names as keys."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.paths import user_path
from conformance.report.text import printable
from conformance.run.options import OPTIONS, Given, Option
from mockdriver.support.inputs import InputError, load_document
from mockdriver.support.spelling import choose, fold

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KEYS = [key.replace("_", "-") for key in OPTIONS if key != "config"]


def with_config(flags: Given, suites: tuple[str, ...] = ()) -> Given:
    """The flags, on top of the file that they name. With `suites`, a key of none is refused."""
    if not str(flags.get("config", "")).strip():
        return flags
    given = _load(user_path(str(flags["config"])), suites)
    for key, value in flags.items():
        if _has_names(OPTIONS[key]) and not isinstance(value, str | bool):
            names = {text.partition("=")[0] for text in value}
            value = [*(t for t in given.get(key, ()) if t.partition("=")[0] not in names), *value]
        given[key] = value
    return given


def report_dir_of(flags: Given) -> str:
    return str(with_config(flags).get("report_dir", ""))


def with_line(flags: Given, complaint: str) -> str:
    """Put the file and line before a complaint that starts with an option which the file set."""
    about = re.match(r"--([a-z-]+)", complaint)
    if not about or "config" not in flags or about[1].replace("-", "_") in flags:
        return complaint
    path = user_path(str(flags["config"]))
    named = re.findall(r"^--\S+ ([\w-]+):|unknown \w+ '(.+?)'", complaint)
    lines = [
        line
        for at, line in load_document(path).lines.items()
        if at and fold(str(at[0])) == fold(about[1])
        if len(at) == 1 or any(fold(str(at[1])) == fold("".join(name)) for name in named)
    ]
    return printable(f"config file {path}, line {lines[-1]}: ") + complaint if lines else complaint


def _load(path: Path, suites: tuple[str, ...]) -> dict[str, Any]:
    try:
        document = load_document(path, what="config file")
    except InputError as error:
        raise UsageError(printable(str(error))) from None
    # An empty file names no subject, and would turn the run into a green self-test.
    if not isinstance(document.value, dict) or not document.value:
        raise UsageError(printable(f"config file {path} must hold lines of `option: value`"))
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
            values[key] = _value(name_as_flag, OPTIONS[key], value, path.parent)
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
    if _has_names(option) and isinstance(value, dict):
        value = [f"{k}={v}" if isinstance(v, str) else None for k, v in value.items()]
    texts = value if option.kind == "many" and isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        shape = f"a list of {option.metavar}" if option.kind == "many" else f"one {option.metavar}"
        raise ValueError(f"{name} takes {shape}")
    texts = [_relative_to(folder, option, text.strip()) for text in texts]
    return texts if option.kind == "many" else texts[0]


def _has_names(option: Option) -> bool:
    return option.kind == "many" and "=" in option.metavar


def _relative_to(folder: Path, option: Option, text: str) -> str:
    """Make the paths in a value, which are relative to the file, work from the current folder."""
    if folder == Path():
        return text
    if option.kind == "path":
        return str(folder / user_path(text))
    if option.metavar in ("REF", "ADDRESS"):
        is_path = text.startswith(("./", "../")) or _exists(folder / text)
        return str(folder.absolute() / text) if is_path else text
    if not option.metavar.endswith("COMMAND"):
        return text
    name = text[: text.find("=") + 1] if _has_names(option) else ""
    words = []
    for position, word in enumerate(shlex.split(text.removeprefix(name))):
        flag = word[: word.find("=") + 1]  # as in --key=./file
        path = word.removeprefix(flag)
        is_program = position == 0 and "/" in path and not path.startswith("~")
        is_file = position > 0 and "." in path and _exists(folder / path)
        if is_program or is_file or path.startswith(("./", "../")):
            word = flag + str(folder.absolute() / path)
        words.append(word)
    return name + shlex.join(words)


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises on a word that is too long for a name.
