"""Glickman's Glicko-2 system, on whole arrays of ratings, and the limits that Lichess puts on it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SCALE = 173.7178
"""Rating points in one unit of log-odds: 400 / ln 10."""

# Lichess's constants for puzzles.
TAU = 0.75
START_RATING, START_DEVIATION, START_VOLATILITY = 1500.0, 500.0, 0.09
LOWEST_RATING, LONGEST_STEP = 400.0, 700.0
LEAST_DEVIATION, MOST_DEVIATION = 45.0, 500.0
MOST_VOLATILITY = 0.1
PROVISIONAL_DEVIATION = 230.0
"""A player whose deviation is this or more changes no puzzle's rating."""

_TOLERANCE = 1e-6


class Glicko(NamedTuple):
    """Ratings with their deviations and volatilities, in three arrays of one shape."""

    rating: Floats
    deviation: Floats
    volatility: Floats

    @classmethod
    def start(
        cls,
        rating: ArrayLike = START_RATING,
        deviation: ArrayLike = START_DEVIATION,
        volatility: ArrayLike = START_VOLATILITY,
    ) -> "Glicko":
        """Ratings from numbers or arrays. By default, Lichess's for a new puzzle."""
        return cls(*(part.astype(np.float64) for part in np.broadcast_arrays(rating, deviation, volatility)))


def win_chance(lead: ArrayLike) -> Floats:
    """Elo's expected score for a lead in rating points: 1 / (1 + 10^(-lead / 400)), with no overflow."""
    return np.asarray((1 + np.tanh(np.asarray(lead, dtype=np.float64) / (2 * SCALE))) / 2)


def after_period(
    own: Glicko, opponents: ArrayLike, deviations: ArrayLike, scores: ArrayLike, tau: float = TAU
) -> Glicko:
    """The ratings after one rating period, by steps 3 to 8 of Glickman's "Example of the Glicko-2 system".

    `opponents`, their `deviations` and `own`'s `scores` have `own`'s shape and a last axis for the games.
    """
    weights = 1 / np.sqrt(1 + 3 * (np.asarray(deviations) / (SCALE * np.pi)) ** 2)
    expected = win_chance(weights * (own.rating[..., None] - np.asarray(opponents))).clip(1e-12, 1 - 1e-12)
    variance = 1 / (weights**2 * expected * (1 - expected)).sum(-1)
    surplus = (weights * (np.asarray(scores) - expected)).sum(-1)
    prior = (own.deviation / SCALE) ** 2
    volatility = _next_volatility(own.volatility, prior + variance, variance * surplus, tau)
    posterior = 1 / (1 / (prior + volatility**2) + 1 / variance)
    return Glicko(own.rating + SCALE * posterior * surplus, SCALE * np.sqrt(posterior), volatility)


def after_attempt(puzzles: Glicko, players: ArrayLike, deviations: ArrayLike, solved: ArrayLike) -> Glicko:
    """The puzzles' ratings on Lichess after one attempt each, by `players` with these `deviations`."""
    games = (np.asarray(part)[..., None] for part in (players, deviations, np.logical_not(solved)))
    opponents, their_deviations, scores = games
    free = after_period(puzzles, opponents, their_deviations, scores)
    step = (free.rating - puzzles.rating).clip(-LONGEST_STEP, LONGEST_STEP)
    limited = (
        np.maximum(puzzles.rating + step, LOWEST_RATING),
        free.deviation.clip(LEAST_DEVIATION, MOST_DEVIATION),
        np.minimum(free.volatility, MOST_VOLATILITY),
    )
    counts = np.asarray(deviations) < PROVISIONAL_DEVIATION
    return Glicko(*(np.where(counts, new, old) for new, old in zip(limited, puzzles, strict=True)))


def _next_volatility(volatility: Floats, variance: Floats, improvement: Floats, tau: float) -> Floats:
    """Step 5: the root of Glickman's f, by bisection, which keeps every element in step."""
    start, excess = np.log(volatility**2), improvement**2 - variance

    def f(x: Floats) -> Floats:
        square = np.exp(x)
        return square * (excess - square) / (2 * (variance + square) ** 2) - (x - start) / tau**2

    # f's first term is above -1/2, so f is positive this far below the start.
    far = np.where(excess > 0, np.log(np.where(excess > 0, excess, 1)), start - tau**2 / 2)
    low, high = np.minimum(start, far), np.maximum(start, far)
    while np.any(high - low > _TOLERANCE):
        middle = (low + high) / 2
        above = f(middle) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return np.asarray(np.exp((low + high) / 4))
