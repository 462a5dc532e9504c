"""Altered copies of training puzzles, which show a model what Lichess's puzzles never do.

Nobody has rated a copy, so its label is assumed from its original's, or comes from a teacher.
"""

import zlib
from dataclasses import dataclass, replace
from typing import Literal

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.data.leakage import position_hashes
from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, Bits, Ints, Mask
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, THEIRS, Boards
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.packed import Packed, spans, starts_of

Kind = Literal["key_moves", "thinned", "bare", "tails"]

_FEW_PIECES = 7
_SPARSE_MATES = np.array([931, 1082, 1369, np.inf], np.float32)
"""The median ratings of Lichess's mates in one, two and three with so few pieces. Longer ones are rare."""


@dataclass(frozen=True)
class Copies:
    """One kind of copy, of a share of the puzzles that allow it. Their positions decide which.

    - ``key_moves``: a line cut to its first move. It is assumed to be as hard as the whole line.
    - ``thinned``: a mate without the defender's idle pieces. It is assumed to be no harder than before.
    - ``bare``: a mate without any idle piece or pawn of either side, as in a beginner's drill. With few
      pieces left, it is also assumed to be no harder than Lichess's median mate of that kind. Every mate
      that starts with a quiet move is copied, since drills are mostly of those and Lichess has few.
    - ``tails``: a line without its first two plies. Only a teacher can rate it.
    """

    kind: Kind
    share: float

    def of(self, packed: Packed) -> tuple[Ints, Packed]:
        """The places of the puzzles that were copied, and the copies."""
        draw = (position_hashes(packed) >> np.uint64(zlib.crc32(self.kind.encode()) % 40)) % 4096
        drawn, given = draw < 4096 * self.share, packed.plies - packed.guessed
        if self.kind == "key_moves":
            rows = np.flatnonzero(drawn & (given - packed.black > 1))
            return rows, packed[rows].cut(packed.black[rows] + 1)
        if self.kind == "tails":
            rows = np.flatnonzero(drawn & (given - packed.black > 3))
            return rows, _tails(packed[rows])
        drawn |= (self.kind == "bare") & _starts_quietly(packed)
        rows = np.flatnonzero(drawn & (packed.guessed == 0) & ~packed.black)
        rows = rows[are_mates(packed[rows])]
        copies = thinned(packed[rows], bare=self.kind == "bare")
        changed = np.flatnonzero((copies.roots != packed.roots[rows]).any(axis=1))
        return rows[changed], copies[changed]

    def targets(self, copies: Packed, ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """The assumed labels, from the originals' `ratings`. NaN where none can be assumed."""
        if self.kind == "tails":
            return np.full_like(ratings, np.nan)
        sparse = (self.kind == "bare") & (bb.count(Boards(copies.roots.T).occupied) <= _FEW_PIECES)
        return np.where(
            sparse, np.minimum(ratings, _SPARSE_MATES.take(copies.plies // 2, mode="clip")), ratings
        )

    @property
    def bounded(self) -> bool:
        """Whether the assumed labels are upper bounds."""
        return self.kind in ("thinned", "bare")


def thinned(mates: Packed, *, bare: bool = False) -> Packed:
    """Mating lines without each defending piece that they do not need. `bare` tries every piece and pawn."""
    boards = Boards(mates.roots.T)
    spare = boards.occupied & ~boards.row(chess.KING) & ~_moved(mates)
    if not bare:
        spare &= boards.row(THEIRS) & ~boards.row(chess.PAWN)
    roots = mates.roots.copy()
    for side in THEIRS, OURS:  # our piece may be needed only against one of theirs
        untried = spare & boards.row(side)
        while len(rows := np.flatnonzero(untried)):
            piece = bb.lowest(untried[rows])
            untried[rows] ^= piece
            trial = replace(mates[rows], roots=roots[rows] & ~piece[:, None])
            holds = are_mates(trial)
            roots[rows[holds]] = trial.roots[holds]
    return replace(mates, roots=roots)


def are_mates(packed: Packed) -> Mask:
    """Which lines start from a possible position, are legal, and end in mate."""
    lines = Lines(packed)
    legal = np.bincount(lines.line[lines.legal.board[lines.played]], minlength=len(packed)) == packed.plies
    roots = Boards(packed.roots.T)
    possible = (roots.turned().checkers() == 0) & (bb.count(roots.checkers()) < 2)
    mates: Mask = legal & possible & lines.mated[lines.plies_left == 0]
    return mates


def _moved(packed: Packed) -> Bits:
    """The squares that a line's moves leave or reach, and those of the pieces that have special rights."""
    ply = spans(np.zeros_like(packed.plies), packed.plies)
    touched = np.bitwise_or.reduce(BIT[packed.moves[:, :2] ^ 56 * (ply[:, None] % 2)], axis=1)
    squares = np.zeros(len(packed), np.uint64)
    np.bitwise_or.at(squares, np.repeat(np.arange(len(packed)), packed.plies), touched)
    roots = Boards(packed.roots.T)
    return squares | roots.row(CASTLING) | roots.row(EN_PASSANT) >> np.uint64(8)


def _starts_quietly(packed: Packed) -> Mask:
    after = packed.cut(np.ones_like(packed.plies)).final_boards()
    same_pieces = bb.count(after.occupied) == bb.count(Boards(packed.roots.T).occupied)
    quiet: Mask = same_pieces & (after.checkers() == 0)
    return quiet


def _tails(packed: Packed) -> Packed:
    roots = np.ascontiguousarray(packed.cut(np.full(len(packed), 2)).final_boards().bits.T)
    moves = packed.moves[spans(starts_of(packed.plies) + 2, packed.plies - 2)]
    return replace(packed, roots=roots, plies=packed.plies - 2, moves=moves)
