"""Make new puzzles: sample positions from a generator, solve them, rate them, and keep those that fit."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import chess

from chessdiff.compose.sifting import is_possible, puzzle_in
from chessdiff.compose.yields import Sample, Step
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import EngineError, SettingError
from chessdiff.formats.records import Entry, Record
from chessdiff.formats.writing.rows import Scalar
from chessdiff.parallel import ordered_map
from chessdiff.puzzle import Puzzle
from chessdiff.rating.stream import Result

if TYPE_CHECKING:
    from chessdiff.rating.rater import Rater
    from chessdiff.sampling import Sampler

WITHIN = 150
"""How far a puzzle's rating may be from the one asked for, by default."""

_BATCH = 8  # samples in one task: a batch of the sampler's, and a second or two of work


def generate(
    count: int,
    engine: Stockfish | None = None,
    *,
    rating: float | None = None,
    within: float = WITHIN,
    seed: int = 0,
    minutes: float | None = None,
    samples: int | None = None,
    generator: str | Path = "generator",
    conditioned: bool = True,
    rater: Rater | None = None,
    workers: int = 1,
    on_sample: Callable[[Sample], object] | None = None,
) -> Generator[Result, None, None]:
    """Yield `count` distinct puzzles rated `within` so many points of `rating`, or of any rating.

    There are fewer if `samples` or `minutes` run out; by default that is a minute a puzzle, and at least
    five. The `generator`, a bundle's folder, is asked for positions of that rating unless `conditioned` is
    false. Every second puzzle has Black to move, and each result's `extra` has ``generator``, ``seed`` and
    ``sample``. A seed's results are the same for any number of `workers`, each with a copy of `engine`.

    Raises `SettingError`, `BundleError`, and `EngineError` if Stockfish is missing.
    """
    from chessdiff.rating.rater import Rater
    from chessdiff.sampling import Sampler

    minutes = max(count, 5) if minutes is None else minutes
    _check(count, rating, within, seed, minutes, samples)
    deadline = time.monotonic() + 60 * minutes
    label = Sampler(generator).label
    low, high = (-math.inf, math.inf) if rating is None else (rating - within, rating + within)
    with nullcontext(engine) if engine else Stockfish() as engine:
        shelf = _Shelf(rater or Rater.load(), low, high)
        job = _Job(generator, seed, rating if conditioned else None, engine, deadline)
        with closing(ordered_map(job, _batches(samples, deadline), workers)) as batches:
            for sample in map(shelf.offer, _without_gaps(chain.from_iterable(batches))):
                if on_sample:
                    on_sample(sample)
                if sample.reached is Step.KEPT:
                    yield _result(sample, label, seed)
                    if len(shelf.placements) == count:
                        return


def _check(
    count: int, rating: float | None, within: float, seed: int, minutes: float, samples: int | None
) -> None:
    if rating is not None and not 0 < rating < 4000:
        raise SettingError(f"a puzzle's rating is between 0 and 4000, not {rating:g}")
    for name, value in {"count": count, "minutes": minutes, "samples": samples}.items():
        if value is not None and not value > 0:
            raise SettingError(f"{name} must be above 0, not {value:g}")
    for name, value in {"within": within, "seed": seed}.items():
        if not value >= 0:
            raise SettingError(f"{name} must be 0 or more, not {value:g}")


def _batches(samples: int | None, deadline: float) -> Iterator[range]:
    numbers = range(samples or sys.maxsize)
    for start in numbers[::_BATCH]:
        if time.monotonic() >= deadline:
            return
        yield numbers[start : start + _BATCH]


def _without_gaps(samples: Iterator[Sample]) -> Iterator[Sample]:
    """Stop where the deadline cut a batch short, so that a longer run starts with the same puzzles."""
    for number, sample in enumerate(samples):
        if sample.number != number:
            return
        yield sample


@dataclass
class _Job:
    """Samples and solves a batch, or as much of it as there is time for."""

    generator: str | Path
    seed: int
    rating: float | None
    engine: Stockfish
    deadline: float

    @cached_property
    def sampler(self) -> Sampler:
        from chessdiff.sampling import Sampler

        return Sampler(self.generator)

    def __call__(self, numbers: range) -> list[Sample]:
        from chessdiff.encoding.position_code import decode_position

        if not self._has_time():
            return []
        codes = self.sampler.sample(len(numbers), seed=self.seed, rating=self.rating, start=numbers.start)
        boards = zip(numbers, map(decode_position, codes), strict=True)
        return [self._solved(number, board) for number, board in boards if self._has_time()]

    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _solved(self, number: int, board: chess.Board | None) -> Sample:
        if board is None or not is_possible(board):
            return Sample(number, Step.SAMPLED)
        # A generator may draw clocks, or Black to move, though it was never shown them.
        board = chess.Board((board if board.turn == chess.WHITE else board.mirror()).epd())
        try:
            puzzle = puzzle_in(board, self.engine)
        except EngineError as error:
            return Sample(number, Step.VALID, error=str(error))
        return Sample(number, Step.PUZZLE if puzzle else Step.VALID, puzzle)


class _Shelf:
    """Rates each puzzle, and keeps it if it is in range and its pieces stand as in no other."""

    def __init__(self, rater: Rater, low: float, high: float) -> None:
        self._rater, self._low, self._high = rater, low, high
        self.placements: set[str] = set()

    def offer(self, sample: Sample) -> Sample:
        if (puzzle := sample.puzzle) is None:
            return sample
        if reason := self._rater.refusal(puzzle):
            raise SettingError(f"{self._rater.name} cannot rate a generated puzzle: {reason}")
        [rating] = self._rater.rate([_for_black(puzzle) if len(self.placements) % 2 else puzzle])
        if not self._low <= round(rating.rating) <= self._high:
            return replace(sample, rating=rating)
        placement = puzzle.fen.split()[0]
        reached = Step.IN_RANGE if placement in self.placements else Step.KEPT
        self.placements.add(placement)
        return replace(sample, reached=reached, rating=rating)


def _for_black(puzzle: Puzzle) -> Puzzle:
    mirror = chess.square_mirror
    moves = [
        chess.Move(mirror(one.from_square), mirror(one.to_square), one.promotion) for one in puzzle.moves
    ]
    return Puzzle(puzzle.board().mirror(), moves)


def _result(sample: Sample, label: str, seed: int) -> Result:
    assert sample.rating is not None
    entry = Entry("generate", sample.number + 1, f"seed{seed}-{sample.number}")
    extra: dict[str, Scalar] = {"generator": label, "seed": seed, "sample": sample.number}
    return Result(Record(entry, sample.rating.puzzle), sample.rating, extra)
