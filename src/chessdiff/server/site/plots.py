"""Where a pupil's ratings go on their two plots. Places are in percent, so a plot fits any screen."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from chessdiff.attempts.estimate import Estimate
from chessdiff.attempts.players import Progress
from chessdiff.attempts.practice import weak_among

_FEWEST_ATTEMPTS = 3
"""In a theme that is shown. With fewer its rating is little more than the overall one."""
_MOST_TICKS = 5


class Range(NamedTuple):
    """An estimate, and where its three figures lie on the axis."""

    estimate: Estimate
    low: float
    middle: float
    high: float


class Plots(NamedTuple):
    """A pupil's progress, ready to draw."""

    weeks: dict[float, tuple[float, Range]]
    """By each week's start, its place on the time axis and its rating."""
    ticks: dict[int, float]
    """Round ratings and their places."""
    themes: dict[str, Range]
    """The weakest first."""
    overall: Range
    """On the themes' axis."""
    weak_themes: list[str]


def progress_plots(progress: Progress) -> Plots:
    """The rating by week, and by theme."""
    starts = sorted(progress.weeks)
    on_axis, ticks = _axis([*progress.weeks.values()] or [progress.overall])
    span = starts[-1] - starts[0] if starts else 0
    weeks = {
        start: (round(100 * (start - starts[0]) / span, 1) if span else 50, on_axis(progress.weeks[start]))
        for start in starts
    }
    weak = weak_among(progress.themes, progress.overall.rating)
    shown = {
        theme: own
        for theme, own in progress.themes.items()
        if own.attempts >= _FEWEST_ATTEMPTS or theme in weak
    }
    on_axis, _ = _axis([progress.overall, *shown.values()])
    themes = {theme: on_axis(own) for theme, own in shown.items()}
    return Plots(weeks, ticks, themes, on_axis(progress.overall), weak)


def _axis(estimates: Collection[Estimate]) -> tuple[Callable[[Estimate], Range], dict[int, float]]:
    """An axis between round ratings that holds these ranges: what places one on it, and its ticks."""
    lowest, highest, step = min(one.low for one in estimates), max(one.high for one in estimates), 50
    while (highest - lowest) / step > _MOST_TICKS:
        step *= 2
    start, end = math.floor(lowest / step) * step, (math.floor(highest / step) + 1) * step

    def place(rating: float) -> float:
        return round(100 * (rating - start) / (end - start), 1)

    ticks = {rating: place(rating) for rating in range(start, end + 1, step)}
    return lambda one: Range(one, place(one.low), place(one.rating), place(one.high)), ticks
