"""Keep scores honest: the split by position, and a record of the positions that a model was trained on.

A position is the placement of the pieces with the solver turned to White, so that a puzzle and its colour
mirror are on the same side of a split.
"""

from __future__ import annotations

import logging
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from chessdiff.bundle import Bundle
from chessdiff.encoding.bitboards import Bits, Mask
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, Boards, Moves
from chessdiff.encoding.lines import Packed, starts_of
from chessdiff.errors import BundleError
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


log = logging.getLogger(__name__)

POSITIONS = "positions.msgpack"
"""The record's name in a bundle."""
SAMPLE_SIZE, FILTER_BITS = 2**15, 2**22
FALSE_ALARMS = 1e-5
"""The chance that the filter reports an overlap with a set that has none."""


def position_hashes(packed: Packed) -> Bits:
    """[puzzles] A 64-bit hash of each solver's position. Bundles store these, so it must never change."""
    bits, set_up = packed.roots.T.copy(), np.flatnonzero(packed.black)
    first_moves = Moves(*packed.moves[starts_of(packed.plies)[set_up]].T.astype(np.intp))
    bits[:, set_up] = Boards(bits[:, set_up]).play(first_moves).bits
    hashes = np.zeros(len(packed), np.uint64)
    for word in np.delete(bits, [EN_PASSANT, CASTLING], axis=0):  # each is stirred in by SplitMix64
        hashes = (hashes ^ word) + 0x9E3779B97F4A7C15
        hashes = (hashes ^ hashes >> 30) * 0xBF58476D1CE4E5B9
        hashes = (hashes ^ hashes >> 27) * 0x94D049BB133111EB
        hashes ^= hashes >> 31
    return hashes


@dataclass(frozen=True)
class Overlap:
    """How many of some puzzles are at a training position."""

    count: int
    exact: bool

    def __str__(self) -> str:
        return f"{'' if self.exact else 'about '}{self.count:,}"


class _Stored(msgspec.Struct):
    format: Literal[1]
    sample: bytes
    filter: Annotated[bytes, msgspec.Meta(max_length=FILTER_BITS // 8)]
    complete: bool


@dataclass(frozen=True)
class TrainingPositions:
    """A record of any number of positions in at most 768 KiB. It is exact below `SAMPLE_SIZE` of them.

    Of more, the sample notices a small share of a large set, and the filter a large share of a small one.
    """

    sample: Bits
    """The smallest hashes, in order: a bottom-k sample."""
    filter: Mask
    """[FILTER_BITS] A Bloom filter with one bit for each hash."""
    complete: bool = True
    """False if the model builds on one that has no record."""

    @classmethod
    def of(cls, hashes: Bits | None = None, bases: Iterable[Bundle] = ()) -> TrainingPositions:
        """The record of some hashes, and of all that the `bases` trained on. Raises `BundleError`."""
        hashes = np.empty(0, np.uint64) if hashes is None else hashes
        marked, complete = np.zeros(FILTER_BITS, bool), True
        for record in map(cls.read, bases):
            complete &= record is not None and record.complete
            if record is not None:
                hashes, marked = np.concatenate([hashes, record.sample]), marked | record.filter
        marked[hashes % FILTER_BITS] = True
        return cls(np.unique(hashes)[:SAMPLE_SIZE], marked, complete)

    @classmethod
    def read(cls, bundle: Bundle) -> TrainingPositions | None:
        """A bundle's record, or `None` if it has none. Raises `BundleError`."""
        if POSITIONS not in bundle.manifest.files:
            return None
        content = bundle.read(POSITIONS)
        try:
            stored = msgspec.msgpack.decode(content, type=_Stored)
            sample = np.frombuffer(stored.sample, "<u8")
        except (msgspec.DecodeError, ValueError) as error:
            raise BundleError(f"{bundle.folder / POSITIONS} is damaged or too new: {error}") from None
        marked = np.unpackbits(np.frombuffer(stored.filter.ljust(FILTER_BITS // 8, b"\0"), np.uint8))
        marked[sample % FILTER_BITS] = 1
        return cls(sample, marked.astype(bool), stored.complete)

    @property
    def exact(self) -> bool:
        """Whether the sample holds every position."""
        return len(self.sample) < SAMPLE_SIZE

    def file(self) -> dict[str, bytes]:
        """The record by its name, to add to the files of `Bundle.write`."""
        marked = b"" if self.exact else np.packbits(self.filter).tobytes()
        stored = _Stored(1, self.sample.astype("<u8").tobytes(), marked, self.complete)
        return {POSITIONS: msgspec.msgpack.encode(stored)}

    def overlap(self, hashes: Bits) -> Overlap | None:
        """How many of these puzzles were trained on, or `None` if there is no sign that any was."""
        from scipy.stats import binom

        found = int(np.isin(hashes, self.sample).sum())
        if self.exact:
            return Overlap(found, exact=True) if found else None
        # A training position always passes the filter, and any other does by chance.
        passed, chance = self.filter[np.unique(hashes) % FILTER_BITS], float(self.filter.mean())
        if binom.sf(passed.sum() - 1, len(passed), chance) < FALSE_ALARMS:
            count = len(hashes) * (passed.mean() - chance) / (1 - chance)
        else:
            count = found * 2.0**64 / float(self.sample[-1])
        return Overlap(min(max(round(count), found), len(hashes)), exact=False) if count else None


def warn_of_overlap(train: Bits, validation: Bits) -> None:
    """Log a warning if any validation puzzle is at a training position. The count is exact."""
    if shared := int(np.isin(validation, train).sum()):
        log.warning(
            "%d of the %d validation puzzles are at positions of the training puzzles, so the validation "
            "score is too good and the range too narrow. With data.validation=null, data.train is split "
            "by position",
            shared,
            len(validation),
        )


def warn_if_trained_on(base: Bundle, hashes: Bits, puzzles: str, harm: str) -> None:
    """Log a warning if a bundle's record has some of these `puzzles`, and say what `harm` that does."""
    if (record := TrainingPositions.read(base)) and (overlap := record.overlap(hashes)):
        log.warning(
            "%s was trained on %s of the %d %s, so %s", base.name, overlap, len(hashes), puzzles, harm
        )
