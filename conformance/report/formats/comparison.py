"""A comparison as text, Markdown and HTML. The rules that changed come first."""

from collections.abc import Sequence

from conformance.report.comparison import Cell, Comparison, Row
from conformance.report.formats import markdown
from conformance.report.formats.html import render
from conformance.report.formats.terminal import painted
from conformance.report.text import counted, inert, printable, wrapped

_MARK_COLORS = {"fixed": "pass", "broken": "fail", "changed": "warn"}


def comparison_text(comparison: Comparison, color: bool) -> str:
    """A terminal cannot fold, so the rules that pass everywhere are only counted."""
    columns = comparison.columns
    passing = [row for row in comparison.unchanged if set(map(str, row.cells)) == {"pass"}]
    others = [row for row in comparison.unchanged if row not in passing]
    head = [
        [(text, "") for text in ("Rule", "Required", *(column.subject for column in columns))],
        [("Verdict", ""), ("", ""), *((c.report.verdict, c.report.verdict) for c in columns)],
        [("Profile", ""), ("", ""), *((c.report.profile, "") for c in columns)],
    ]
    grid = head + [
        [(row.rule, ""), (row.required, "")]
        + [(str(cell), _MARK_COLORS.get(cell.mark, cell.label)) for cell in row.cells]
        for row in (*comparison.changed, *others)
    ]
    widths = [max(len(printable(text)) for text, _ in column) for column in zip(*grid, strict=True)]
    lines = [
        "".join(
            painted(printable(text), label, color) + " " * (width + 2 - len(printable(text)))
            for (text, label), width in zip(cells, widths, strict=True)
        ).rstrip()
        for cells in grid
    ]
    split = len(head) + len(comparison.changed)
    rest = lines[split:]
    if passing:
        rest.append(f"{counted(len(passing), 'rule')} passed in every report.")
    notes = (*comparison.changes, comparison.legend)
    blocks = [
        lines[: len(head)],
        lines[len(head) : split],
        rest,
        [line for text in notes for line in wrapped(text, "", "  ")],
    ]
    return inert("\n\n".join("\n".join(block) for block in blocks if block)) + "\n"


def comparison_markdown(comparison: Comparison) -> str:
    columns, header = comparison.columns, ["Rule", "Required"]
    for column in columns:
        subject = markdown.escaped(column.subject)
        header.append(f"[{subject}]({column.link})" if column.link else subject)
    verdicts = [
        ["**Verdict**", "", *(f"**{column.report.verdict}**" for column in columns)],
        ["Profile", "", *(column.report.profile for column in columns)],
    ]
    blocks = [
        markdown.table(header, verdicts + _markdown_rows(comparison.changed)),
        markdown.escaped(comparison.legend),
        "\n".join(f"- {markdown.escaped(change)}" for change in comparison.changes),
    ]
    if comparison.unchanged:
        table = markdown.table(header, _markdown_rows(comparison.unchanged))
        blocks.append(markdown.folded(comparison.unchanged_title, table))
    return "\n\n".join(block for block in blocks if block) + "\n"


def comparison_html(comparison: Comparison) -> str:
    return render("comparison.html", comparison=comparison)


def _markdown_rows(rows: Sequence[Row]) -> list[list[str]]:
    def shown(cell: Cell) -> str:
        text = markdown.escaped(str(cell))
        return f"**{text}**" if cell.mark else text

    return [[markdown.escaped(row.rule), row.required, *map(shown, row.cells)] for row in rows]
