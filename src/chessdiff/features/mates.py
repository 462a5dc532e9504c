"""The named mating patterns that `motifs` lacks, under Lichess's names."""

from collections.abc import Iterator
from typing import cast

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, Boards

_LEFT_OF = np.array([sum(chess.BB_FILES[: square & 7]) for square in chess.SQUARES], np.uint64)


def named_mates(mates: Boards) -> Iterator[tuple[str, Mask]]:
    """Which patterns each board shows, if we have just mated their king. Otherwise it means nothing."""
    king = mates.king(THEIRS)
    pawns, knights, bishops, rooks, queens = mates.bits[chess.PAWN : chess.KING] & mates.row(OURS)
    checkers = mates.attackers(king) & mates.row(OURS)
    checker, around = bb.square_of(bb.lowest(checkers)) % 64, bb.KING_ATTACKS[king]
    at_the_side, at_the_end = (king & 7) % 7 == 0, (king >> 3) % 7 == 0
    files, ranks = np.abs((checker & 7) - (king & 7)), np.abs((checker >> 3) - (king >> 3))

    inward = np.where(king & 7, -1, 1)
    along_the_side = at_the_side & (files == 0) & bb.holds(rooks | queens, checker)
    boxed_in = bb.holds(mates.row(THEIRS), king + inward) & bb.holds(knights, (king + 3 * inward) % 64)
    yield "anastasiaMate", along_the_side & boxed_in

    close_rook = bb.holds(rooks & around, checker)
    guards = bb.KNIGHT_ATTACKS[checker] & knights
    diagonal = bb.bishop_attacks(king, np.zeros_like(around))
    yield "arabianMate", close_rook & at_the_side & at_the_end & (guards & diagonal != 0)
    yield "hookMate", close_rook & (guards & around & _pawn_attacks(pawns) != 0)

    # Our pieces that bear on the king or on a square beside it.
    board, square = bb.members(around)
    bearers = mates[board].attackers(square) & mates.row(OURS)[board]
    hunters = checkers | _union(bearers, board, len(mates))
    two_bishops = (hunters & ~bishops == 0) & (bb.count(bishops) > 1)
    crossing = bb.count(bishops & _LEFT_OF[king]) == 1
    yield "bodenMate", two_bishops & crossing
    yield "doubleBishopMate", two_bishops & ~crossing

    close_queen = bb.holds(queens & around, checker) & (files == ranks)
    helped = np.bincount(board, (square != checker[board]) & (bearers & ~checkers[board] != 0), len(mates))
    tail = around & mates.row(THEIRS) == around & bb.KNIGHT_ATTACKS[checker]
    yield "dovetailMate", close_queen & tail & ~at_the_side & ~at_the_end & (helped == 0)


def walled_in(mates: Boards) -> Mask:
    """Whether none of our pieces bears on the seventh-rank squares beside their king."""
    board, square = bb.members(bb.KING_ATTACKS[mates.king(THEIRS)] & np.uint64(chess.BB_RANK_7))
    attacked = mates[board].attackers(square) & mates.row(OURS)[board] != 0
    return np.equal(np.bincount(board, attacked, len(mates)), 0)


def _pawn_attacks(pawns: Bits) -> Bits:
    left, right = pawns & ~np.uint64(chess.BB_FILE_A), pawns & ~np.uint64(chess.BB_FILE_H)
    return cast(Bits, left << np.uint64(7) | right << np.uint64(9))


def _union(words: Bits, board: Ints, boards: int) -> Bits:
    union = np.zeros(boards, np.uint64)
    np.bitwise_or.at(union, board, words)
    return union
