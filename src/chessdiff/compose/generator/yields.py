"""What becomes of a generator's samples on their way to being puzzles."""

from dataclasses import dataclass, field
from enum import IntEnum

from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating


class Step(IntEnum):
    """How far a sample got. Each step implies those before it."""

    SAMPLED = 0
    VALID = 1
    PUZZLE = 2
    IN_RANGE = 3
    KEPT = 4


@dataclass(frozen=True)
class Sample:
    """What became of one of a seed's samples."""

    number: int
    reached: Step
    puzzle: Puzzle | None = None
    """With White to move."""
    rating: Rating | None = None
    error: str | None = None
    """How Stockfish failed on it."""
    variations: int = 0
    """How many were tried, to bring its puzzle into range."""


@dataclass
class Yield:
    """How many samples reached each step. Its `add` serves as `generate`'s `on_sample`."""

    sampled: int = 0
    valid: int = 0
    puzzles: int = 0
    in_range: int = 0
    varied: int = 0
    """Of those in range, how many got there by being varied."""
    kept: int = 0
    errors: list[str] = field(default_factory=list)
    """One for each sample that Stockfish lost."""

    def add(self, sample: Sample) -> None:
        self.sampled += 1
        self.valid += sample.reached >= Step.VALID
        self.puzzles += sample.reached >= Step.PUZZLE
        self.in_range += sample.reached >= Step.IN_RANGE
        self.varied += sample.reached >= Step.IN_RANGE and sample.variations > 0
        self.kept += sample.reached >= Step.KEPT
        if sample.error:
            self.errors.append(sample.error)

    def __str__(self) -> str:
        puzzles = f"{self.puzzles:,} puzzle{'s' * (self.puzzles != 1)}"
        varied = f" ({self.varied:,} after varying)" if self.varied else ""
        return (
            f"{self.sampled:,} sampled, {self.valid:,} valid, {puzzles}, "
            f"{self.in_range:,} in range{varied}, {self.kept:,} kept"
        )
