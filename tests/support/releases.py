"""The table of real releases in docs/findings.md, which is what the tests hold the rules to."""

import re

from conformance.rules import rules_of
from tests.support.running import ROOT

_ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in re.findall(r"^\|.*\|$", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
]
RELEASES = next(row for row in _ROWS if row[0] == "Rule")[1:]
_OUTCOMES = {"pass": "pass", "**fail**": "fail", "n/a": "skip"}
TABLE = {
    row[0].strip("`"): row[1:] for row in _ROWS if len(row) == 1 + len(RELEASES) and "`" in row[0]
}


def documented(release):
    """The outcome of each rule that is not extended. The table leaves out those that all pass."""
    column = RELEASES.index(release)
    passes = {rule.id: "pass" for rule in rules_of("attacher") if not rule.extended}
    return passes | {rule: _OUTCOMES[cells[column]] for rule, cells in TABLE.items()}


def expected_failures(release):
    return {rule for rule, outcome in documented(release).items() if outcome == "fail"}


def kubernetes_for(release):
    return "1.21" if release.startswith(("v1.", "v2.")) else "1.34"
