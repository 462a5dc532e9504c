"""Many positions at once, each as its mover sees it, so that our pawns always move up.

python-chess checks every puzzle. These arrays only repeat its rules many times faster, and the tests hold
them to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, Bits, Ints, Mask
from chessdiff.notation import spread_out

# Rows of `Boards.bits`. Rows 1 to 6 are python-chess's piece types, of both sides.
EN_PASSANT, OURS, THEIRS, CASTLING = 0, 7, 8, 9
ROWS = 10
PIECE_ROWS = slice(chess.PAWN, chess.KING + 1)
_OTHER_SIDE = np.array([*range(OURS), THEIRS, OURS, CASTLING])
_TYPES = np.arange(1, 7, dtype=np.uint8)[:, None]
_SLIDER_ROWS = np.array([chess.BISHOP, chess.BISHOP, chess.ROOK, chess.ROOK])
_LEAPER_ROWS = np.array([chess.PAWN, chess.PAWN, chess.KNIGHT, chess.KING])
# For each kind of leaper: what it attacks from a square, and from where it attacks that square.
_LEAPS_FROM = np.stack([bb.OUR_PAWN_ATTACKS, bb.THEIR_PAWN_ATTACKS, bb.KNIGHT_ATTACKS, bb.KING_ATTACKS])
_LEAPS = _LEAPS_FROM[[1, 0, 2, 3]]
_ROOK_OF_RIGHT = {"K": chess.BB_H1, "Q": chess.BB_A1, "k": chess.BB_H8, "q": chess.BB_A8, "-": 0}
_ROOK_HOP = np.zeros(64, np.uint64)  # by the target of a king that leaves e1
_ROOK_HOP[[chess.G1, chess.C1]] = chess.BB_H1 | chess.BB_F1, chess.BB_A1 | chess.BB_D1
_BESIDE_A_DOUBLE_STEP = np.zeros(64 * 64, np.uint64)  # by a move's origin × 64 + target
_BESIDE_A_DOUBLE_STEP[bb.SQUARES[8:16] * 65 + 16] = bb.OUR_PAWN_ATTACKS[16:24]

VALUE = np.array([0, 1, 3, 3, 5, 9, 100])
"""Pawns' worth by piece type. No exchange is worth a king."""


@dataclass(frozen=True)
class Moves:
    """Moves as their movers see them. Castling is the king's two steps; `promotion` is a piece type or 0."""

    origin: Ints
    target: Ints
    promotion: Ints

    def __getitem__(self, index: Ints | Mask) -> Moves:
        return Moves(self.origin[index], self.target[index], self.promotion[index])

    def equals(self, other: Moves) -> Mask:
        """Whether each move is the one at the same place in `other`."""
        same: Mask = (self.origin == other.origin) & (self.target == other.target)
        return same & np.equal(self.promotion, other.promotion)


