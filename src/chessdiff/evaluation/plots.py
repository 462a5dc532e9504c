"""Pictures of the predictions and their errors."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from scipy.stats import binomtest

from chessdiff.evaluation.cases import RatedCases
from chessdiff.evaluation.metrics import Score, Scorecard
from chessdiff.evaluation.scoring import SUBSET_TITLES, Scores

THEMES_SHOWN = 30


def figures(predictions: RatedCases, scores: Scores) -> Iterator[tuple[str, Figure]]:
    """Each plot and its name, for the first subset. Without labels, only the distribution."""
    subset, rows = next(iter(predictions.subsets().items()), ("all", predictions.rated))
    drawn = {"distribution": _distribution(predictions, rows)}
    if cards := scores.scores.get(subset, {}):
        drawn |= {"predicted": _predicted(predictions, rows, cards), "errors": _errors(cards)}
    if any(card.overall.coverage is not None for card in cards.values()):
        drawn["coverage"] = _coverage(cards)
    if any(card.by_theme for card in cards.values()):
        drawn["themes"] = _themes(cards)
    for name, figure in drawn.items():
        figure.suptitle(f"{SUBSET_TITLES[subset]}: {len(rows):,}")
        yield name, figure


def _distribution(predictions: RatedCases, rows: NDArray[np.intp]) -> Figure:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    low, high = _span(predictions, rows)
    edges = np.arange(low, high + 1, 100).tolist()
    if np.isfinite(labels := predictions.labels[rows]).all():
        axes.hist(labels, edges, color="0.85", label=f"true: {labels.mean():.0f} ± {labels.std():.0f}")
    for index, (name, column) in enumerate(predictions.columns.items()):
        ratings = column.estimates[rows, 0]
        label = f"{name}: {ratings.mean():.0f} ± {ratings.std():.0f}"
        axes.hist(ratings, edges, histtype="step", linewidth=1.5, color=f"C{index}", label=label)
    axes.set(xlabel="Rating", ylabel="Puzzles")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, axes)
    return figure


def _predicted(predictions: RatedCases, rows: NDArray[np.intp], cards: Mapping[str, Scorecard]) -> Figure:
    across = 2 if len(cards) == 4 else min(len(cards), 3)
    down = -(-len(cards) // across)
    figure = Figure((4.8 * across, 4 * down + 0.4), layout="constrained")
    span = _span(predictions, rows)
    for index, (name, card) in enumerate(cards.items(), 1):
        axes = figure.add_subplot(down, across, index)
        ratings = predictions.columns[name].estimates[rows, 0]
        cells = axes.hexbin(predictions.labels[rows], ratings, gridsize=40, extent=(*span, *span), mincnt=1)
        axes.plot(span, span, color="C3", linewidth=1)
        axes.set(xlim=span, ylim=span, aspect="equal", xlabel="True rating", ylabel="Predicted rating")
        axes.set_title(f"{name}: RMSE {card.overall.rmse:.0f}", fontsize="medium")
        figure.colorbar(cells, label="Puzzles", shrink=0.8, ticks=MaxNLocator(integer=True))
    return figure


def _errors(cards: Mapping[str, Scorecard]) -> Figure:
    figure = Figure((11, 4.8), layout="constrained")
    by_rating, by_length = figure.subplots(1, 2, sharey=True)
    _rmse_dots(by_rating, {name: card.by_rating for name, card in cards.items()}, "True rating")
    _rmse_dots(by_length, {name: card.by_length for name, card in cards.items()}, "Solver moves")
    by_rating.set(ylabel="RMSE, with its 95% interval", ylim=(0, None))
    _legend(figure, by_rating)
    return figure


def _themes(cards: dict[str, Scorecard]) -> Figure:
    figure = Figure((11, 6), layout="constrained")
    axes = figure.subplots()
    common = dict(islice(next(reversed(cards.values())).by_theme.items(), THEMES_SHOWN))
    themes = sorted(common, key=lambda theme: common[theme].mse)
    groups = {name: {theme: card.by_theme[theme] for theme in themes} for name, card in cards.items()}
    _rmse_dots(axes, groups, "Commonest themes")
    axes.set(ylabel="RMSE, with its 95% interval", ylim=(0, None))
    _legend(figure, axes)
    return figure


def _coverage(cards: Mapping[str, Scorecard]) -> Figure:
    figure = Figure((7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    ranged = [card for card in cards.values() if card.overall.coverage is not None]
    bands = {band for card in ranged for band in card.by_predicted_rating}
    names = sorted(bands, key=lambda band: int(band[: band.index("-", 1)]))
    for index, (name, card) in enumerate(cards.items()):
        if card.overall.coverage is None:
            continue
        groups = card.by_predicted_rating
        places = np.array([names.index(band) for band in groups]) + _offset(index, len(cards))
        shares = [score.coverage or 0 for score in groups.values()]
        lows, highs = np.transpose([_wilson(score) for score in groups.values()])
        axes.vlines(places, lows, highs, f"C{index}")
        axes.plot(places, shares, f"C{index}o", markersize=4, label=f"{name}: {card.overall.coverage:.1%}")
    axes.axhline(0.8, color="0.4", linestyle="--", linewidth=1)
    axes.set(ylabel="Inside the 80% range, with a 95% interval", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _group_axis(axes, names, "Predicted rating")
    _legend(figure, axes)
    return figure


def _wilson(score: Score) -> tuple[float, float]:
    """Wilson's 95% interval of the coverage, which is wide even where one puzzle of one is covered."""
    interval = binomtest(round((score.coverage or 0) * score.count), score.count).proportion_ci(
        method="wilson"
    )
    return interval.low, interval.high


def _rmse_dots(axes: Axes, groups: Mapping[str, Mapping[str, Score]], title: str) -> None:
    """A dot and an interval for each model in each group. Every model has the same groups."""
    for index, (name, scores) in enumerate(groups.items()):
        places = np.arange(len(scores)) + _offset(index, len(groups))
        lows, highs = np.sqrt([score.mse_interval for score in scores.values()]).T
        axes.vlines(places, lows, highs, f"C{index}")
        axes.plot(places, [score.rmse for score in scores.values()], f"C{index}o", markersize=4, label=name)
    _group_axis(axes, [f"{group} ({score.count:,})" for group, score in scores.items()], f"{title} (puzzles)")


def _offset(index: int, count: int) -> float:
    return 0.6 * ((index + 0.5) / count - 0.5)


def _group_axis(axes: Axes, names: Sequence[str], title: str) -> None:
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set(xlabel=title, xlim=(-0.5, len(names) - 0.5))
    axes.grid(axis="y", color="0.9")
    axes.set_axisbelow(True)


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)


def _span(predictions: RatedCases, rows: NDArray[np.intp]) -> tuple[float, float]:
    """Whole hundreds below and above every label and prediction."""
    ratings = [
        predictions.labels[rows],
        *(column.estimates[rows, 0] for column in predictions.columns.values()),
    ]
    return float(np.nanmin(ratings) // 100 * 100), float(np.nanmax(ratings) // 100 * 100 + 100)
