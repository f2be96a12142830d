"""The geometry of a line plot over named steps, and of a scatter plot. `templates/parts.html` draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

MOST_LABELS = 6


@dataclass(frozen=True)
class Point:
    step: int
    value: float
    interval: Sequence[float] | None = None
    alarming: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    axis: str
    steps: Sequence[str]
    series: dict[str, list[Point]]
    share: bool = False  # values run from 0 to 1, and are shown as percentages
    logarithmic: bool = False
    marks: Sequence[int] = ()  # steps before which a dashed line is drawn

    left, right, top, bottom = 58, 470, 12, 212

    @property
    def empty(self) -> bool:
        return not any(self.series.values())

    @cached_property
    def ticks(self) -> list[float]:
        if self.share:
            return [0, 0.25, 0.5, 0.75, 1]
        points = [point for points in self.series.values() for point in points]
        values = [value for point in points for value in (point.value, *(point.interval or ())) if value > 0] or [1]
        if self.logarithmic:
            lowest = math.floor(math.log10(min(values)))
            return [10.0**power for power in range(lowest, max(math.ceil(math.log10(max(values))), lowest + 1) + 1)]
        return ticks_up_to(max(values))

    @property
    def labelled(self) -> range:
        """Counted from the end, so that the newest step always has a label."""
        return range(len(self.steps) - 1, -1, -max(1, math.ceil(len(self.steps) / MOST_LABELS)))

    def x(self, step: float, series: int | None = None) -> float:
        """Series stand a little apart, so that equal values and intervals do not hide each other."""
        nudge = 0 if series is None else 5 * (series - (len(self.series) - 1) / 2)
        return round(self.left + (step + 0.5) * (self.right - self.left) / len(self.steps) + nudge, 1)

    def y(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        height = math.log(max(value, low) / low, high / low) if self.logarithmic else value / high
        return round(self.bottom - height * (self.bottom - self.top), 1)

    def show(self, value: float) -> str:
        return f"{value:.0%}" if self.share else rounded(value)


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    x_interval: Sequence[float] | None
    y_interval: Sequence[float] | None


@dataclass(frozen=True)
class Scatter:
    """Both axes begin at 0. An interval over two rounds can be vast, so the axes end at twice the largest value."""

    x_axis: str
    y_axis: str
    series: dict[str, list[Dot]]

    left, right, top, bottom = Plot.left, Plot.right, Plot.top, Plot.bottom

    @cached_property
    def x_ticks(self) -> list[float]:
        return self._ticks([(dot.x, dot.x_interval) for dots in self.series.values() for dot in dots])

    @cached_property
    def y_ticks(self) -> list[float]:
        return self._ticks([(dot.y, dot.y_interval) for dots in self.series.values() for dot in dots])

    def x(self, value: float) -> float:
        return round(self.left + min(value / self.x_ticks[-1], 1) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - min(value / self.y_ticks[-1], 1) * (self.bottom - self.top), 1)

    def show(self, value: float) -> str:
        return rounded(value)

    def _ticks(self, values: list[tuple[float, Sequence[float] | None]]) -> list[float]:
        largest = max((value for value, _ in values), default=0) or 1
        return ticks_up_to(min(2 * largest, max([largest, *(interval[1] for _, interval in values if interval)])))


def ticks_up_to(largest: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10(largest / 5))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= largest)
    return [gap * count for count in range(math.ceil(largest / gap) + 1)]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
