"""YAML and JSON as people save them.

Every scalar stays the text that was typed, since YAML would turn an ID or a password such as
`no`, `0755` or `1.10` into something else. No error quotes a value: the file may hold secrets.
"""

import codecs
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mockdriver.support.errors import InputError

__all__ = ["Document", "InputError", "load_document", "load_yaml", "parse_document", "show_key"]

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000
"""An alias counts as everything that it stands for."""

Location = tuple[str | int, ...]

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_NULLS = ("", "~", "null", "Null", "NULL")
_LIKELY_CAUSES = (
    (r"^\s*```", "remove the Markdown fence"),
    (r"(^|\s)(//|/\*)", "a comment starts with #"),
    ("\N{NO-BREAK SPACE}", "replace the no-break space with a plain one"),
    (r'^ *\t\s*[^\s"{}\[\]]', "indent YAML with spaces, not tabs"),
    (r"[:,\[-] *\*", "quote a value that starts with *"),
)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')


class Document(NamedTuple):
    value: Any
    lines: dict[Location, int]
    """Where each key and list item stands."""


def load_yaml(path: str | os.PathLike[str], what: str = "file") -> Any:
    """The file's content as dicts, lists, strings and None. `what` names the file in errors."""
    return load_document(path, what).value


def load_document(path: str | os.PathLike[str], what: str = "file") -> Document:
    source = f"{what} {os.fspath(path)}"
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of 1 MiB")
    return parse_document(_decode(data, source), source)


def parse_document(text: str, source: str) -> Document:
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _Builder(_json_tokens(text) if _is_json(text) else _yaml_tokens(text)).document()
    except _Problem as problem:
        line, reason = problem.args
        raise InputError(f"{source}, line {line}: {reason}") from None


def show_key(key: str) -> str:
    """A key for a message. With a space missing, `{password:hunter2}` is all one key."""
    return repr(re.sub(r"(?s)([:=]|(?<=\S)\s).+", r"\1...", key)[:80])[1:-1]


def _decode(data: bytes, source: str) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}: not {encoding.upper()} text; save the file as UTF-8"
        ) from None


class _Problem(Exception):
    """A line number and what is wrong there."""


class _Token(NamedTuple):
    kind: Literal["{", "[", "end", "plain", "quoted", "alias"]
    line: int
    text: str = ""
    anchor: str | None = None


def _is_json(text: str) -> bool:
    """JSON is not quite YAML: it may be indented with tabs, and has surrogate pairs."""
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _json_tokens(text: str) -> Iterator[_Token]:
    line = 1
    for found in _JSON_TOKEN.finditer(text):
        match found[0]:
            case "\n":
                line += 1
            case "{":
                yield _Token("{", line)
            case "[":
                yield _Token("[", line)
            case "}" | "]":
                yield _Token("end", line)
            case word if word.startswith('"'):
                string = json.loads(word)
                if re.search("[\ud800-\udfff]", string):
                    raise _Problem(line, "a \\u escape is half of a character")
                yield _Token("quoted", line, string)
            case word:
                yield _Token("plain", line, word)


def _yaml_tokens(text: str) -> Iterator[_Token]:
    import yaml  # here, so that importing this module stays cheap

    if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, unprintable.start()) + 1
        raise _Problem(line, "a control character; is this a text file?")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        for event in yaml.parse(text, loader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
                raise _Problem(line, "tags are not supported; quote a value that starts with !")
            if isinstance(event, yaml.ScalarEvent):
                if event.anchor and not event.value and not event.style:
                    raise _Problem(line, "an anchor on nothing; quote a value that starts with &")
                quoted = event.style or event.tag
                yield _Token("quoted" if quoted else "plain", line, event.value, event.anchor)
            elif isinstance(event, yaml.AliasEvent):
                yield _Token("alias", line, event.anchor or "")
            elif isinstance(event, yaml.MappingStartEvent):
                yield _Token("{", line, anchor=event.anchor)
            elif isinstance(event, yaml.SequenceStartEvent):
                yield _Token("[", line, anchor=event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                yield _Token("end", line)
    except yaml.MarkedYAMLError as error:
        lines = text.rstrip("\n").split("\n")
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        reason = error.problem or "a syntax error"
        if "nesting depth" in reason:  # libyaml reads ahead, and may meet its own limit first
            raise _Problem(line, _TOO_DEEP) from None
        if loader is yaml.BaseLoader:
            reason = re.split("['\"]", reason)[0]  # unlike libyaml, it quotes what it found
        for number in range(line, max(line - 3, 0), -1):  # the parser often notices late
            for pattern, cause in _LIKELY_CAUSES:
                if re.search(pattern, lines[number - 1]):
                    raise _Problem(number, f"not valid YAML or JSON: {reason} ({cause})") from None
        raise _Problem(line, f"not valid YAML or JSON: {reason}") from None


class _Builder:
    """Builds values from tokens, so that a limit stops the parser as soon as it is passed."""

    def __init__(self, tokens: Iterator[_Token]) -> None:
        self._tokens = tokens
        self._lines: dict[Location, int] = {}
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = 0
        self._deepest = 0

    def document(self) -> Document:
        value = None
        for token in self._tokens:
            if token.kind == "plain" and not token.text:
                continue  # a stray ---
            if value is not None:
                raise _Problem(token.line, "a second document; the file must hold only one")
            value = self._value(token, ())
        return Document(value, self._lines)

    def _value(self, token: _Token, at: Location) -> Any:
        count_before, deepest_before = self._count, self._deepest
        self._deepest = 0
        self._lines.setdefault(at, token.line)
        self._grow(token, 1, len(at))
        value: Any
        if token.kind == "alias":
            if token.text not in self._anchors:
                raise _Problem(token.line, "an unknown alias; quote a value that starts with *")
            value, size, height = self._anchors[token.text]
            self._grow(token, size, len(at) + height)
        elif token.kind == "{":
            value = self._mapping(at)
        elif token.kind == "[":
            value = [self._value(item, (*at, index)) for index, item in enumerate(self._items())]
        else:
            value = None if token.kind == "plain" and token.text in _NULLS else token.text
        if token.anchor:
            size, height = self._count - count_before, self._deepest - len(at)
            self._anchors[token.anchor] = value, size, height
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _grow(self, token: _Token, values: int, depth: int) -> None:
        self._count += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _Problem(token.line, _TOO_DEEP)
        if self._count > MAX_VALUES:
            raise _Problem(
                token.line, f"over the limit of {MAX_VALUES:,} values, with aliases expanded"
            )

    def _items(self) -> Iterator[_Token]:
        while (token := next(self._tokens)).kind != "end":
            yield token

    def _mapping(self, at: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._items():
            if key.kind not in ("plain", "quoted"):
                raise _Problem(key.line, "a key must be text")
            if key.kind == "plain" and key.text.startswith(("//", "/*")):
                raise _Problem(key.line, "a comment starts with #; if this is a key, quote it")
            here = (*at, key.text)
            if key.text in own:
                first = self._lines[here]
                raise _Problem(
                    key.line, f"duplicate key '{show_key(key.text)}', first given on line {first}"
                )
            self._lines[here] = key.line
            value = self._value(next(self._tokens), here)
            if (key.kind, key.text) != ("plain", "<<"):
                own[key.text] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _Problem(key.line, "<< can only merge mappings")
                merged = other | merged
        return merged | own
