"""Bring a generated puzzle to a rating and theme by small changes, as few fresh samples have them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from chessdiff.compose.generator.sifting import board_in, puzzle_in
from chessdiff.encoding.position_code import encode_position
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import SettingError
from chessdiff.puzzle import Puzzle

if TYPE_CHECKING:
    from chessdiff.compose.generator.sampling import Sampler
    from chessdiff.rating.rater import Rater
    from chessdiff.rating.result import Rating

_VARIATIONS_AT_ONCE = 4  # drawn from one puzzle before the nearest so far takes its place
_WRONG_THEME = 10_000  # points, so that no variation gives up the theme to come nearer in rating


@dataclass(frozen=True)
class Target:
    """The ratings that will do, ends included, the themes that will do, and the model that judges."""

    rater: Rater
    low: float
    high: float
    themes: tuple[str, ...] = ()

    def rate(self, puzzle: Puzzle) -> Rating:
        """Raises `SettingError` if the model needs what a generated puzzle lacks."""
        if reason := self.rater.refusal(puzzle):
            raise SettingError(f"{self.rater.name} cannot rate a generated puzzle: {reason}")
        return self.rater.rate([puzzle])[0]

    def miss(self, rating: Rating) -> float:
        """How many points outside the range a rating is. Lacking the themes counts as very many."""
        lacks_theme = bool(self.themes) and not set(self.themes).intersection(rating.themes)
        outside = max(self.low - round(rating.rating), round(rating.rating) - self.high, 0)
        return outside + _WRONG_THEME * lacks_theme


@dataclass(frozen=True)
class Steering:
    """Has the generator draw part of a board afresh, up to `tries` times, and keeps what comes nearer."""

    target: Target
    sampler: Sampler
    engine: Stockfish
    rating: float | None
    tries: int

    def __call__(self, puzzle: Puzzle, seed: tuple[int, ...]) -> Iterator[Puzzle]:
        """Yield the nearest puzzle so far after each try, until one is in range. Raises `EngineError`."""
        miss, seen = self.target.miss(self.target.rate(puzzle)), {puzzle.board().epd()}
        for start in range(0, self.tries if miss else 0, _VARIATIONS_AT_ONCE):
            count, parent = min(_VARIATIONS_AT_ONCE, self.tries - start), encode_position(puzzle.board())
            for code in self.sampler.vary(parent, count, seed=(*seed, start), rating=self.rating):
                if (board := board_in(code)) and board.epd() not in seen:
                    seen.add(board.epd())
                    other = puzzle_in(board, self.engine)
                    if other and (its_miss := self.target.miss(self.target.rate(other))) < miss:
                        puzzle, miss = other, its_miss
                yield puzzle
                if not miss:
                    return
