"""Makes text from a subject safe to show. Each format then adds its own escaping."""

import re
import textwrap

from mockdriver.support.spelling import printable as printable

_WIDTH = 88
_TAG = re.compile(r"-cc[0-9a-f]{18}\b|\bcc[0-9a-f]{18}[.-](?=csi-conformance)")


def printable_lines(text: str) -> str:
    """Like `printable`, but for a log: its line breaks and tabs stay."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def untagged(text: str) -> str:
    """Without the random tag that keeps one case's objects apart from another's."""
    return _TAG.sub("", text)


def clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}... ({len(text) - limit:,} more characters)"


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> list[str]:
    lines = textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines or [indent.rstrip()]


def inert(output: str) -> str:
    """Disarm what CI runners would take for a command in a job's output."""
    output = re.sub(r"(?m)^( *):(?=:)", r"\1\\x3a", output)
    return re.sub(r"##(?=(vso)?\[)", r"#\\x23", output)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
