"""Pictures of a generator's positions beside the training data and the random baseline."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from chessdiff.compose.generator.evaluation.comparison import (
    GENERATOR,
    HELD_OUT,
    RANDOM,
    TRAINING,
    Comparison,
)
from chessdiff.compose.generator.evaluation.measures import (
    MEASURES,
    PHASES,
    Squares,
    Values,
    phase_shares,
    total_material,
)

_COLOURS = {TRAINING: "0.8", HELD_OUT: "0.3", GENERATOR: "C0", RANDOM: "C1"}
_TAIL = 0.005  # of the real and generated positions may fall off each end of an axis


def figures(comparison: Comparison) -> Iterator[tuple[str, Figure]]:
    """Each plot and its name."""
    positions = {name: comparison.positions[name] for name in _COLOURS}
    yield "distributions", _distributions(positions)
    yield "phases", _phases(positions)


def _distributions(positions: Mapping[str, Squares]) -> Figure:
    figure = Figure((10, 7), layout="constrained")
    for axes, (title, measure) in zip(figure.subplots(2, 2).flat, MEASURES.items(), strict=True):
        step = 4 if measure is total_material else 1  # its 80 bins would show mostly noise
        _histograms(axes, {name: measure(squares) for name, squares in positions.items()}, step)
        axes.set(xlabel=title if step == 1 else f"{title}, in bins of {step}")
    return _finished(figure)


def _histograms(axes: Axes, values: Mapping[str, Values], step: int) -> None:
    ends = [np.quantile(values[name], [_TAIL, 1 - _TAIL], method="nearest") for name in (TRAINING, GENERATOR)]
    edges = np.arange(np.min(ends), np.max(ends) + step + 1, step) - 0.5
    for name, own in values.items():
        shares = np.histogram(own, edges)[0] / len(own)
        width = 1.8 if name == GENERATOR else 0.9
        axes.stairs(shares, edges, fill=name == TRAINING, color=_COLOURS[name], linewidth=width, label=name)
    axes.set(xlim=(edges[0], edges[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _phases(positions: Mapping[str, Squares]) -> Figure:
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for index, (name, squares) in enumerate(positions.items()):
        places = np.arange(len(PHASES)) + 0.2 * index - 0.3
        bars = axes.bar(places, phase_shares(squares), 0.19, color=_COLOURS[name], label=name)
        axes.bar_label(bars, fmt="{:.0%}", fontsize="small")
    axes.set_xticks(range(len(PHASES)), PHASES)
    return _finished(figure)


def _finished(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.set(ylabel="Positions")
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
