"""Sets of squares as 64-bit words, many at a time. Square 0 is a1 and square 63 is h8."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

SQUARES = np.arange(64)
BIT: Bits = np.uint64(1) << SQUARES.astype(np.uint64)
NOTHING = np.uint64(0)
_ONE = np.array(1, np.uint64)
DISTANCE = np.maximum(*(np.abs(line[:, None] - line) for line in (SQUARES & 7, SQUARES >> 3)))


def unpack(bits: Bits) -> NDArray[np.uint8]:
    """Each word as 64 zeros and ones, on a new last axis."""
    words = np.ascontiguousarray(bits, dtype="<u8").reshape(-1)
    return np.unpackbits(words.view(np.uint8), bitorder="little").reshape(*bits.shape, 64)


def pack(squares: Mask) -> Bits:
    """The inverse of `unpack`."""
    return np.ascontiguousarray(np.packbits(squares, axis=-1, bitorder="little")).view("<u8")[..., 0]


def members(bits: Bits) -> tuple[Ints, Ints]:
    """The index of the word, and the square, of every set bit."""
    found = where(unpack(bits).view(np.bool_).reshape(-1))
    return found >> 6, found & 63


def where(values: NDArray[Any]) -> Ints:
    """`np.flatnonzero` of one axis, at a fraction of its cost for each call."""
    return values.nonzero()[0]


def within(values: Ints, limit: int) -> Ints:
    """`np.clip` to ±`limit`, likewise."""
    return np.minimum(np.maximum(values, -limit), limit)


def count(bits: Bits) -> Ints:
    """How many squares each word holds."""
    return np.bitwise_count(bits).view(np.int8)


def lowest(bits: Bits) -> Bits:
    """Each word's lowest square alone."""
    return bits & -bits


def square_of(bit: Bits) -> Ints:
    """The square of a word that holds exactly one."""
    return count(bit - _ONE).astype(np.intp)


def holds(bits: Bits, square: Ints) -> Mask:
    """Whether each word holds its square."""
    held: Mask = (bits & BIT.take(square)).astype(bool)
    return held


def flip_ranks(bits: Bits) -> Bits:
    """The same squares as the other player sees them."""
    return bits.byteswap()


def distance(a: Ints, b: Ints) -> Ints:
    """King steps between squares."""
    steps: Ints = DISTANCE[a, b]
    return steps


def _step(files: int, ranks: int) -> Bits:
    """For each square, the one so many files and ranks away, or nothing if that is off the board."""
    file, rank = (SQUARES & 7) + files, (SQUARES >> 3) + ranks
    inside = (file >= 0) & (file < 8) & (rank >= 0) & (rank < 8)
    return np.where(inside, BIT[(rank * 8 + file) % 64], NOTHING)


def _steps(*offsets: tuple[int, int]) -> Bits:
    union: Bits = np.bitwise_or.reduce([_step(*offset) for offset in offsets])
    return union


KNIGHT_ATTACKS = _steps((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))
KING_ATTACKS = _steps((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
OUR_PAWN_ATTACKS = _steps((-1, 1), (1, 1))
THEIR_PAWN_ATTACKS = _steps((-1, -1), (1, -1))
OUR_PAWN_SPAN = _steps(*((file, rank) for file in (-1, 0, 1) for rank in range(1, 7)))
THEIR_PAWN_SPAN = _steps(*((file, -rank) for file in (-1, 0, 1) for rank in range(1, 7)))


def _line_tables(files: int, ranks: int) -> tuple[Bits, Bits, Bits]:
    """For a slider on each square, along one direction and its opposite: blockers, multiplier and attacks.

    Only a line's six inner squares can block. The multiplier gathers them into the top six bits of a word,
    which index the attacks.
    """
    rays = [[_step(files * way * n, ranks * way * n) for n in range(1, 8)] for way in (1, -1)]
    if files:
        lanes = [np.uint64(0x0101010101010101 << file) for file in range(1, 7)]
        gather = np.full(64, 0x0202020202020202, np.uint64)
    else:
        lanes = [np.uint64(0xFF << 8 * rank) for rank in range(1, 7)]
        gather = np.uint64(0x0080402010080400) >> (SQUARES & 7).astype(np.uint64)
    inner = np.bitwise_or.reduce([*rays[0], *rays[1]]) & np.bitwise_or.reduce(lanes)

    patterns = np.bitwise_or.reduce(unpack(SQUARES.astype(np.uint64))[:, :6] * np.array(lanes), axis=1)
    blockers = inner[:, None] & patterns
    attacks = np.zeros((64, 64), np.uint64)
    for ray in rays:
        clear = np.ones((64, 64), bool)
        for square in ray:
            attacks |= square[:, None] * clear
            clear &= blockers & square[:, None] == 0
    table = np.zeros((64, 64), np.uint64)
    table[SQUARES[:, None], blockers * gather[:, None] >> _TO_INDEX] = attacks
    return inner, gather, table


_TO_INDEX = np.array(58, np.uint64)
# The four lines are stacked, because with few boards the time goes on calls to NumPy and not on their work.
_INNER, _GATHER, _ATTACKS = map(np.stack, zip(*map(_line_tables, (1, 1, 1, 0), (1, -1, 0, 1)), strict=True))
_LINES = np.stack([_INNER, _GATHER, 64 * np.arange(4 * 64, dtype=np.uint64).reshape(4, 64)])
_ATTACKS = _ATTACKS.reshape(-1)


def line_attacks(square: Ints, occupied: Bits) -> Bits:
    """[4, boards] What a slider on each square reaches along the two diagonals, the rank and the file.

    The first blockers are included. `occupied` may have a row for each line.
    """
    lines = _LINES.take(square, axis=2)
    index = lines[0]
    index &= occupied
    index *= lines[1]
    index >>= _TO_INDEX
    index += lines[2]
    attacks: Bits = _ATTACKS.take(index.view(np.int64))
    return attacks


def slider_attacks(square: Ints, occupied: Bits) -> Bits:
    """[2, boards] What a bishop and a rook on each square reach."""
    lines = line_attacks(square, occupied)
    return lines[::2] | lines[1::2]


def bishop_attacks(square: Ints, occupied: Bits) -> Bits:
    """What a bishop on each square reaches."""
    attacks: Bits = slider_attacks(square, occupied)[0]
    return attacks


def rook_attacks(square: Ints, occupied: Bits) -> Bits:
    """What a rook on each square reaches."""
    attacks: Bits = slider_attacks(square, occupied)[1]
    return attacks
