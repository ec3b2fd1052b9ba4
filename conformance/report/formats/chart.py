"""Lays a chart out as SVG coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.report.results import Chart

LEFT, RIGHT, TOP, BOTTOM = 70, 740, 15, 255
_MAX_POINTS = 1200


@dataclass(frozen=True, slots=True)
class Plot:
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, str]]
    """Each series' name, and its points as a polyline takes them."""
    left: int = LEFT
    right: int = RIGHT
    bottom: int = BOTTOM


def plot(chart: Chart) -> Plot | None:
    series = {
        name: [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]
        for name, points in chart.series.items()
    }
    if not (everything := [point for points in series.values() for point in points]):
        return None
    xs, ys = _ticks([x for x, _ in everything]), _ticks([y for _, y in everything])

    def across(x: float) -> float:
        return round(LEFT + (x - xs[0]) / (xs[-1] - xs[0]) * (RIGHT - LEFT), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (y - ys[0]) / (ys[-1] - ys[0]) * (BOTTOM - TOP), 1)

    return Plot(
        [(across(x), f"{x:,g}") for x in xs],
        [(up(y), f"{y:,g}") for y in ys],
        [
            (name, " ".join(f"{across(x)},{up(y)}" for x, y in _thinned(points)))
            for name, points in series.items()
        ],
    )


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span the values and zero."""
    low, high = min(0.0, *values), max(0.0, *values)
    if high - low < 1e-12:
        high = low + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 6)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _thinned(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Fewer points, with every peak and both ends kept. A lone point is doubled, to be drawn."""
    if len(points) <= _MAX_POINTS:
        return list(points) * (2 if len(points) == 1 else 1)
    size = math.ceil(2 * len(points) / _MAX_POINTS)
    kept = {0, len(points) - 1}
    for start in range(0, len(points), size):
        bucket = sorted(range(start, min(start + size, len(points))), key=lambda at: points[at][1])
        kept |= {bucket[0], bucket[-1]}
    return [points[at] for at in sorted(kept)]
