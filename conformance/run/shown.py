"""The options as a report shows them, with only the values that are known to be harmless."""

import shlex
from collections.abc import Iterator, Sequence

from conformance.history.events import SuiteName
from conformance.recording.commands import Masked, Masker
from conformance.run.options import OPTIONS, Given, Option, flag
from conformance.run.values import texts_of
from mockdriver.support.credentials import split_url


def shown_options(given: Given, suite: SuiteName) -> Given:
    shown: dict[str, str | Sequence[str] | bool] = {}
    for key, masked in _masked_options(given, suite):
        value, texts = given[key], [each.shown for each in masked]
        if OPTIONS[key].shown == "url":
            texts = [split_url(text.strip())[0] for text in texts_of(value)]
        shown[key] = (
            value if isinstance(value, bool) else texts[0] if isinstance(value, str) else texts
        )
    return shown


def flags_for_shell(flags: Given, suite: SuiteName) -> list[str]:
    """The quoted words that repeat a run. A shell variable stands for each hidden value."""
    words = []
    for key, masked in _masked_options(flags, suite):
        if OPTIONS[key].again and flags[key] is True:
            words.append(shlex.quote(flag(key)))
        elif OPTIONS[key].again:
            words += [word for each in masked for word in (flag(key), each.for_shell)]
    return words


def hidden_values(given: Given) -> tuple[str, ...]:
    """What a report leaves out of the options, and so must leave out of a subject's output."""
    masked = [each for _, values in _masked_options(given, None) for each in values]
    return tuple(value for each in masked for value in each.hidden)


def _masked_options(given: Given, suite: SuiteName | None) -> Iterator[tuple[str, list[Masked]]]:
    masker = Masker()
    for key, value in given.items():
        option = OPTIONS[key]
        if (suite is None or suite in option.suites) and option.shown != "never":
            yield key, _masked(masker, key, option, texts_of(value))


def _masked(masker: Masker, key: str, option: Option, texts: Sequence[str]) -> list[Masked]:
    named = [text.partition("=") for text in texts]
    match option.shown:
        case "command" if option.repeat:
            return masker.arguments(texts)
        case "command":
            return [masker.command(text) for text in texts]
        case "hook":  # One script often serves every hook, and is told which by its name.
            names = [name for name, _, _ in named]
            return [masker.command(text, f"{name}=", names) for name, _, text in named]
        case "keys":
            return [masker.value(name, value, f"{name}=") for name, _, value in named]
        case "url":
            return [masker.url(key, text.strip()) for text in texts]
    return [Masked(text) for text in texts]
