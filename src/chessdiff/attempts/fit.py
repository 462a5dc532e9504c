"""Puzzles' and players' ratings by name: the joint fit to all first attempts, and the step for one more."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import HALF_RANGE, Estimate, Ranged, deviation_of, narrowed
from chessdiff.attempts.glicko import SCALE, Floats, win_chance
from chessdiff.attempts.posterior import (
    STATED_DEVIATION,
    Indices,
    Marginals,
    Normal,
    Outcomes,
    Periods,
    drift_variance,
    fit,
    flattening,
)

WEEK = 7 * 24 * 3600
_A_MONDAY = 4 * 24 * 3600  # 5 January 1970
_MOST_WIDENING = 2.0
_RANGES_WEIGHT = 3  # the predicted ranges count as much as this many well-tried puzzles that kept to them
_BEYOND_CHANCE = 1.5  # standard errors

Week = tuple[float, float, float, int, int]
"""A week's start, in seconds since 1970, and a player's rating, deviation, attempts and successes in it."""


class Fitted(NamedTuple):
    """A puzzle's or a player's rating as a normal distribution, with all that `step` needs."""

    rating: float
    deviation: float
    own_deviation: float
    """What would be left of `deviation` if every other rating were known."""
    attempts: int = 0
    solved: int = 0
    stated: float | None = None
    """A player's latest stated rating."""
    weeks: Sequence[Week] = ()
    """The weeks of a player's first attempts, in order, if those have times."""

    @classmethod
    def start(cls, prediction: Ranged) -> "Fitted":
        """A puzzle that nobody has tried."""
        deviation = deviation_of(prediction)
        return cls(prediction.rating, deviation, deviation)

    def stated_as(self, stated: float | None) -> "Fitted":
        """A player whose rating is stated anew. How far they were above the last one carries over."""
        if stated is None:
            return self
        if self.stated is not None:
            return self._replace(rating=self.rating + stated - self.stated, stated=stated)
        return Fitted(stated, STATED_DEVIATION, STATED_DEVIATION, *self[3:5], stated, self.weeks)


class Forecast(NamedTuple):
    """How well ratings predicted attempts whose outcomes they had not seen, by mean log loss."""

    attempts: int
    loss: float
    constant_loss: float
    """The loss of always guessing the share of the other attempts that succeeded."""
    error: float
    """The standard error of the two losses' difference."""

    @property
    def is_worse(self) -> bool:
        """Whether the ratings did worse than the constant guess, by more than chance explains."""
        return self.loss - self.constant_loss > _BEYOND_CHANCE * self.error


class JointFit:
    """The joint fit to some first attempts, which depends on nothing else, not even on their order.

    `predictions` has every puzzle that was tried, and at least one.
    """

    def __init__(self, predictions: Mapping[str, Ranged], attempts: Collection[Attempt]) -> None:
        player_names, players = _numbered([attempt.player for attempt in attempts])
        self._puzzle_names, puzzles = _numbered([attempt.puzzle for attempt in attempts])
        self._order = order = np.lexsort((players, puzzles))  # so that sums are rounded alike, too
        players, puzzles = players[order], puzzles[order]
        solved = np.array([attempt.solved for attempt in attempts], dtype=bool)[order]
        stated = np.array([attempt.player_rating for attempt in attempts], dtype=float)[order]
        times = np.array([attempt.time for attempt in attempts], dtype=float)[order]
        latest = _latest(players, stated, times)
        stated = np.where(np.isnan(stated), latest[players], stated)
        weeks = _weeks(players, times)
        self._outcomes = Outcomes(players, puzzles, solved, stated, _periods(players, weeks, stated, latest))

        prior = _normal([predictions[name] for name in self._puzzle_names or predictions])
        posterior = fit(prior, self._outcomes)
        strengths = Marginals(*(column[posterior.period_of] for column in posterior.periods))
        self._strengths = strengths._replace(mean=strengths.mean + np.nan_to_num(stated))
        self._difficulties = posterior.puzzles.mean[puzzles]
        last = _greatest(players, posterior.period_of.astype(float)).astype(np.intp)
        now = Marginals(*(column[last] for column in posterior.periods))
        now = now._replace(mean=now.mean + np.nan_to_num(latest))
        timelines = _timelines(players, weeks, self._strengths, solved)

        self.puzzles = dict(zip(self._puzzle_names, _fitted(posterior.puzzles, puzzles, solved), strict=True))
        self.players = {
            name: one._replace(stated=None if math.isnan(rating) else rating, weeks=timeline)
            for name, one, rating, timeline in zip(
                player_names, _fitted(now, players, solved), latest.tolist(), timelines, strict=True
            )
        }
        rating, deviation, own_deviation = np.ravel(posterior.newcomer).tolist()
        self.newcomer = Fitted(rating, deviation, own_deviation)
        """A player with no attempts yet."""
        self.widening = 1.0
        """The factor for every range. It is above 1 if the predictions did worse than a constant guess."""
        if attempts and self.forecast(predictions).is_worse:
            self.widening = min(max(_overshoot(prior, posterior.puzzles), 1.0), _MOST_WIDENING)

    def forecast(self, ratings: Mapping[str, Ranged], among: Sequence[bool] | None = None) -> Forecast:
        """How well the puzzles' earlier `ratings` predicted the attempts, or those marked in `among`.

        For each attempt, the player's rating is taken without what that attempt added to it.
        """
        solved, player = self._outcomes.solved, self._strengths
        fitted = win_chance(player.mean - self._difficulties)
        variance = (player.own_deviation / SCALE) ** 2
        share = np.minimum(variance * fitted * (1 - fitted), 0.9)
        without = player.mean - SCALE * variance * (solved - fitted) / (1 - share)
        rating, deviation = np.array(_normal([ratings[name] for name in self._puzzle_names]))[
            :, self._outcomes.puzzles
        ]
        doubt = (player.deviation**2 / (1 - share) + deviation**2) / SCALE**2
        chances = win_chance(flattening(doubt) * (without - rating))
        constant = (solved.sum() - solved + 1) / (len(solved) + 1)
        losses = -np.log(np.where(solved, [chances, constant], [1 - chances, 1 - constant]).clip(1e-9))
        if among is not None:
            losses = losses[:, np.array(among)[self._order]]
        count = losses.shape[1]
        error = float(np.std(losses[0] - losses[1], ddof=1)) / math.sqrt(count) if count > 1 else math.inf
        return Forecast(count, float(losses[0].mean()), float(losses[1].mean()), error)


