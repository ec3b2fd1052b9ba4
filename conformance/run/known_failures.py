"""The known-failures file: a YAML mapping from `rule` or `rule/case` to a reason."""

from pathlib import Path

from conformance.errors import UsageError
from conformance.report.results import KnownFailure
from conformance.report.text import clipped, printable
from conformance.rules import RULES, unknown_rule
from conformance.run.config_file import BOOLEANS
from mockdriver.support.inputs import InputError, load_document

_WHAT = "known-failures file"


def load_known_failures(path: Path) -> dict[str, KnownFailure]:
    """Rule IDs come back in lower case. Whether a case exists is known only after a run."""
    try:
        document = load_document(path, what=_WHAT)
    except InputError as error:
        raise UsageError(str(error)) from None
    if document.value is None:
        return {}
    if not isinstance(document.value, dict):
        raise UsageError(f"{_WHAT} {path}: each line must be `rule: reason` or `rule/case: reason`")

    entries: dict[str, tuple[str, KnownFailure]] = {}
    for key, value in document.value.items():
        keys = value if isinstance(value, dict) else {"reason": value}
        keys = {name.lower(): item for name, item in keys.items()}
        reason = keys.pop("reason", None)
        intermittent = BOOLEANS.get(str(keys.pop("intermittent", False)).lower())
        rule, slash, case = (part.strip() for part in key.partition("/"))
        entry = rule.lower() + slash + case
        if rule.lower() not in RULES:
            problem = unknown_rule(clipped(rule, 80))
        elif slash and not case:
            problem = f"{entry} lacks a case after the slash"
        elif entry.casefold() in entries:
            problem = f"{entry} is listed twice"
        elif not isinstance(reason, str) or not reason.strip():
            problem = f"{entry} needs a reason, as text; for one case, write `rule/case: reason`"
        elif keys:
            problem = f"{entry} has the key {min(keys)!r}; the keys are reason and intermittent"
        elif intermittent is None:
            problem = f"{entry}: intermittent is true or false"
        else:
            entries[entry.casefold()] = entry, KnownFailure(" ".join(reason.split()), intermittent)
            continue
        line = document.lines.get((key,), 1)
        raise UsageError(printable(f"{_WHAT} {path}, line {line}: {clipped(problem, 300)}"))
    return dict(entries.values())
