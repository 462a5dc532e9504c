"""Fit a rescaler to labels, to a target distribution or to simulated plays, and apply one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from chessdiff.attempts.simulation import Crowd, simulate
from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import Column, Estimates, RatedCases
from chessdiff.formats.frames import numbers_of
from chessdiff.rating.rescaler import Rescaler, Side

FEWEST = 20
"""Puzzles. The curve has five free numbers."""
HASHES_KEPT = 256
SIMULATED = 50_000
"""Puzzles. Fewer are repeated, so that the dice hardly move the curve."""
_RANGE_IN_DEVIATIONS = 2.563  # from the 10th to the 90th percentile of a normal distribution

Knee = float | Sequence[float]
"""In standard deviations: one for both sides, or the lower side's and the upper side's."""

Ratings = Any
"""Numbers, or a data frame with a column of ratings."""


def fit_to_labels(ratings: Ratings, labels: Ratings) -> Rescaler:
    """The curve, centred on the mean of `ratings`, with the least squared error. Raises `SettingError`.

    Here and in the other fits, a data frame stands for its ``rating`` column.
    """
    ratings, labels = _finite(ratings), _finite(labels)
    if ratings.shape != labels.shape:
        raise SettingError(f"there are {len(ratings)} ratings, but {len(labels)} labels")
    centre, spread = _moments(ratings)

    def curve(free: NDArray[np.float64]) -> Rescaler:
        # In these units every number starts at 0, and slopes and knees stay positive.
        lower_slope, upper_slope, lower_knee, upper_knee = np.exp(free[1:]).tolist()
        lower, upper = Side(lower_slope, lower_knee * spread), Side(upper_slope, upper_knee * spread)
        return Rescaler(centre, float(labels.mean() + free[0] * spread), lower, upper)

    reach = np.array([np.inf, *np.log([100, 100, 1000, 1000])])  # the farthest knee is a straight line
    best = least_squares(
        lambda free: (curve(free)(ratings) - labels) / spread, np.zeros(5), bounds=(-reach, reach)
    )
    return curve(best.x)


def fit_to_target(ratings: Ratings, mean: float, spread: float, knee: Knee = 2.0) -> Rescaler:
    """The curve that gives `ratings` this mean and standard deviation. Raises `SettingError`.

    Two targets cannot fix the bend too: the slope halves `knee` standard deviations from the centre.
    """
    if not (math.isfinite(mean) and 0 < spread < math.inf):
        raise SettingError(f"a target needs a mean and a positive spread, not {mean} and {spread}")
    ratings = _finite(ratings)
    centre, own_spread = _moments(ratings)
    sides = _unit_sides(knee, own_spread)
    bent = Rescaler(centre, 0.0, *sides)(ratings)
    slope = spread / float(bent.std())
    lower, upper = (replace(side, slope=slope) for side in sides)
    level = mean - slope * float(bent.mean())
    return Rescaler(centre, level, lower, upper, fitted_to=f"mean {mean:g} and spread {spread:g}")


def fit_to_percentiles(ratings: Ratings, percentiles: Sequence[float], knee: Knee = 2.0) -> Rescaler:
    """The curve that gives `ratings` these 10th, 50th and 90th percentiles. Raises `SettingError`.

    It is centred on the median, and each side has its own slope.
    """
    ratings, (low, level, high) = _finite(ratings), percentiles
    if not low < level < high:
        raise SettingError(f"the 10th, 50th and 90th percentiles must rise, unlike {list(percentiles)}")
    lower, upper = _unit_sides(knee, _moments(ratings)[1])
    centre = float(np.median(ratings))
    below, above = np.quantile(Rescaler(centre, 0.0, lower, upper)(ratings), [0.1, 0.9]).tolist()
    if not below < 0 < above:
        raise SettingError("percentiles cannot be fitted to predictions of which so many are equal")
    lower, upper = replace(lower, slope=(low - level) / below), replace(upper, slope=(high - level) / above)
    return Rescaler(centre, level, lower, upper, fitted_to=f"the percentiles {low:g}, {level:g} and {high:g}")


def fit_to_simulation(estimates: Estimates, plays: int, crowd: Crowd, seed: int = 0) -> Rescaler:
    """The curve from predictions to the ratings that `plays` simulated players would give those puzzles.

    Each puzzle's true rating is drawn around its prediction, as widely as its range says, or is the
    prediction if it has no range. Raises `SettingError`.
    """
    estimates = numbers_of(estimates, "rating", "low", "high")
    _moments(_finite(estimates[:, 0]))
    rng = np.random.default_rng([seed, 1])  # not the simulator's own numbers
    ratings, lows, highs = np.resize(rng.permutation(estimates), (SIMULATED, 3)).T
    truth = rng.normal(ratings, np.nan_to_num(np.abs(highs - lows)) / _RANGE_IN_DEVIATIONS)
    rescaler = fit_to_labels(ratings, simulate(truth, plays, crowd, seed=seed).rating)
    players = f"{'the puzzle' if crowd.matched else f'{crowd.mean:g}'} ± {crowd.spread:g}"
    return replace(rescaler, fitted_to=f"{plays:,} simulated plays by players rated {players}")


def fit_to_predictions(predictions: RatedCases, name: str) -> Rescaler:
    """Fit the final column to its labels, and note which puzzles were seen. Raises `SettingError`."""
    rows = predictions.subsets().get("all")
    if rows is None:
        raise SettingError(f"{name} has no ratings to fit a rescaler to")
    rescaler = fit_to_labels(predictions.final.estimates[rows, 0], predictions.labels[rows])
    keys = sorted({predictions.cases[row].key for row in rows})
    return replace(
        rescaler,
        model=predictions.final.model,
        fitted_to=f"{len(rows):,} puzzles of {name}",
        puzzle_hashes=tuple(keys[:HASHES_KEPT]),  # the smallest hashes are a fair sample
    )


def with_rescaled(predictions: RatedCases, rescaler: Rescaler) -> RatedCases:
    """Add the final column, rescaled with its range. Its name says if the rescaler saw these labels."""
    fitted = set(rescaler.puzzle_hashes)
    seen = any(case.key in fitted and case.label is not None for case in predictions.cases)
    name = f"{next(reversed(predictions.columns))} rescaled{' (in-sample)' if seen else ''}"
    column = Column(predictions.final.model, rescaler(predictions.final.estimates), in_sample=seen)
    return replace(predictions, columns={**predictions.columns, name: column})


def _unit_sides(knee: Knee, spread: float) -> tuple[Side, Side]:
    lower, upper = np.broadcast_to(knee, 2).tolist()
    return Side(1.0, lower * spread), Side(1.0, upper * spread)


def _finite(ratings: Ratings) -> NDArray[np.float64]:
    numbers = numbers_of(ratings, "rating")
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise SettingError(f"the puzzle at index {bad[0]} lacks a finite rating")
    return numbers


def _moments(ratings: NDArray[np.float64]) -> tuple[float, float]:
    if len(ratings) < FEWEST:
        raise SettingError(f"a rescaler needs at least {FEWEST} puzzles to fit, and there are {len(ratings)}")
    if not np.ptp(ratings):
        raise SettingError("a rescaler cannot be fitted to predictions that are all equal")
    return float(ratings.mean()), float(ratings.std())
