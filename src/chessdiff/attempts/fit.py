"""Puzzles' and players' ratings, by name, fitted to first attempts."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chessdiff.attempts.estimate import Ranged, deviation_of
from chessdiff.attempts.glicko import SCALE, Floats, win_chance
from chessdiff.attempts.posterior import (
    STATED_DEVIATION,
    Indices,
    Marginals,
    Normal,
    Outcomes,
    fit,
    flattening,
)


class Attempt(NamedTuple):
    """One player's try at one puzzle."""

    player: str
    puzzle: str
    solved: bool
    player_rating: float | None = None
    """The player's rating at the time, on the puzzles' scale, if it is known."""
    time: float | None = None
    """When it was, in seconds since 1970 or on any clock that runs forward."""


class Fitted(NamedTuple):
    """One rating as a normal distribution, and the attempts behind it."""

    rating: float
    deviation: float
    own_deviation: float
    attempts: int = 0
    solved: int = 0


class JointFit:
    """The joint fit to some first attempts, which does not depend on their order."""

    def __init__(self, predictions: Mapping[str, Ranged], attempts: Collection[Attempt]) -> None:
        self._predictions = predictions
        players, player_places = _numbered([attempt.player for attempt in attempts])
        puzzles, puzzle_places = _numbered([attempt.puzzle for attempt in attempts])
        solved = np.array([attempt.solved for attempt in attempts], dtype=bool)
        stated = np.array([attempt.player_rating for attempt in attempts], dtype=float)
        latest = _latest(player_places, stated, np.array([attempt.time for attempt in attempts], dtype=float))
        stated = np.where(np.isnan(stated), latest[player_places], stated)
        order = np.lexsort((player_places, puzzle_places))  # so that sums are rounded alike, too
        outcomes = Outcomes(player_places[order], puzzle_places[order], solved[order], stated[order])

        priors = [predictions[puzzle] for puzzle in puzzles or predictions]
        means = np.array([prior.rating for prior in priors])
        posterior = fit(Normal(means, np.array([deviation_of(prior) for prior in priors])), outcomes)
        strengths = posterior.players._replace(mean=posterior.players.mean + np.nan_to_num(latest))
        self.puzzles = _named(puzzles, posterior.puzzles, puzzle_places, solved)
        self.players = _named(players, strengths, player_places, solved)
        rating, deviation, own_deviation = np.ravel(posterior.newcomer).tolist()
        self._newcomer = Fitted(rating, deviation, own_deviation)
        self._stated = {
            name: one for name, one in zip(players, latest.tolist(), strict=True) if not math.isnan(one)
        }

    def puzzle(self, puzzle: str) -> Fitted:
        """A puzzle's rating, which is its prediction if nobody has tried it."""
        prediction = self._predictions[puzzle]
        deviation = deviation_of(prediction)
        return self.puzzles.get(puzzle) or Fitted(prediction.rating, deviation, deviation)

    def player(self, player: str, stated: float | None = None) -> Fitted:
        """The rating of a player, known or new, which may be `stated` anew."""
        fitted = self.players.get(player, self._newcomer)
        if stated is None:
            return fitted
        if player in self._stated:
            return fitted._replace(rating=fitted.rating + stated - self._stated[player])
        return fitted._replace(rating=stated, deviation=STATED_DEVIATION, own_deviation=STATED_DEVIATION)

    def step(self, attempt: Attempt) -> None:
        """Take in one more attempt in constant time, by moving only its player and its puzzle."""
        player, puzzle = self.player(attempt.player, attempt.player_rating), self.puzzle(attempt.puzzle)
        residual = attempt.solved - float(solve_chances(player, puzzle.rating, puzzle.deviation))
        self.players[attempt.player] = _stepped(player, puzzle, residual, attempt.solved)
        self.puzzles[attempt.puzzle] = _stepped(puzzle, player, -residual, attempt.solved)
        if attempt.player_rating is not None:
            self._stated[attempt.player] = attempt.player_rating


def solve_chances(player: Fitted, ratings: Floats | float, deviations: Floats | float) -> Floats:
    """The player's chance against each puzzle, drawn towards a half by the doubt about both."""
    doubt = (player.deviation**2 + deviations**2) / SCALE**2
    return win_chance(flattening(doubt) * (player.rating - ratings))


def _stepped(own: Fitted, other: Fitted, residual: float, solved: bool) -> Fitted:
    """A step as in Glicko, on the doubt that is `own`'s alone. `residual` is its score less the expected."""
    slope = float(flattening((other.deviation / SCALE) ** 2))
    variance = 1 / (own.own_deviation**-2 + (slope / SCALE) ** 2 * abs(residual) * (1 - abs(residual)))
    rating = own.rating + variance * slope * residual / SCALE
    deviation = math.sqrt(own.deviation**2 - own.own_deviation**2 + variance)
    return Fitted(rating, deviation, math.sqrt(variance), own.attempts + 1, own.solved + solved)


def _numbered(names: list[str]) -> tuple[list[str], Indices]:
    """The distinct names in order, and each name's place among them."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return list(places), np.array([places[name] for name in names], dtype=np.intp)


def _latest(players: Indices, stated: Floats, times: Floats) -> Floats:
    """Each player's last stated rating, or the mean of those that no time tells apart; NaN if none."""
    times = np.where(np.isnan(stated) | np.isnan(times), -np.inf, times)
    last = np.full(players.max(initial=-1) + 1, -np.inf)
    np.maximum.at(last, players, times)
    chosen = ~np.isnan(stated) & (times == last[players])
    counts = np.bincount(players, chosen)
    return np.bincount(players, np.where(chosen, stated, 0)) / np.where(counts, counts, np.nan)


def _named(
    names: list[str], fitted: Marginals, places: Indices, solved: NDArray[np.bool_]
) -> dict[str, Fitted]:
    columns = (*fitted, np.bincount(places), np.bincount(places, solved).astype(int))
    return dict(zip(names, map(Fitted, *(column.tolist() for column in columns)), strict=True))
