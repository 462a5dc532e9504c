"""The embedding paper's simulator: what Glicko-2 makes of puzzles that only a few people have played."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chessdiff.attempts.glicko import Floats, Glicko, after_attempt, win_chance
from chessdiff.errors import SettingError


class Round(NamedTuple):
    """One simulated attempt at each puzzle."""

    players: Floats
    """The players' ratings, as the site knows them."""
    solved: NDArray[np.bool_]


@dataclass(frozen=True)
class Crowd:
    """Simulated players, each of whom tries one puzzle. Raises `SettingError` for a senseless figure."""

    mean: float = 1500.0
    spread: float = 400.0
    """The standard deviation of their ratings."""
    deviation: float = 75.0
    """How far a player's true strength is from their rating, as a standard deviation."""
    matched: bool = False
    """Whether they are drawn around each puzzle's current rating, as on Lichess, and not around `mean`."""

    def __post_init__(self) -> None:
        figures = (self.mean, self.spread, self.deviation)
        if not np.isfinite(figures).all() or min(self.spread, self.deviation) < 0:
            raise SettingError(f"players need a mean, and a spread and deviation of 0 or more, not {figures}")

    def play(self, truth: Floats, current: Floats, rng: np.random.Generator) -> Round:
        """Let one new player try each puzzle. Its `truth` decides the outcome, and never who plays."""
        players = rng.normal(current if self.matched else self.mean, self.spread, truth.shape)
        strengths = rng.normal(players, self.deviation)
        return Round(players, rng.random(truth.shape) < win_chance(strengths - truth))


def glicko_history(
    truth: ArrayLike, crowd: Crowd | None = None, *, start: Glicko | None = None, seed: int = 0
) -> Iterator[Glicko]:
    """The Lichess ratings of puzzles whose true ratings are `truth`, after 0, 1, 2, … plays, without end.

    They begin at `start`, or as new puzzles do on Lichess. Raises `SettingError` unless `truth` is finite.
    """
    true = np.asarray(truth, dtype=np.float64)
    if not np.isfinite(true).all():
        raise SettingError("every simulated puzzle needs a true rating that is a finite number")
    crowd, rng = crowd or Crowd(), np.random.default_rng(seed)
    ratings = Glicko(*(np.broadcast_to(part, true.shape).copy() for part in start or Glicko.start()))
    while True:
        yield ratings
        players, solved = crowd.play(true, ratings.rating, rng)
        ratings = after_attempt(ratings, players, crowd.deviation, solved)


def simulate(
    truth: ArrayLike, plays: int, crowd: Crowd | None = None, *, start: Glicko | None = None, seed: int = 0
) -> Glicko:
    """`glicko_history` after `plays` plays of each puzzle. Raises `SettingError` if they are negative."""
    if plays < 0:
        raise SettingError(f"the number of plays is 0 or more, not {plays}")
    return next(islice(glicko_history(truth, crowd, start=start, seed=seed), plays, None))
