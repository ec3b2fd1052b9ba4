"""The three kinds of row in a rule's table.

Every other rule judges each row too. `also` names those that the history breaks; in a `breaks`
row, only those of a more lenient profile.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    kind: str
    name: str
    parts: tuple
    also: tuple[str, ...]
    says: str = ""


def keeps(name, *parts, also=()):
    return Row("keeps", name, parts, tuple(also))


def breaks(name, *parts, says, also=()):
    """`says` is part of the message that the rule must give."""
    return Row("breaks", name, parts, tuple(also), says)


def never(name, *parts, also=()):
    """The rule neither passes nor fails: its situation does not arise, or has no outcome."""
    return Row("never", name, parts, tuple(also))