def puzzle_estimate(prediction: Ranged, fitted: Fitted | None = None, widening: float = 1.0) -> Estimate:
    """A puzzle's rating and range: its prediction, if nobody has tried it."""
    estimate = Estimate(prediction.rating, prediction.low, prediction.high)
    if fitted and fitted.attempts:
        estimate = narrowed(prediction, fitted.rating, fitted.deviation)
        estimate = replace(estimate, attempts=fitted.attempts, solved=fitted.solved)
    return estimate if widening == 1 else widened(estimate, widening)


def player_estimate(player: Fitted, widening: float = 1.0) -> Estimate:
    """A player's rating and range, as of their latest attempts."""
    half = HALF_RANGE * widening * player.deviation
    return Estimate(player.rating, player.rating - half, player.rating + half, player.attempts, player.solved)


def weekly_estimates(player: Fitted, widening: float = 1.0) -> dict[float, Estimate]:
    """A player's rating in each week that they played, by the time at which its Monday starts in UTC."""
    return {
        start: player_estimate(Fitted(rating, deviation, deviation, attempts, solved), widening)
        for start, rating, deviation, attempts, solved in player.weeks
    }


def widened(estimate: Estimate, widening: float) -> Estimate:
    """An estimate whose range is so many times as wide."""
    low, high = (
        estimate.rating + widening * (end - estimate.rating) for end in (estimate.low, estimate.high)
    )
    return replace(estimate, low=low, high=high)


def solve_chances(player: Fitted, ratings: Floats | float, deviations: Floats | float) -> Floats:
    """The player's chance against each puzzle, drawn towards a half by the doubt about both."""
    doubt = (player.deviation**2 + deviations**2) / SCALE**2
    return win_chance(flattening(doubt) * (player.rating - ratings))


def step(player: Fitted, puzzle: Fitted, attempt: Attempt) -> tuple[Fitted, Fitted]:
    """The player and the puzzle after one more first attempt. It stands in until the next joint fit."""
    weeks = list(player.weeks)
    start = None if attempt.time is None else (attempt.time - _A_MONDAY) // WEEK * WEEK + _A_MONDAY
    if start is not None and (not weeks or start > weeks[-1][0]):
        if weeks and attempt.player_rating in (None, player.stated):
            drift = math.sqrt(drift_variance((start - weeks[-1][0]) / WEEK))
            player = player._replace(
                deviation=math.hypot(player.deviation, drift),
                own_deviation=math.hypot(player.own_deviation, drift),
            )
        weeks.append((start, 0, 0, 0, 0))
    player = player.stated_as(attempt.player_rating)
    residual = attempt.solved - float(solve_chances(player, puzzle.rating, puzzle.deviation))
    after = _stepped(player, puzzle, residual, attempt.solved)
    if weeks:
        start, _, _, attempts, solved = weeks[-1]
        weeks[-1] = (start, after.rating, after.deviation, attempts + 1, solved + attempt.solved)
    return after._replace(weeks=tuple(weeks)), _stepped(puzzle, player, -residual, attempt.solved)


