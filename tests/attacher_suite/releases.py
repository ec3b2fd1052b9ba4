"""The table of real releases in docs/findings.md, which is what the tests hold the rules to."""

import re

from tests.attacher_suite.running import ROOT

_ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in re.findall(r"^\|.*\|$", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
]
RELEASES = next(row for row in _ROWS if row[0] == "Rule")[1:]
_OUTCOMES = {"pass": "pass", "**fail**": "fail", "n/a": "skip"}


def documented(release):
    """The outcome of each rule that was measured."""
    column = 1 + RELEASES.index(release)
    rows = (row for row in _ROWS if len(row) == 1 + len(RELEASES))
    return {row[0].strip("`"): _OUTCOMES[row[column]] for row in rows if row[column] in _OUTCOMES}


def expected_failures(release):
    return {rule for rule, outcome in documented(release).items() if outcome == "fail"}


def kubernetes_for(release):
    return "1.21" if release.startswith(("v1.", "v2.")) else "1.34"
