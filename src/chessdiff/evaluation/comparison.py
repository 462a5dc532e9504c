"""Whether one model's error is really lower than another's: a paired bootstrap over puzzles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chessdiff.errors import SettingError
from chessdiff.evaluation.metrics import Bootstrap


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
    Raises `SettingError` unless `labels`, both ratings and any `weights` have one number for each puzzle.
    """
    given = [labels, first, second] + ([] if weights is None else [weights])
    arrays = [np.asarray(one, np.float64) for one in given]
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