def _stepped(own: Fitted, other: Fitted, residual: float, solved: bool) -> Fitted:
    """A step as in Glicko, on the doubt that is `own`'s alone. `residual` is its score less the expected."""
    slope = float(flattening((other.deviation / SCALE) ** 2))
    variance = 1 / (own.own_deviation**-2 + (slope / SCALE) ** 2 * abs(residual) * (1 - abs(residual)))
    rating = own.rating + variance * slope * residual / SCALE
    deviation = math.sqrt(own.deviation**2 - own.own_deviation**2 + variance)
    return Fitted(rating, deviation, math.sqrt(variance), own.attempts + 1, own.solved + solved, own.stated)


def _overshoot(prior: Normal, posterior: Marginals) -> float:
    """How many times as far the puzzles moved as their predicted ranges lead one to expect."""
    moved = np.sum(((posterior.mean - prior.mean) / prior.deviation) ** 2)
    expected = np.sum(np.maximum(1 - (posterior.deviation / prior.deviation) ** 2, 0))
    return math.sqrt((moved + _RANGES_WEIGHT) / (expected + _RANGES_WEIGHT))


def _normal(ratings: Sequence[Ranged]) -> Normal:
    return Normal(np.array([one.rating for one in ratings]), np.array([deviation_of(one) for one in ratings]))


def _numbered(names: list[str]) -> tuple[list[str], Indices]:
    """The distinct names in order, and each name's place among them."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return list(places), np.array([places[name] for name in names], dtype=np.intp)


def _greatest(players: Indices, values: Floats) -> Floats:
    """Each player's greatest value, passing over NaN; NaN if there is none."""
    greatest = np.full(players.max(initial=-1) + 1, np.nan)
    np.fmax.at(greatest, players, values)
    return greatest


def _latest(players: Indices, stated: Floats, times: Floats) -> Floats:
    """Each player's last stated rating, or the mean of those that no time tells apart; NaN if none."""
    times = np.where(np.isnan(stated) | np.isnan(times), -np.inf, times)
    chosen = ~np.isnan(stated) & (times == _greatest(players, times)[players])
    counts = np.bincount(players, chosen)
    return np.bincount(players, np.where(chosen, stated, 0)) / np.where(counts, counts, np.nan)


def _weeks(players: Indices, times: Floats) -> Floats:
    """Each attempt's week. One with no time is in its player's first week, or NaN if they have none."""
    weeks = np.floor((times - _A_MONDAY) / WEEK)
    return np.where(np.isnan(weeks), -_greatest(players, -weeks)[players], weeks)


def _periods(players: Indices, weeks: Floats, stated: Floats, latest: Floats) -> Floats:
    """The weeks as the fit takes them. While a player's stated rating changes, it says how they drift."""
    changing = np.where(np.abs(stated - latest[players]) > 0.5, weeks, np.nan)
    return np.asarray(np.nan_to_num(np.fmax(weeks, _greatest(players, changing)[players])))


def _timelines(
    players: Indices, weeks: Floats, strengths: Marginals, solved: NDArray[np.bool_]
) -> list[tuple[Week, ...]]:
    """Each player's weeks, from their rating at each attempt."""
    periods = Periods(players, np.nan_to_num(weeks))
    counts = np.bincount(periods.of_attempts)
    ratings, deviations = (np.bincount(periods.of_attempts, column) / counts for column in strengths[:2])
    successes = np.bincount(periods.of_attempts, solved).astype(int)
    columns = periods.weeks * WEEK + _A_MONDAY, ratings, deviations, counts, successes
    rows = zip(*(column.tolist() for column in columns), strict=True)
    timelines = [tuple(islice(rows, count)) for count in np.bincount(periods.players).tolist()]
    untimed = np.isnan(_greatest(players, weeks))
    return [() if lacks_times else own for own, lacks_times in zip(timelines, untimed, strict=True)]


def _fitted(marginals: Marginals, places: Indices, solved: NDArray[np.bool_]) -> list[Fitted]:
    columns = (*marginals, np.bincount(places), np.bincount(places, solved).astype(int))
    return list(map(Fitted, *(column.tolist() for column in columns)))
