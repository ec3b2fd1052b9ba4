"""Text, YAML and JSON files as people save them.

Every scalar stays the text that was typed, since YAML would turn an ID or a password such as
`no`, `0755` or `1.10` into something else. No error quotes a value: the file may hold secrets.
"""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mockdriver.support.errors import InputError
from mockdriver.support.spelling import show_key

__all__ = ["InputError", "likely_cause", "load_document", "load_yaml", "show_key"]

MAX_MEBIBYTES = 1
MAX_DEPTH = 32
MAX_VALUES = 100_000
"""An alias counts as everything that it stands for."""

Location = tuple[str | int, ...]

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_NULLS = ("", "~", "null", "Null", "NULL")
_LIKELY_CAUSES = (
    (r"^\s*```", "remove the Markdown fence"),
    (r"\{\{[- ] ?[.$a-z]", "render a chart with `helm template` first"),
    (r"(^|\s)(//|/\*)", "a comment starts with #"),
    ("\N{NO-BREAK SPACE}", "replace the no-break space with a plain one"),
    (r'^ *\t\s*[^\s"{}\[\]]', "indent YAML with spaces, not tabs"),
    (r"[:,\[-] *\*", "quote a value that starts with *"),
)


class Document(NamedTuple):
    value: Any
    """Dicts, lists, strings and None."""
    lines: dict[Location, int]
    """The line of each key and list item."""


def _read_text(path: str | os.PathLike[str], what: str) -> str:
    """A UTF-8, UTF-16 or UTF-32 file's text, without its BOM. `what` names the file in errors."""
    source = f"{what} {os.fspath(path)}"
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_MEBIBYTES * 2**20 + 1)
        if len(data) > MAX_MEBIBYTES * 2**20:
            raise InputError(f"{source} is larger than the limit of {MAX_MEBIBYTES} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        reason = f"not {error.encoding.upper()} text; save the file as UTF-8"
        raise InputError(f"{source}, line {line}: {reason}") from None


def load_yaml(path: str | os.PathLike[str], what: str = "file") -> Any:
    return load_document(path, what).value


def load_document(path: str | os.PathLike[str], what: str = "file") -> Document:
    return parse_document(_read_text(path, what), f"{what} {os.fspath(path)}")


def parse_document(text: str, source: str) -> Document:
    reader = _Reader(text, source)
    first, *others = reader.documents() or [Document(None, {})]
    if others:
        raise reader.error(others[0].lines[()], "a second document; the file must hold only one")
    return first


def _json_as_yaml(text: str) -> str:
    """JSON in YAML's spelling, on the same lines, since `json` cannot say where a key stands.

    YAML refuses some valid JSON: tabs, surrogate pairs, and long keys that have no `?` before them.
    """

    def respell(string: re.Match[str]) -> str:
        escaped = json.loads(string[1]).encode("unicode_escape").decode().replace('"', r"\"")
        return f'? "{escaped}"{string[2]} ' if string[2] else f'"{escaped}"'

    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return text
    return re.sub(r'("(?:[^"\\]|\\.)*+")(\s*:)?', respell, text).replace("\t", " ")


class _Reader(yaml.composer.Composer, yaml.resolver.BaseResolver):
    """PyYAML's composer, stopped at the limits, and a walk that turns its nodes into values."""

    def __init__(self, text: str, source: str) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.BaseResolver.__init__(self)
        self._text = _json_as_yaml(re.sub("\r\n?", "\n", text.lstrip("\ufeff")))
        self._source = source
        self._depth = self._composed = self._walked = 0

    def error(self, line: int, reason: str) -> InputError:
        return InputError(f"{self._source}, line {line}: {reason}")

    def documents(self) -> list[Document]:
        if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(self._text):
            line = self._text.count("\n", 0, unprintable.start()) + 1
            raise self.error(line, "a control character; is this a text file?")
        # Only libyaml's parser is used: its composer has no limit on depth.
        parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(self._text)
        self.check_event, self.get_event = parser.check_event, parser.get_event
        self.peek_event = parser.peek_event
        documents = []
        try:
            while self.check_node():
                lines: dict[Location, int] = {}
                documents.append(Document(self._walk(self.get_node(), (), lines), lines))
        except yaml.MarkedYAMLError as error:
            raise self._explain(error) from None
        return [document for document in documents if document.value is not None]

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()
        line = event.start_mark.line + 1
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        self._composed += not is_key
        self._check_limits(line, self._depth, self._composed)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(line, "an unknown alias; quote a value that starts with *")
            return super().compose_node(parent, index)
        if event.tag not in (None, self.DEFAULT_SCALAR_TAG):
            raise self.error(line, "tags are not supported; quote a value that starts with !")
        if isinstance(event, yaml.ScalarEvent) and not event.style:
            if event.anchor and not event.value:
                raise self.error(line, "an anchor on nothing; quote a value that starts with &")
            event.style = '"' if event.tag else None  # !!str has the effect of quotes
        self.anchors.pop(event.anchor, None)  # YAML lets a name be used again, and PyYAML does not
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _check_limits(self, line: int, depth: int, values: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(line, _TOO_DEEP)
        if values > MAX_VALUES:
            reason = f"over the limit of {MAX_VALUES:,} values, with aliases expanded"
            raise self.error(line, reason)

    def _walk(self, node: Any, at: Location, lines: dict[Location, int]) -> Any:
        line = lines.setdefault(at, node.start_mark.line + 1)
        self._walked += 1
        self._check_limits(line, len(at), self._walked)
        if isinstance(node, yaml.ScalarNode):
            return self._string(node) if node.style or node.value not in _NULLS else None
        if isinstance(node, yaml.SequenceNode):
            return [self._walk(item, (*at, index), lines) for index, item in enumerate(node.value)]
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(line, "a key must be text")
            name = self._string(key)
            if not key.style and name.startswith(("//", "/*")):
                raise self.error(line, "a comment starts with #; if this is a key, quote it")
            if name in own:
                reason = f"duplicate key '{show_key(name)}', first given on line {lines[*at, name]}"
                raise self.error(line, reason)
            lines[*at, name] = line
            value = self._walk(item, (*at, name), lines)
            if key.style or name != "<<":
                own[name] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self.error(line, "<< can only merge mappings")
                merged = other | merged
        return merged | own

    def _string(self, node: Any) -> str:
        if re.search("[\ud800-\udfff]", node.value):
            raise self.error(node.start_mark.line + 1, "a \\u escape is half of a character")
        return str(node.value)

    def _explain(self, error: yaml.MarkedYAMLError) -> InputError:
        lines = self._text.rstrip("\n").split("\n")
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        reason = error.problem or "a syntax error"
        if "nesting depth" in reason:  # libyaml reads ahead, and may meet its own limit first
            return self.error(line, _TOO_DEEP)
        if not hasattr(yaml, "CBaseLoader"):
            reason = re.split("['\"]", reason)[0]  # unlike libyaml, Python's parser quotes the text
        line, cause = likely_cause(lines, line)
        return self.error(line, f"not valid YAML or JSON: {reason}{cause}")


def likely_cause(lines: list[str], line: int) -> tuple[int, str]:
    """The line of a syntax error, which the parser often notices late, and words to append."""
    for number in range(min(line, len(lines)), max(line - 3, 0), -1):
        for pattern, cause in _LIKELY_CAUSES:
            if re.search(pattern, lines[number - 1]):
                return number, f" ({cause})"
    return line, ""
