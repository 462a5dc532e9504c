"""Follow puzzles' and players' ratings as attempts come in."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from chessdiff.attempts.estimate import HALF_RANGE, Estimate, Ranged, deviation_of, narrowed
from chessdiff.attempts.fit import Attempt, JointFit, solve_chances
from chessdiff.errors import SettingError
from chessdiff.notation import quoted

HIGHEST_RATING = 4000
ALWAYS_REFIT = 2000
"""Up to this many attempts, every answer comes from a joint fit to all of them."""
REFIT_GROWTH = 1.05
"""With more, the fit is made again when they have grown by this factor."""


class Tracker:
    """Ratings that start from predictions, by the puzzles' ids, and learn from first attempts.

    Give it what `attempts` held to go on where another tracker stopped. Threads need a lock to share one.
    Raises `SettingError` if there is no puzzle, and as `add_puzzle` and `add` do.
    """

    def __init__(self, predictions: Mapping[str, Ranged], attempts: Iterable[Attempt] = ()) -> None:
        if not predictions:
            raise SettingError("give at least one puzzle's predicted rating")
        self._predictions: dict[str, Ranged] = {}
        self._firsts: dict[tuple[str, str], Attempt] = {}
        self._fit: JointFit | None = None
        self._fitted = 0
        for puzzle, prediction in predictions.items():
            self.add_puzzle(puzzle, prediction)
        for attempt in attempts:
            self.add(*attempt)

    @property
    def attempts(self) -> Collection[Attempt]:
        """The attempts that count: each player's first at each puzzle."""
        return self._firsts.values()

    @property
    def players(self) -> list[str]:
        """The names of those who have made an attempt, sorted."""
        return sorted(self._current().players)

    def add_puzzle(self, puzzle: str, prediction: Ranged) -> None:
        """Add a puzzle, or replace its prediction. Raises `SettingError` if that has no range."""
        deviation_of(prediction)
        if puzzle in self._predictions or not self._firsts:
            self._fit = None
        self._predictions[puzzle] = prediction

    def add(
        self,
        player: str,
        puzzle: str,
        solved: bool,
        player_rating: float | None = None,
        time: float | datetime | None = None,
    ) -> bool:
        """Take in an attempt, and say whether it counts, as the player's first at this puzzle.

        Of two attempts the first is the earlier, if both have a `time`, and else the one added first. The
        other can still supply a missing `player_rating`. A `datetime` with no zone is taken as UTC.
        Raises `SettingError` for an unknown puzzle or a senseless value, and then changes nothing.
        """
        self._check(puzzle)
        if solved not in (True, False):
            raise SettingError(f"solved is True or False, not {solved!r}")
        attempt = Attempt(player, puzzle, bool(solved), _checked_rating(player_rating), seconds_of(time))
        held = self._firsts.setdefault((player, puzzle), attempt)
        if held is attempt:
            if self._fit and ALWAYS_REFIT < len(self._firsts) < REFIT_GROWTH * self._fitted:
                self._fit.step(attempt)
            else:
                self._fit = None
            return True
        earlier = attempt.time is not None and held.time is not None and attempt.time < held.time
        first, other = (attempt, held) if earlier else (held, attempt)
        if first.player_rating is None:
            first = first._replace(player_rating=other.player_rating)
        if first != held:
            self._firsts[player, puzzle], self._fit = first, None
        return earlier

    def refit(self) -> None:
        """Make the next answer come from a joint fit to all attempts, as `chessdiff update`'s do."""
        self._fit = None

    def puzzle(self, puzzle: str) -> Estimate:
        """A puzzle's rating now: its prediction, if nobody has tried it. Raises `SettingError` if unknown."""
        self._check(puzzle)
        prediction, fitted = self._predictions[puzzle], self._current().puzzles.get(puzzle)
        if fitted is None:
            return Estimate(prediction.rating, prediction.low, prediction.high)
        estimate = narrowed(prediction, fitted.rating, fitted.deviation)
        return replace(estimate, attempts=fitted.attempts, solved=fitted.solved)

    def player(self, player: str) -> Estimate:
        """A player's rating now. One with no attempts is taken for a newcomer to the same class."""
        rating, deviation, _, *counts = self._current().player(player)
        return Estimate(rating, rating - HALF_RANGE * deviation, rating + HALF_RANGE * deviation, *counts)

    def chance(self, player: str, puzzle: str, *, player_rating: float | None = None) -> float:
        """The chance that the player solves the puzzle at first sight. Raises `SettingError`."""
        return self._chances(player, [puzzle], player_rating)[0]

    def next_puzzles(
        self,
        player: str,
        chance: float = 0.7,
        count: int = 12,
        *,
        among: Iterable[str] | None = None,
        player_rating: float | None = None,
    ) -> list[str]:
        """The `count` untried puzzles whose chance of success is nearest to `chance`, the easiest first.

        There are fewer if too few are left, of all or of those in `among`. `player_rating` states a rating
        for this choice alone. Raises `SettingError` for an unknown puzzle or a senseless value.
        """
        if not 0 < chance < 1:
            raise SettingError(f"a chance of success is between 0 and 1, such as 0.7, not {chance:g}")
        if count < 1:
            raise SettingError(f"the count of puzzles is 1 or more, not {count}")
        offered = self._predictions if among is None else among
        untried = [puzzle for puzzle in offered if (player, puzzle) not in self._firsts]
        chances = dict(zip(untried, self._chances(player, untried, player_rating), strict=True))
        nearest = sorted(chances, key=lambda puzzle: abs(chances[puzzle] - chance))[:count]
        return sorted(nearest, key=lambda puzzle: -chances[puzzle])

    def _chances(self, player: str, puzzles: list[str], player_rating: float | None) -> list[float]:
        for puzzle in puzzles:
            self._check(puzzle)
        fit = self._current()
        ratings, deviations = np.reshape([fit.puzzle(puzzle)[:2] for puzzle in puzzles], (-1, 2)).T
        chances = solve_chances(fit.player(player, _checked_rating(player_rating)), ratings, deviations)
        return list(chances.tolist())

    def _check(self, puzzle: str) -> None:
        if puzzle not in self._predictions:
            raise SettingError(f"unknown puzzle {quoted(str(puzzle))}")

    def _current(self) -> JointFit:
        if self._fit is None:
            self._fit, self._fitted = JointFit(self._predictions, self.attempts), len(self._firsts)
        return self._fit


def _checked_rating(rating: float | None) -> float | None:
    if rating is not None and not 0 < rating <= HIGHEST_RATING:
        raise SettingError(f"player_rating is above 0 and at most {HIGHEST_RATING}, not {rating:g}")
    return rating


def seconds_of(time: float | datetime | None) -> float | None:
    """A time as a number. Raises `SettingError` if it is not finite."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if time is not None and not math.isfinite(time):
        raise SettingError(f"time is a date or a finite number, not {time}")
    return time
