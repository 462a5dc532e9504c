"""The split by position, which keeps a puzzle and its colour mirror on the same side."""

import zlib
from typing import Literal

from chessdiff.puzzle import Puzzle

Split = Literal["reserved", "validation", "test", "train"]
BUCKETS = 1000


def bucket_of(puzzle: Puzzle) -> int:
    """A number below 1,000 from the placement of the pieces, with the solver turned to White."""
    placement, turn, *_ = puzzle.fen.split()
    if turn == "b":
        placement = "/".join(reversed(placement.swapcase().split("/")))
    return zlib.crc32(placement.encode()) % BUCKETS


def split_of_bucket(bucket: int) -> Split:
    """Half a percent each is reserved and for validation, and one percent is for testing."""
    return "reserved" if bucket < 5 else "validation" if bucket < 10 else "test" if bucket < 20 else "train"


def split_of(puzzle: Puzzle) -> Split:
    """The split that a puzzle belongs to, whichever file it came from."""
    return split_of_bucket(bucket_of(puzzle))
