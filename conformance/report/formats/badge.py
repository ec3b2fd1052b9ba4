"""badge.svg: the verdict in one small picture, for a README."""

from conformance.report import wording
from conformance.report.formats.html import render
from conformance.report.results import Report

_COLORS = {"conformant": "#176f34", "nonconformant": "#bd1f2d"}
_AMBER = "#855a00"


def badge_svg(report: Report) -> str:
    run, caveats = report.run, wording.caveats(report)
    label = f"CSI {run.subject.kind}, {run.profile}"
    message = report.verdict + (" (self-test)" if run.subject.self_test else "")
    if caveats:
        message += ", with caveats"
    return render(
        "badge.svg",
        title=f"{wording.title(run.subject)}: {report.verdict} (profile {run.profile}){caveats}",
        label=label,
        message=message,
        left=_width(label),
        right=_width(message),
        color=_COLORS.get(report.verdict, _AMBER),
    )


def _width(text: str) -> int:
    """In pixels, with a margin. The text is stretched to fit, since fonts differ."""
    return 6 * len(text) + 12
