"""Make new puzzles: sample positions from a generator, solve them, rate them, and keep those that fit."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import chess

from chessdiff._runtime.parallel import ordered_map
from chessdiff.compose.choosing import Selection
from chessdiff.compose.generator.yields import Sample, Step, board_in, puzzle_in
from chessdiff.encoding.position_code import encode_position
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import SearchError, SettingError
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Generated, Rating

if TYPE_CHECKING:
    from chessdiff.compose.generator.sampling import Sampler
    from chessdiff.rating.rater import Rater
    from chessdiff.rating.result import Rating

WITHIN = 150
"""How far a puzzle's rating may be from the one asked for, by default."""

VARIATIONS = 96
"""How often a puzzle outside the range is varied before it is given up, by default."""

_BATCH = 16  # samples in one task: two seconds of work, or several with a puzzle to vary

_VARIATIONS_AT_ONCE = 4  # drawn from one puzzle before the nearest so far takes its place
_WRONG_THEME = 10_000  # points, so that no variation gives up the theme to come nearer in rating


def generate(
    count: int,
    engine: Stockfish | None = None,
    *,
    rating: float | None = None,
    within: float = WITHIN,
    themes: str | Iterable[str] = (),
    own_themes: Iterable[str] = (),
    seed: int = 0,
    minutes: float | None = None,
    samples: int | None = None,
    generator: str | Path = "generator",
    conditioned: bool = True,
    variations: int = VARIATIONS,
    rater: Rater | None = None,
    workers: int = 1,
    on_sample: Callable[[Sample], object] | None = None,
) -> Generator[Rating, None, None]:
    """Yield `count` distinct puzzles rated `within` so many points of `rating`, or of any rating.

    With `themes`, each has one of them; `own_themes` are those that only your own `rater` knows. There are
    fewer if `samples` or `minutes` run out; by default that is a minute a puzzle, and at least five. The
    `generator`, a bundle's folder, is asked for positions of that rating unless `conditioned` is false, and
    varies a puzzle that does not fit up to `variations` times. Every second puzzle has Black to move, and
    each result's `generated` says how it can be made again. A seed's results are the
    same for any number of `workers`, each with a copy of `engine` and `rater`.

    Raises `SettingError`, `BundleError`, and `EngineError` if Stockfish is missing.
    """
    from chessdiff.compose.generator.sampling import Sampler, check_rating
    from chessdiff.rating.rater import Rater

    minutes = max(count, 5) if minutes is None else minutes
    check_rating(rating)
    for name, value in {"count": count, "minutes": minutes, "samples": samples}.items():
        if value is not None and not value > 0:
            raise SettingError(f"{name} must be above 0, not {value:g}")
    for name, value in {"within": within, "seed": seed, "variations": variations}.items():
        if not value >= 0:
            raise SettingError(f"{name} must be 0 or more, not {value:g}")

    themes = Selection(themes=themes, own_themes=own_themes).themes
    deadline = time.monotonic() + 60 * minutes
    sampler, placements = Sampler(generator), set[str]()
    low, high = (-math.inf, math.inf) if rating is None else (rating - within, rating + within)
    with nullcontext(engine) if engine else Stockfish() as engine:
        target = Target(rater or Rater.load(), low, high, themes)
        steering = Steering(target, sampler, engine, rating if conditioned else None, variations)
        job = partial(_solved_batch, steering, seed, deadline)
        with closing(ordered_map(job, _batches(samples, deadline), workers)) as batches:
            for solved in _without_gaps(chain.from_iterable(batches)):
                sample = _rated(solved, target, placements)
                if on_sample:
                    on_sample(sample)
                if sample.reached is Step.KEPT:
                    yield _result(sample, sampler.label, seed)
                    if len(placements) == count:
                        return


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


def _solved_batch(steering: Steering, seed: int, deadline: float, numbers: range) -> list[Sample]:
    """Sample and solve a batch, or as much of it as there is time for."""

    def has_time() -> bool:
        return time.monotonic() < deadline

    if not has_time():
        return []
    codes = steering.sampler.sample(len(numbers), seed=seed, rating=steering.rating, start=numbers.start)
    boards = zip(numbers, map(board_in, codes), strict=True)
    samples = (_solved(steering, seed, number, board, has_time) for number, board in boards if has_time())
    return [sample for sample in samples if sample]


def _solved(
    steering: Steering, seed: int, number: int, board: chess.Board | None, has_time: Callable[[], bool]
) -> Sample | None:
    """What became of a sample, or `None` if time ran out on it."""
    if board is None:
        return Sample(number, Step.SAMPLED)
    try:
        puzzle = puzzle_in(board, steering.engine)
        if puzzle is None:
            return Sample(number, Step.VALID)
        sample = Sample(number, Step.PUZZLE, puzzle)
        for tries, nearest in enumerate(steering(puzzle, (seed, number)), 1):
            if not has_time():
                return None
            sample = replace(sample, puzzle=nearest, variations=tries)
    except SearchError as error:
        return Sample(number, Step.VALID, error=str(error))
    return sample


def _rated(sample: Sample, target: Target, placements: set[str]) -> Sample:
    """Rate its puzzle, and keep it if it is in range and its pieces stand as in none of the `placements`."""
    if (puzzle := sample.puzzle) is None:
        return sample
    rating = target.rate(_for_black(puzzle) if len(placements) % 2 else puzzle)
    if target.distance(rating):
        return replace(sample, rating=rating)
    placement = puzzle.fen.split()[0]
    reached = Step.IN_RANGE if placement in placements else Step.KEPT
    placements.add(placement)
    return replace(sample, reached=reached, rating=rating)


def _for_black(puzzle: Puzzle) -> Puzzle:
    mirror = chess.square_mirror
    moves = [
        chess.Move(mirror(one.from_square), mirror(one.to_square), one.promotion) for one in puzzle.moves
    ]
    return Puzzle(puzzle.board().mirror(), moves)


def _result(sample: Sample, label: str, seed: int) -> Rating:
    assert sample.rating is not None
    entry = Record("generate", sample.number + 1, "").without_id(f"seed{seed}-{sample.number}")
    result = sample.rating.of_record(entry.amended(puzzle=sample.rating.puzzle, confirmed=True))
    return replace(result, generated=Generated(label, seed, sample.number, sample.variations))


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

    def distance(self, rating: Rating) -> float:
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
        distance, seen = self.target.distance(self.target.rate(puzzle)), {puzzle.board().epd()}
        for start in range(0, self.tries if distance else 0, _VARIATIONS_AT_ONCE):
            count, parent = min(_VARIATIONS_AT_ONCE, self.tries - start), encode_position(puzzle.board())
            for code in self.sampler.vary(parent, count, seed=(*seed, start), rating=self.rating):
                if (board := board_in(code)) and board.epd() not in seen:
                    seen.add(board.epd())
                    other = puzzle_in(board, self.engine)
                    if other and (nearer := self.target.distance(self.target.rate(other))) < distance:
                        puzzle, distance = other, nearer
                yield puzzle
                if not distance:
                    return
