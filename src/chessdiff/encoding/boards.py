"""Many positions at once, each as its mover sees it, so that our pawns always move up.

python-chess checks every puzzle. These arrays only repeat its rules many times faster, and the tests hold
them to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import BIT, NOTHING, Bits, Ints, Mask
from chessdiff.notation import spread_out

# Rows of `Boards.bits`. Rows 1 to 6 are python-chess's piece types, of both sides.
EN_PASSANT, OURS, THEIRS, CASTLING = 0, 7, 8, 9
ROWS = 10
PIECE_ROWS = slice(chess.PAWN, chess.KING + 1)
_OTHER_SIDE = [*range(OURS), THEIRS, OURS, CASTLING]
_ROOK_OF_RIGHT = {"K": chess.BB_H1, "Q": chess.BB_A1, "k": chess.BB_H8, "q": chess.BB_A8, "-": 0}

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
        return bb.square_of(self.row(chess.KING) & self.row(side))

    def material(self, side: int) -> Ints:
        """One side's pieces, in pawns."""
        total: Ints = VALUE[1:6] @ bb.count(self.bits[1:6] & self.row(side))
        return total

    def piece_at(self, square: Ints) -> Ints:
        """The piece type on each square, or 0."""
        there = (self.bits[PIECE_ROWS] & BIT[square]).astype(bool).view(np.uint8)
        types: Ints = (there * np.arange(1, 7, dtype=np.uint8)[:, None]).sum(axis=0, dtype=np.uint8)
        return types.astype(np.intp)

    def turned(self) -> Boards:
        """The same positions as the other side sees them."""
        return Boards(bb.flip_ranks(self.bits[_OTHER_SIDE]))

    def sliders_on(self, square: Ints, diagonal: Bits, straight: Bits) -> Bits:
        """The sliders that attack each square if pieces stand only on `diagonal` and on `straight`."""
        queens = self.row(chess.QUEEN)
        bishops = bb.bishop_attacks(square, diagonal) & (self.row(chess.BISHOP) | queens)
        rooks = bb.rook_attacks(square, straight) & (self.row(chess.ROOK) | queens)
        return cast(Bits, bishops | rooks)

    def attackers(self, square: Ints, occupied: Bits | None = None) -> Bits:
        """The pieces of both sides that attack each square, counting only those on `occupied`."""
        occupied = self.occupied if occupied is None else occupied
        pawns = bb.THEIR_PAWN_ATTACKS[square] & self.row(OURS)
        pawns |= bb.OUR_PAWN_ATTACKS[square] & self.row(THEIRS)
        pieces: Bits = (
            pawns & self.row(chess.PAWN)
            | bb.KNIGHT_ATTACKS[square] & self.row(chess.KNIGHT)
            | bb.KING_ATTACKS[square] & self.row(chess.KING)
            | self.sliders_on(square, occupied, occupied)
        )
        return pieces & occupied

    def x_rayers(self, square: Ints) -> Bits:
        """The sliders that would attack each square but for one piece: pins, skewers and batteries."""
        diagonal = bb.bishop_attacks(square, self.occupied) & self.occupied
        straight = bb.rook_attacks(square, self.occupied) & self.occupied
        return self.sliders_on(square, self.occupied ^ diagonal, self.occupied ^ straight) & ~(
            diagonal | straight
        )

    def attacks(self, square: Ints) -> Bits:
        """The squares that the piece on each square attacks."""
        piece = self.piece_at(square)
        pawn = np.where(
            bb.holds(self.row(OURS), square), bb.OUR_PAWN_ATTACKS[square], bb.THEIR_PAWN_ATTACKS[square]
        )
        bishop, rook = bb.bishop_attacks(square, self.occupied), bb.rook_attacks(square, self.occupied)
        by_type: list[Any] = [
            NOTHING,
            pawn,
            bb.KNIGHT_ATTACKS[square],
            bishop,
            rook,
            bishop | rook,
            bb.KING_ATTACKS[square],
        ]
        reached: Bits = np.choose(piece, by_type)
        return reached

    def checkers(self) -> Bits:
        """Their pieces that attack our king."""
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
        origin, target = BIT[moves.origin], BIT[moves.target]
        pawn = bb.holds(self.row(chess.PAWN), moves.origin)
        passed_by = (target & self.row(EN_PASSANT)) * pawn >> np.uint64(8)
        bits = self.bits & ~(origin | target | passed_by)
        piece = np.where(moves.promotion, moves.promotion, self.piece_at(moves.origin))
        bits[piece, np.arange(len(self))] |= target
        bits[OURS] |= target

        castling = np.flatnonzero(self.castles(moves))
        short = moves.target[castling] == chess.G1
        rook_hop = np.where(short, BIT[chess.H1] | BIT[chess.F1], BIT[chess.A1] | BIT[chess.D1])
        bits[chess.ROOK, castling] ^= rook_hop
        bits[OURS, castling] ^= rook_hop
        bits[CASTLING] &= ~(np.uint64(chess.BB_RANK_1) * (piece == chess.KING))

        # As in lc0, a double step leaves an en passant square only if a pawn stands ready to take.
        skipped = (moves.origin + 8) & 63
        takers = bb.OUR_PAWN_ATTACKS[skipped] & bits[chess.PAWN] & bits[THEIRS]
        bits[EN_PASSANT] = BIT[skipped] * (pawn & (moves.target - moves.origin == 16) & (takers != 0))
        return Boards(bits).turned()
