"""Bring a generated puzzle to a rating by small changes. Few fresh samples are puzzles, and most are easy."""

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

_BROOD = 4  # variations drawn from one puzzle before the nearest so far takes its place


@dataclass(frozen=True)
class Target:
    """The ratings that will do, ends included, and the model that judges."""

    rater: Rater
    low: float
    high: float

    def rate(self, puzzle: Puzzle) -> Rating:
        """Raises `SettingError` if the model needs what a generated puzzle lacks."""
        if reason := self.rater.refusal(puzzle):
            raise SettingError(f"{self.rater.name} cannot rate a generated puzzle: {reason}")
        return self.rater.rate([puzzle])[0]

    def miss(self, rating: Rating) -> float:
        """How many points outside the range a rating is."""
        return max(self.low - round(rating.rating), round(rating.rating) - self.high, 0)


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
        for start in range(0, self.tries if miss else 0, _BROOD):
            count, parent = min(_BROOD, self.tries - start), encode_position(puzzle.board())
            for code in self.sampler.vary(parent, count, seed=(*seed, start), rating=self.rating):
                if (board := board_in(code)) and board.epd() not in seen:
                    seen.add(board.epd())
                    other = puzzle_in(board, self.engine)
                    if other and (its_miss := self.target.miss(self.target.rate(other))) < miss:
                        puzzle, miss = other, its_miss
                yield puzzle
                if not miss:
                    return