@dataclass(frozen=True)
class Boards:
    """Positions as the columns of `bits`, [10, boards]. Methods take one square or move for each board."""

    bits: Bits

    @classmethod
    def from_fens(cls, fens: Sequence[str]) -> Boards:
        """Read FENs that python-chess wrote. Nothing is checked."""
        fields = [fen.split() for fen in fens]
        text = spread_out("".join(field[0] for field in fields)).replace("/", "")
        letters = np.frombuffer(text.encode(), np.uint8).reshape(-1, 64)[:, bb.SQUARES ^ 56]
        pieces = bb.pack(letters == np.frombuffer(b"PNBRQKpnbrqk", np.uint8)[:, None, None])
        bits = np.empty((ROWS, len(fens)), np.uint64)
        bits[PIECE_ROWS] = pieces[:6] | pieces[6:]
        bits[OURS], bits[THEIRS] = np.bitwise_or.reduce(pieces.reshape(2, 6, len(fens)), axis=1)
        bits[CASTLING] = [sum(_ROOK_OF_RIGHT[right] for right in field[2]) for field in fields]
        bits[EN_PASSANT] = [0 if field[3] == "-" else 1 << chess.parse_square(field[3]) for field in fields]
        return cls(np.where([field[1] == "b" for field in fields], cls(bits).turned().bits, bits))

    @classmethod
    def joined(cls, *parts: Boards) -> Boards:
        """Several as one, end to end."""
        return cls(np.concatenate([part.bits for part in parts], axis=1))

    def __len__(self) -> int:
        return int(self.bits.shape[1])

    def __getitem__(self, index: Ints) -> Boards:
        return Boards(self.bits.take(index, axis=1))

    def row(self, row: int) -> Bits:
        """One word of every board: a piece type, `OURS`, `THEIRS`, `CASTLING` or `EN_PASSANT`."""
        words: Bits = self.bits[row]
        return words

    @cached_property
    def occupied(self) -> Bits:
        return self.row(OURS) | self.row(THEIRS)

    def king(self, side: int) -> Ints:
        """The square of the king of `OURS` or `THEIRS`."""
        return self._our_king if side == OURS else self._their_king

    @cached_property
    def _our_king(self) -> Ints:
        return bb.square_of(self.row(chess.KING) & self.row(OURS))

    @cached_property
    def _their_king(self) -> Ints:
        return bb.square_of(self.row(chess.KING) & self.row(THEIRS))

    def material(self, side: int) -> Ints:
        """One side's pieces, in pawns."""
        total: Ints = VALUE[1:6] @ bb.count(self.bits[1:6] & self.row(side))
        return total

    def piece_at(self, square: Ints) -> Ints:
        """The piece type on each square, or 0."""
        there = (self.bits[PIECE_ROWS] & BIT.take(square)).astype(bool).view(np.uint8)
        types: Ints = np.bitwise_or.reduce(there * _TYPES)
        return types.astype(np.intp)

    def turned(self) -> Boards:
        """The same positions as the other side sees them."""
        return Boards(bb.flip_ranks(self.bits.take(_OTHER_SIDE, axis=0)))

    def attackers(self, square: Ints, occupied: Bits | None = None) -> Bits:
        """The pieces of both sides that attack each square, counting only those on `occupied`."""
        occupied = self.occupied if occupied is None else occupied
        pieces = bb.line_attacks(square, occupied)
        pieces &= self._sliders
        pieces |= _LEAPS.take(square, axis=1) & self._leapers
        attackers: Bits = np.bitwise_or.reduce(pieces) & occupied
        return attackers

    def x_rayers(self, square: Ints) -> Bits:
        """The sliders that would attack each square but for one piece: pins, skewers and batteries."""
        blockers = bb.line_attacks(square, self.occupied) & self.occupied
        behind = bb.line_attacks(square, self.occupied ^ blockers) & ~blockers
        sliders: Bits = np.bitwise_or.reduce(behind & self._sliders)
        return sliders

    @cached_property
    def _sliders(self) -> Bits:
        """[4, boards] The pieces that move along each of the lines of `line_attacks`."""
        return self.bits.take(_SLIDER_ROWS, axis=0) | self.row(chess.QUEEN)

    @cached_property
    def _leapers(self) -> Bits:
        """[4, boards] Our pawns, their pawns, the knights and the kings."""
        leapers = self.bits.take(_LEAPER_ROWS, axis=0)
        leapers[:2] &= self.bits[OURS : THEIRS + 1]
        return leapers

    def attacks(self, square: Ints) -> Bits:
        """The squares that the piece on each square attacks."""
        there = BIT.take(square)
        reach = bb.line_attacks(square, self.occupied) * (self._sliders & there).astype(bool)
        reach |= _LEAPS_FROM.take(square, axis=1) * (self._leapers & there).astype(bool)
        reached: Bits = np.bitwise_or.reduce(reach)
        return reached

    def checkers(self) -> Bits:
        """Their pieces that attack our king."""
        return self._checkers

    @cached_property
    def _checkers(self) -> Bits:
        return self.attackers(self.king(OURS)) & self.row(THEIRS)

    def castles(self, moves: Moves) -> Mask:
        """Which moves castle."""
        two_files: Mask = np.abs(moves.target - moves.origin) == 2
        return two_files & bb.holds(self.row(chess.KING), moves.origin)

    def captured(self, moves: Moves) -> Ints:
        """The piece type that each move takes, or 0."""
        en_passant = bb.holds(self.row(chess.PAWN), moves.origin) & bb.holds(
            self.row(EN_PASSANT), moves.target
        )
        return self.piece_at(moves.target) + en_passant

    def play(self, moves: Moves) -> Boards:
        """The positions after the moves, as the next mover sees them."""
        origin, target = BIT.take(moves.origin), BIT.take(moves.target)
        bits = self.bits & ~(origin | target)
        mover = (self.bits[: OURS + 1] & origin).astype(bool)  # its type's row, and `OURS`
        bits[: OURS + 1] |= mover * target
        pawn, king = mover[chess.PAWN], mover[chess.KING]
        if len(promoting := bb.where(moves.promotion)):
            bits[chess.PAWN, promoting] ^= target[promoting]
            bits[moves.promotion[promoting], promoting] |= target[promoting]
        if np.count_nonzero(self.row(EN_PASSANT)):
            bits &= ~((target & self.row(EN_PASSANT)) * pawn >> np.uint64(8))
        if np.count_nonzero(self.row(CASTLING)):
            rook_hop = _ROOK_HOP.take(moves.target) * (king & (moves.origin == chess.E1))
            bits[chess.ROOK] ^= rook_hop
            bits[OURS] ^= rook_hop
            bits[CASTLING] &= ~(np.uint64(chess.BB_RANK_1) * king)

        # As in lc0, a double step leaves an en passant square only if a pawn stands ready to take.
        takers = (
            _BESIDE_A_DOUBLE_STEP.take(moves.origin * 64 + moves.target) & bits[chess.PAWN] & bits[THEIRS]
        )
        bits[EN_PASSANT] = (origin << np.uint64(8)) * (pawn & takers.astype(bool))
        return Boards(bits).turned()
