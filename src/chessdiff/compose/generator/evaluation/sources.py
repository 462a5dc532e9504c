"""The positions to compare: real ones, a generator's, and the random baseline's."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import ordered_map
from chessdiff.compose.generator.evaluation.measures import Squares, faults_of
from chessdiff.compose.generator.sampling import Sampler
from chessdiff.data.labels import Paths, expand
from chessdiff.encoding.position_code import LENGTH, TURN, VALUES
from chessdiff.errors import FormatError
from chessdiff.formats.reading import check_entry, read_entries
from chessdiff.formats.records import Record
from chessdiff.notation import spread_out

log = logging.getLogger(__name__)

Codes = NDArray[np.uint8]

_SYMBOLS = b".PNBRQKpnbrqk"
_TOKENS = bytes.maketrans(_SYMBOLS, bytes(range(VALUES)))
_KINGS = [6, 12]
_NOT_KINGS = [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]
_BATCH = 16


def real_positions(paths: Paths, limit: int) -> Squares:
    """The first `limit` puzzles' positions, with the solver as White. Raises `FormatError`.

    A record whose position cannot be read is logged and left out.
    """
    entries = (entry for file in expand(paths) for entry in read_entries(file))
    rows = b"".join(islice(_rows(entries), limit))
    if not rows:
        raise FormatError(f"there is no usable puzzle in {paths}")
    return np.frombuffer(rows, np.uint8).reshape(-1, 64)


def _rows(entries: Iterator[Record]) -> Iterator[bytes]:
    for entry in entries:
        if _solver_starts(entry) and (row := _row(entry.fen)):
            yield row
        elif (record := check_entry(entry)).puzzle:
            yield _row(record.puzzle.fen)
        else:
            log.warning("Left out %s: %s", entry.source, record.error)


def _solver_starts(entry: Record) -> bool:
    """Whether this is plainly an odd line with no set-up move, so that its FEN is the solver's position."""
    words = entry.moves.split()
    bare = all(word.isalnum() for word in words) and not (entry.error or entry.game or entry.best_moves)
    return bare and len(words) % 2 == 1 and entry.format_first_move != "opponent"


def _row(fen: str) -> bytes:
    """A FEN's 64 tokens with the mover as White, or nothing if it is not written in the usual way."""
    placement, _, rest = fen.partition(" ")
    ranks = spread_out(placement).encode().split(b"/")
    row = b"".join(ranks).swapcase() if rest.startswith("b ") else b"".join(reversed(ranks))
    usual = rest.startswith(("w ", "b ")) and list(map(len, ranks)) == [8] * 8 and not row.strip(_SYMBOLS)
    return row.translate(_TOKENS) if usual else b""


def squares_of(codes: Codes) -> Squares:
    """The boards of some position codes, valid or not, with the mover as White."""
    squares = codes[:, :64]
    swapped = np.array([0, *range(7, 13), *range(1, 7)], np.uint8)[squares[:, np.arange(64) ^ 56]]
    return np.where(codes[:, TURN, None] == 1, swapped, squares)


def random_codes(valid: int, seed: int) -> Codes:
    """Attempts until so many are valid: two kings and 0 to 30 pieces of any kind, on any squares."""
    dice, attempts = np.random.default_rng(seed), []
    while valid > 0:
        pieces = [*_KINGS, *dice.choice(_NOT_KINGS, dice.integers(31))]
        code = np.zeros(LENGTH, np.uint8)
        code[dice.permutation(64)[: len(pieces)]] = pieces
        attempts.append(code)
        valid -= not faults_of(code)
    return np.stack(attempts)


def sampled_codes(
    generator: str | Path, count: int, folder: Path, *, seed: int = 0, workers: int = 1
) -> Codes:
    """A seed's first `count` raw samples, for no rating. They are kept in `folder`, to go on from."""
    sampler = Sampler(generator)
    path = folder / f"samples-{sampler.label.rpartition('@')[2]}-{seed}.bin"
    with path.open("ab") as file:
        done = file.tell() // (LENGTH * _BATCH) * _BATCH
        file.truncate(done * LENGTH)
        job, starts = partial(_batch, sampler, seed), range(done, count, _BATCH)
        with closing(ordered_map(job, starts, min(workers, len(starts)))) as batches:
            for start, batch in zip(starts, batches, strict=True):
                file.write(batch.tobytes())
                file.flush()
                if start % (10 * _BATCH) == 0:
                    log.info("Sampled %d of %d", min(start + _BATCH, count), count)
    return np.fromfile(path, np.uint8, count * LENGTH).reshape(count, LENGTH)


def _batch(sampler: Sampler, seed: int, start: int) -> Codes:
    return sampler.sample(_BATCH, seed=seed, start=start).astype(np.uint8)
