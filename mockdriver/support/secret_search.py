"""Finds secrets in text, however a program has escaped or encoded them."""

import base64
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from html.entities import codepoint2name
from itertools import takewhile

_DISTINCTIVE = 8
"""The least length at which a secret's single lines, or its hex form, are found too."""
_IN_WORDS = 4
"""A shorter secret is found only where it stands as a word."""
_ESCAPE = r"\\{1,8}"  # Text that is quoted again has its backslashes doubled.
_SPECIAL = {
    "\n": rf"{_ESCAPE}n",
    "\r": rf"{_ESCAPE}r",
    "\t": rf"{_ESCAPE}t",
    " ": r"\+",
    "'": r"""'"'"'|'\\''|''|&apos;""",  # As shells, YAML and XML write it.
    '"': '""',
}


def replace_secrets(text: str, markers: Mapping[str, str], cut: bool = False) -> str:
    """Put each secret's marker in its place. Markers that the text already has stay whole.

    With `cut`, also find what is left of a secret in a line that a program has cut short.
    """
    found = [
        (start, -end, marker)
        for secret, marker in markers.items()
        for start, end in _secret(secret).spans(text, cut)
    ]
    if not found:
        return text
    for marker in {marker for marker in markers.values() if marker in text}:
        found += [(m.start(), -m.end(), marker) for m in re.finditer(re.escape(marker), text)]
    pieces, done = [], 0
    for start, negated_end, marker in sorted(found):
        if -negated_end > done:
            pieces += [text[done:start], marker]
            done = -negated_end
    return "".join([*pieces, text[done:]])


class _Secret:
    def __init__(self, secret: str) -> None:
        lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= _DISTINCTIVE]
        texts = dict.fromkeys(text for text in (secret, secret.strip(), *lines) if text.strip())
        self._escapable = [_Escapable(text) for text in texts]
        self._encoded = {form for text in (secret, secret.strip()) for form in _encodings(text)}
        words = re.findall(f"[A-Za-z0-9]{{{_DISTINCTIVE},}}", secret)
        self._random_words = [word for word in words if not re.fullmatch("[A-Z]+|.[a-z]+", word)]

    def spans(self, text: str, cut: bool) -> Iterator[tuple[int, int]]:
        for word in self._random_words if cut else ():
            start = -1
            while (start := text.find(word[:_DISTINCTIVE], start + 1)) >= 0:
                same = takewhile(bool, map(str.__eq__, word, text[start : start + len(word)]))
                yield start, start + sum(same)
        for form in self._encoded:
            if form in text:
                yield from (match.span() for match in re.finditer(re.escape(form), text))
        for each in self._escapable:
            if each.longest_word in text:
                yield from (match.span() for match in each.pattern.finditer(text))


_secret = lru_cache(maxsize=4096)(_Secret)


class _Escapable:
    """Text in which each character but a letter or a digit may be escaped in any common way."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.longest_word: str = max(re.findall("[A-Za-z0-9]+", text), key=len, default="")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        pattern = re.sub(r"\\+|[^A-Za-z0-9]", lambda match: _escapes(match[0]), self._text)
        if len(self._text) < _IN_WORDS:
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        return re.compile(pattern)


def _escapes(characters: str) -> str:
    """A pattern for one character, or for a run of backslashes."""
    character, count = characters[0], len(characters)
    code, data = ord(character), character.encode(errors="surrogatepass")
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    numeric = [
        "".join(f"{_ESCAPE}{byte:03o}" for byte in data),  # Protobuf's text format
        "".join(f"{_ESCAPE}x{byte:02x}" for byte in data),
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        "".join(f"{_ESCAPE}u{unit}" for unit in units),
        f"{_ESCAPE}(?:x{code:02x}|u{code:08x})",
        f"&(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, '#')});",
    ]
    coded = f"(?i:{'|'.join(numeric)})"
    if character == "\\":
        return rf"(?:\\{{{count},{8 * count}}}|{coded}{{{count}}})"
    forms = [coded, _SPECIAL.get(character), rf"\\{{0,8}}{re.escape(character)}"]
    return f"(?:{'|'.join(filter(None, forms))})"


def _encodings(text: str) -> set[str]:
    data = text.encode(errors="replace")
    forms = {base64.b64encode(data).decode()}
    if len(data) >= _IN_WORDS:
        forms |= {form.rstrip("=") for form in forms}
    if len(data) >= _DISTINCTIVE:
        forms |= {_inside_base64(data, offset) for offset in range(3)}
        forms |= {data.hex(), data.hex().upper(), " ".join(map(str, data))}  # Go's %x, %X and %v
    return (forms | {form.replace("+", "-").replace("/", "_") for form in forms}) - {""}


def _inside_base64(data: bytes, offset: int) -> str:
    """The characters that `data` alone decides in a longer text's base64, such as Basic auth."""
    first, last = math.ceil(offset * 8 / 6), (offset + len(data)) * 8 // 6
    return base64.b64encode(bytes(offset) + data).decode()[first:last]
