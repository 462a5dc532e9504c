"""Every legal move of many boards, and what each one does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, Bits, Ints, Mask
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, THEIRS, VALUE, Boards, Moves
from chessdiff.encoding.material import exchange_gain

_PROMOTIONS = np.array([chess.QUEEN, chess.ROOK, chess.BISHOP, chess.KNIGHT])
_CASTLES = (  # the rook, the squares that must be empty, the square that the king crosses, and its target
    (chess.H1, chess.BB_F1 | chess.BB_G1, chess.F1, chess.G1),
    (chess.A1, chess.BB_B1 | chess.BB_C1 | chess.BB_D1, chess.D1, chess.C1),
)


@dataclass(frozen=True)
class LegalMoves:
    """One flat list for all boards, in their order. `board` says whose each move is."""

    board: Ints
    moves: Moves
    before: Boards
    after: Boards

    @classmethod
    def of(cls, boards: Boards) -> LegalMoves:
        """Play every move that a piece can make, and keep those that leave the king safe."""
        board, moves = _candidates(boards)
        before = boards[board]
        after = before.play(moves)
        safe = bb.where(after.attackers(after.king(THEIRS)) & after.row(OURS) == 0)
        return cls(board[safe], moves[safe], before[safe], after[safe])

    @cached_property
    def checks(self) -> Mask:
        return np.not_equal(self.after.checkers(), 0)

    @cached_property
    def captured(self) -> Ints:
        return self.before.captured(self.moves)

    @cached_property
    def exchange(self) -> Ints:
        """What each move wins, in pawns, once the captures on its target square are over."""
        promoted = np.maximum(VALUE[self.moves.promotion] - 1, 0)
        gain: Ints = VALUE[self.captured] + promoted - exchange_gain(self.after, self.moves.target ^ 56)
        return gain

    def mates(self, among: Mask) -> Mask:
        """Which of the moves marked in `among` give mate."""
        checks, mates = bb.where(among & self.checks), np.zeros(len(self.board), bool)
        if len(checks):
            checks = checks[~_king_can_step(self.after[checks])]  # most can, and this is far cheaper
        if len(checks):
            mates[checks] = np.bincount(LegalMoves.of(self.after[checks]).board, minlength=len(checks)) == 0
        return mates


def _king_can_step(boards: Boards) -> Mask:
    """Whether our king has a safe square to go to."""
    king = boards.king(OURS)
    board, square = bb.members(bb.KING_ATTACKS[king] & ~boards.row(OURS))
    steps = boards[board]
    attackers = steps.attackers(square, steps.occupied ^ BIT[king[board]]) & steps.row(THEIRS)
    return np.greater(np.bincount(board, attackers == 0, len(boards)), 0)


def _candidates(boards: Boards) -> tuple[Ints, Moves]:
    board, origin = bb.members(boards.row(OURS))
    own = boards[board]
    pawn = bb.holds(own.row(chess.PAWN), origin)
    attacks = own.attacks(origin)
    step = BIT[origin] << np.uint64(8) & ~own.occupied
    double_step = (step & np.uint64(chess.BB_RANK_3)) << np.uint64(8) & ~own.occupied
    pawn_targets = step | double_step | attacks & (own.row(THEIRS) | own.row(EN_PASSANT))
    targets = np.where(pawn, pawn_targets, attacks & ~own.row(OURS))
    king = bb.holds(own.row(chess.KING), origin)
    targets = np.where(king, targets, targets & _answers_to_check(boards)[board])
    if np.count_nonzero(boards.row(CASTLING)):
        targets[king] |= _castling_targets(boards)

    piece, target = bb.members(targets)
    promotes = pawn[piece] & (target >= chess.A8)
    if not np.count_nonzero(promotes):
        return board[piece], Moves(origin[piece], target, np.zeros(len(piece), np.intp))
    copies = np.where(promotes, len(_PROMOTIONS), 1)
    piece, target, promotes = piece.repeat(copies), target.repeat(copies), promotes.repeat(copies)
    promotion = np.zeros(len(piece), np.intp)
    promotion[promotes] = np.resize(_PROMOTIONS, np.count_nonzero(promotes))
    return board[piece], Moves(origin[piece], target, promotion)


def _answers_to_check(boards: Boards) -> Bits:
    """Where another piece than the king might end a check; anywhere, if there is none."""
    checkers, lines = boards.checkers(), bb.line_attacks(boards.king(OURS), boards.occupied)
    blocks = np.bitwise_or.reduce(lines * (lines & checkers).astype(bool))
    return np.where(checkers, checkers | blocks | boards.row(EN_PASSANT), ~bb.NOTHING)


def _castling_targets(boards: Boards) -> Bits:
    """A king may not castle out of check or across an attacked square."""
    targets = np.zeros(len(boards), np.uint64)
    for rook, between, crossed, target in _CASTLES:
        ready = bb.where((boards.row(CASTLING) & BIT[rook] != 0) & (boards.occupied & between == 0))
        if len(ready):
            some = boards[ready]
            danger = some.checkers() | some.attackers(np.full(len(some), crossed)) & some.row(THEIRS)
            targets[ready] |= BIT[target] * (danger == 0)
    return targets
