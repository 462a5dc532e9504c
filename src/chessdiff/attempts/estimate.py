"""A rating with its range, and the start that it gives a puzzle in a Glicko-2 system."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Protocol

from chessdiff.attempts import glicko
from chessdiff.errors import SettingError

HALF_RANGE = NormalDist().inv_cdf(0.9)
"""Half of an 80% range, in standard deviations."""


class Ranged(Protocol):
    """A rating and its 80% range, as a `Rating` or an `Estimate` has."""

    @property
    def rating(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class Estimate:
    """A puzzle's or a player's rating, with its 80% range from `low` to `high`."""

    rating: float
    low: float
    high: float
    attempts: int = 0
    """The first attempts that it rests on."""
    solved: int = 0
    """How many of them succeeded."""


class GlickoStart(NamedTuple):
    """The values with which a Glicko-2 system should start a puzzle."""

    rating: float
    deviation: float
    volatility: float = glicko.START_VOLATILITY


def deviation_of(ranged: Ranged) -> float:
    """The standard deviation of a normal with this 80% range. Raises `SettingError` if it is no range."""
    if not (math.isfinite(ranged.rating) and 0 < ranged.high - ranged.low < math.inf):
        raise SettingError(
            f"a rating needs a range with low below high, not {ranged.rating:g} "
            f"from {ranged.low:g} to {ranged.high:g}"
        )
    return (ranged.high - ranged.low) / (2 * HALF_RANGE)


def glicko_start(ranged: Ranged) -> GlickoStart:
    """A `Rating` or an `Estimate` as Glicko-2 values, within Lichess's limits. Raises `SettingError`."""
    deviation = min(max(deviation_of(ranged), glicko.LEAST_DEVIATION), glicko.MOST_DEVIATION)
    return GlickoStart(max(ranged.rating, glicko.LOWEST_RATING), deviation)


def narrowed(prediction: Ranged, rating: float, deviation: float) -> Estimate:
    """A prediction after attempts. Its range may lean to one side, and does so less as it narrows."""
    lean = (prediction.low + prediction.high) / 2 - prediction.rating
    middle = rating + lean * (deviation / deviation_of(prediction)) ** 2
    return Estimate(rating, middle - HALF_RANGE * deviation, middle + HALF_RANGE * deviation)
