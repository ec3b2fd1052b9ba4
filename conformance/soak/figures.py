"""What a soak's history says beyond the rules: extra calls, leaks, throughput and latency."""

import math
from collections.abc import Sequence

from conformance.history.calls import NEVER, Exchange
from conformance.report.results import Chart, Section
from conformance.rules.attacher.end_state import all_problems
from conformance.rules.attacher.timeline import Timeline

_PERCENTILES = (50, 90, 99, 100)
_CHART_POINTS = 200
Span = tuple[float, float]


def figures(timeline: Timeline, judging_seconds: float) -> Section:
    attachments, events = timeline.attachments, timeline.events
    spans: dict[str, list[Span]] = {"attach": [], "detach": []}
    for a in attachments:
        phases = ("attach", a.born, a.first_attached), ("detach", a.deleted, a.released)
        for name, start, end in phases:
            if start < end < NEVER:
                spans[name].append((events[start].t, events[end].t))
    found = [problem.kind for problem in all_problems(timeline)]
    released = {a.volume for a in attachments if not a.protected()}
    counts = {
        "volumes": len(attachments),
        "nodes": len({a.node_name for a in attachments}),
        "failed_calls": sum(not call.ok for a in attachments for call in a.calls),
        "extra_publishes": sum(_extra(a.publishes) for a in attachments),
        "extra_unpublishes": sum(_extra(a.unpublishes) for a in attachments),
        "never_attached": len(attachments) - len(spans["attach"]),
        "leaked_attachments": sum(volume in released for volume, _ in timeline.still_published),
        "stuck_objects": found.count("stuck"),
    }
    speeds = {name: _speed(done) for name, done in spans.items() if done}
    rows = [(key.replace("_", " ").capitalize(), str(count)) for key, count in counts.items()]
    for name, speed in speeds.items():
        latency = ", ".join(f"p{p} {speed[f'p{p}'] * 1000:.0f} ms" for p in _PERCENTILES)
        rows.append((name.capitalize(), f"{speed['per_second']:.1f} a second; {latency}"))
    series = {f"{name}ed": _cumulative(done) for name, done in spans.items() if done}
    data = {**counts, **speeds, "judging_seconds": round(judging_seconds, 3)}
    return Section(
        "soak", "Soak", rows, data, Chart("seconds", "volumes", series) if series else None
    )


def _extra(calls: Sequence[Exchange]) -> int:
    """Calls that follow an OK. A retry of a failure is not extra."""
    first_ok = next((position for position, call in enumerate(calls) if call.ok), len(calls) - 1)
    return len(calls) - first_ok - 1


def _speed(spans: Sequence[Span]) -> dict[str, float]:
    latencies = sorted(end - start for start, end in spans)
    length = max(end for _, end in spans) - min(start for start, _ in spans)
    return {"per_second": round(len(spans) / max(length, 1e-4), 1)} | {
        f"p{p}": round(latencies[math.ceil(len(latencies) * p / 100) - 1], 4) for p in _PERCENTILES
    }


def _cumulative(spans: Sequence[Span]) -> list[tuple[float, float]]:
    points = [(end, float(n)) for n, end in enumerate(sorted(end for _, end in spans), 1)]
    sample = points[:: math.ceil(len(points) / _CHART_POINTS)]
    return [(min(start for start, _ in spans), 0.0), *sample, points[-1]]
