"""Fit a rescaler to labelled puzzles or to a target mean and spread, and apply one."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import Column, RatedCases
from chessdiff.rating.rescaler import Rescaler, Side

FEWEST = 20
"""Puzzles. The curve has five free numbers."""
HASHES_KEPT = 256


def fit_to_labels(ratings: NDArray[np.float64], labels: NDArray[np.float64]) -> Rescaler:
    """The curve, centred on the mean of `ratings`, with the least squared error. Raises `SettingError`."""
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


def fit_to_target(ratings: NDArray[np.float64], mean: float, spread: float, knee: float = 2.0) -> Rescaler:
    """The symmetric curve that gives `ratings` this mean and standard deviation. Raises `SettingError`.

    Two targets cannot fix the bend too: the slope halves `knee` standard deviations from the centre.
    """
    if not (math.isfinite(mean) and 0 < spread < math.inf and 0 < knee < math.inf):
        raise SettingError(
            f"a target needs a mean, and a positive spread and knee, not {mean}, {spread} and {knee}"
        )
    centre, own_spread = _moments(ratings)
    unit = Side(1.0, knee * own_spread)
    bent = Rescaler(centre, 0.0, unit, unit)(ratings)
    side = replace(unit, slope=spread / float(bent.std()))
    level = mean - side.slope * float(bent.mean())
    return Rescaler(centre, level, side, side, fitted_to=f"mean {mean:g} and spread {spread:g}")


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


def _moments(ratings: NDArray[np.float64]) -> tuple[float, float]:
    if len(ratings) < FEWEST:
        raise SettingError(f"a rescaler needs at least {FEWEST} puzzles to fit, and there are {len(ratings)}")
    if not np.ptp(ratings):
        raise SettingError("a rescaler cannot be fitted to predictions that are all equal")
    return float(ratings.mean()), float(ratings.std())
