"""Follow puzzles' and players' ratings as attempts come in."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from itertools import chain

import numpy as np

from chessdiff.attempts.attempt import Attempt, Merged, checked_attempt, checked_rating, merge
from chessdiff.attempts.estimate import Estimate, Ranged, deviation_of
from chessdiff.attempts.fit import Fitted, JointFit, player_estimate, puzzle_estimate, solve_chances, step
from chessdiff.attempts.practice import CHANCE, COUNT, check_set
from chessdiff.errors import SettingError
from chessdiff.notation import quoted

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
        self._repeats: dict[tuple[str, str], list[Attempt]] = {}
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
    def repeats(self) -> list[Attempt]:
        """The later attempts, which say when a missed puzzle is due and never move a rating."""
        return list(chain(*self._repeats.values()))

    @property
    def players(self) -> list[str]:
        """The names of those who have made an attempt, sorted."""
        return sorted(self.fit.players)

    def attempts_at(self, player: str, puzzle: str) -> list[Attempt]:
        """A player's first attempt at a puzzle, and then their repeats."""
        first = self._firsts.get((player, puzzle))
        return [first, *self._repeats.get((player, puzzle), ())] if first else []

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
        same attempt, added again, can supply a missing `player_rating`. A `datetime` with no zone is taken
        as UTC. Raises `SettingError` for an unknown puzzle or a senseless value, and then changes nothing.
        """
        return self.merge(checked_attempt(player, puzzle, solved, player_rating, time)) == "first"

    def merge(self, attempt: Attempt, *, correct: bool = False) -> Merged:
        """`add` a checked attempt, and say whether it was a first one, a repeat, a duplicate or corrected.

        With `correct`, an attempt that is held already takes the new outcome and rating.
        """
        self._check(attempt.puzzle)
        key = attempt[:2]
        if held := self._firsts.get(key):
            if held == attempt:
                return "duplicate"
            (first, *repeats), kind = merge(self.attempts_at(*key), attempt, correct=correct)
            if repeats:
                self._repeats[key] = repeats
            if first != held:
                self._firsts[key], self._fit = first, None
            return kind
        self._firsts[key] = attempt
        if self._fit and ALWAYS_REFIT < len(self._firsts) < REFIT_GROWTH * self._fitted:
            after = step(self._player(attempt.player), self._puzzle(attempt.puzzle), attempt)
            self._fit.players[attempt.player], self._fit.puzzles[attempt.puzzle] = after
        else:
            self._fit = None
        return "first"

    def refit(self) -> None:
        """Make the next answer come from a joint fit to all attempts, as `chessdiff update`'s do."""
        self._fit = None

    def puzzle(self, puzzle: str) -> Estimate:
        """A puzzle's rating now: its prediction, if nobody has tried it. Raises `SettingError` if unknown."""
        self._check(puzzle)
        fit = self.fit
        return puzzle_estimate(self._predictions[puzzle], fit.puzzles.get(puzzle), fit.widening)

    def player(self, player: str) -> Estimate:
        """A player's rating now. One with no attempts is taken for a newcomer to the same class."""
        return player_estimate(self._player(player), self.fit.widening)

    def chance(self, player: str, puzzle: str, *, player_rating: float | None = None) -> float:
        """The chance that the player solves the puzzle at first sight. Raises `SettingError`."""
        return self._chances(player, [puzzle], player_rating)[0]

    def next_puzzles(
        self,
        player: str,
        chance: float = CHANCE,
        count: int = COUNT,
        *,
        among: Iterable[str] | None = None,
        player_rating: float | None = None,
    ) -> list[str]:
        """The `count` untried puzzles whose chance of success is nearest to `chance`, the easiest first.

        There are fewer if too few are left, of all or of those in `among`. `player_rating` states a rating
        for this choice alone. Raises `SettingError` for an unknown puzzle or a senseless value.
        """
        check_set(chance, count)
        offered = self._predictions if among is None else among
        untried = [puzzle for puzzle in offered if (player, puzzle) not in self._firsts]
        chances = dict(zip(untried, self._chances(player, untried, player_rating), strict=True))
        nearest = sorted(chances, key=lambda puzzle: abs(chances[puzzle] - chance))[:count]
        return sorted(nearest, key=lambda puzzle: -chances[puzzle])

    def _chances(self, player: str, puzzles: list[str], player_rating: float | None) -> list[float]:
        for puzzle in puzzles:
            self._check(puzzle)
        ratings, deviations = np.reshape([self._puzzle(puzzle)[:2] for puzzle in puzzles], (-1, 2)).T
        chances = solve_chances(
            self._player(player).stated_as(checked_rating(player_rating)), ratings, deviations
        )
        return list(chances.tolist())

    def _player(self, player: str) -> Fitted:
        fit = self.fit
        return fit.players.get(player, fit.newcomer)

    def _puzzle(self, puzzle: str) -> Fitted:
        return self.fit.puzzles.get(puzzle) or Fitted.start(self._predictions[puzzle])

    def _check(self, puzzle: str) -> None:
        if puzzle not in self._predictions:
            raise SettingError(f"unknown puzzle {quoted(str(puzzle))}")

    @property
    def fit(self) -> JointFit:
        """The fit behind the answers, with each player's weeks."""
        if self._fit is None:
            self._fit, self._fitted = JointFit(self._predictions, self.attempts), len(self._firsts)
        return self._fit
