"""How close estimates come to their labels, overall and by group, and whether one model beats another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray
from scipy.stats import spearmanr

from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import Case, Estimates
from chessdiff.formats.frames import numbers_of

BAND = 400
"""The width of a rating band, in points."""
LONGEST = 6
"""Solutions with this many solver moves or more form one group."""


class Bootstrap(Struct, frozen=True, forbid_unknown_fields=True):
    """A percentile bootstrap over puzzles. With one seed, every model meets the same resamples."""

    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        if self.resamples < 1 or self.seed < 0:
            raise SettingError("the bootstrap needs at least one resample, and a seed of 0 or more")

    def interval(
        self, values: NDArray[np.float64], weights: NDArray[np.float64] | None = None
    ) -> tuple[float, float]:
        """The 95% interval of the mean of `values`, weighted if there are `weights`."""
        rng = np.random.default_rng(self.seed)
        at_once = max(1, 2**20 // len(values))
        sizes = [min(at_once, self.resamples - start) for start in range(0, self.resamples, at_once)]
        draws = (rng.integers(len(values), size=(size, len(values))) for size in sizes)
        means = [np.average(values[rows], 1, None if weights is None else weights[rows]) for rows in draws]
        low, high = np.quantile(np.concatenate(means), [0.025, 0.975])
        return float(low), float(high)


@dataclass(frozen=True)
class Score:
    """The errors on one group of puzzles, in rating points."""

    count: int
    mse: float
    mse_interval: tuple[float, float]
    rmse: float
    mae: float
    spearman: float | None
    """`None` if all the labels, or all the predictions, are equal."""
    bias: float
    """The mean of predicted minus true."""
    coverage: float | None
    """The share of labels inside the 80% range. `None` without ranges."""


@dataclass(frozen=True)
class WidestTenth:
    """The error on the tenth of the puzzles with the widest ranges."""

    mse: float
    ratio: float | None
    """To the MSE of all the puzzles. Above 1, the ranges know where the model is weak."""


@dataclass(frozen=True)
class Scorecard:
    """One model on one set of puzzles."""

    overall: Score
    by_rating: dict[str, Score]
    by_predicted_rating: dict[str, Score]
    by_length: dict[str, Score]
    by_theme: dict[str, Score]
    """Commonest first. A puzzle counts under each of its themes."""
    widest_tenth: WidestTenth | None
    """`None` with under ten puzzles, without ranges, or if every range is as wide as every other."""


def score(labels: NDArray[np.float64], estimates: Estimates, bootstrap: Bootstrap) -> Score:
    """Score one or more estimates."""
    ratings, lows, highs = estimates.T
    errors = ratings - labels
    mse = float(np.mean(errors**2))
    return Score(
        count=len(labels),
        mse=mse,
        mse_interval=bootstrap.interval(errors**2),
        rmse=mse**0.5,
        mae=float(np.abs(errors).mean()),
        spearman=float(spearmanr(ratings, labels).statistic) if np.ptp(ratings) and np.ptp(labels) else None,
        bias=float(errors.mean()),
        coverage=None if np.isnan(estimates).any() else float(np.mean((lows <= labels) & (labels <= highs))),
    )


def scorecard(cases: Sequence[Case], estimates: Estimates, bootstrap: Bootstrap) -> Scorecard:
    """Score one or more labelled cases, as a whole and in groups."""
    labels = np.array([case.label for case in cases], dtype=np.float64)

    def scores(groups: dict[str, NDArray[np.intp]]) -> dict[str, Score]:
        return {name: score(labels[rows], estimates[rows], bootstrap) for name, rows in groups.items()}

    return Scorecard(
        overall=score(labels, estimates, bootstrap),
        by_rating=scores(_bands(labels)),
        by_predicted_rating=scores(_bands(estimates[:, 0])),
        by_length=scores(_lengths(case.solver_moves for case in cases)),
        by_theme=scores(_themes(cases)),
        widest_tenth=_widest_tenth(labels, estimates),
    )


def _bands(ratings: NDArray[np.float64]) -> dict[str, NDArray[np.intp]]:
    starts = (ratings // BAND).astype(int) * BAND
    return {f"{start}-{start + BAND - 1}": np.flatnonzero(starts == start) for start in np.unique(starts)}


def _lengths(solver_moves: Iterable[int]) -> dict[str, NDArray[np.intp]]:
    lengths = np.minimum(list(solver_moves), LONGEST)
    return {f"{n}{'+' if n == LONGEST else ''}": np.flatnonzero(lengths == n) for n in np.unique(lengths)}


def _themes(cases: Sequence[Case]) -> dict[str, NDArray[np.intp]]:
    rows = defaultdict(list)
    for row, case in enumerate(cases):
        for theme in set(case.themes):
            rows[theme].append(row)
    return {theme: np.array(rows[theme]) for theme in sorted(rows, key=lambda name: (-len(rows[name]), name))}


def _widest_tenth(labels: NDArray[np.float64], estimates: Estimates) -> WidestTenth | None:
    widths = estimates[:, 2] - estimates[:, 1]
    if len(widths) < 10 or not np.ptp(widths) > 1:  # rounding alone moves a width by a point
        return None
    squares = (estimates[:, 0] - labels) ** 2
    mse = float(squares[np.argsort(-widths, kind="stable")[: len(widths) // 10]].mean())
    return WidestTenth(mse, mse / float(squares.mean()) if squares.any() else None)


@dataclass(frozen=True)
class Difference:
    """One model's mean squared error minus another's, on the same puzzles. Below 0, the first is better."""

    mse: float
    interval: tuple[float, float]
    """95%. It covers the choice of puzzles, and not the luck of a training run."""

    @property
    def significant(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.interval[0] > 0 or self.interval[1] < 0

    def __str__(self) -> str:
        return f"MSE {self.mse:+,.0f} (95% interval {self.interval[0]:+,.0f} to {self.interval[1]:+,.0f})"


def compare(
    labels: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Difference:
    """The MSE of the ratings `first` minus that of `second`, with a paired bootstrap interval.

    Each resample takes the same puzzles for both, so this tells apart models whose own intervals overlap.
    A data frame stands for its ``rating`` column.
    Raises `SettingError` unless `labels`, both ratings and any `weights` have one number for each puzzle.
    """
    given = [labels, first, second] + ([] if weights is None else [weights])
    arrays = [numbers_of(one, "rating") for one in given]
    true, ours, theirs = arrays[:3]
    if true.ndim != 1 or not true.size or any(array.shape != true.shape for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise SettingError(f"a comparison needs lists of one length, not of the shapes {shapes}")
    if len(bad := np.flatnonzero(~np.isfinite(arrays).all(0))):
        raise SettingError(f"the puzzle at index {bad[0]} lacks a finite label, rating or weight")
    weights = None if weights is None else arrays[3]
    if weights is not None and weights.min() <= 0:
        raise SettingError(f"weights must be above 0, not {weights.min():g}")
    gaps = (ours - true) ** 2 - (theirs - true) ** 2
    interval = Bootstrap(resamples, seed).interval(gaps, weights)
    return Difference(float(np.average(gaps, weights=weights)), interval)
