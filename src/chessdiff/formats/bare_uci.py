"""A quick way through a plain FEN and bare UCI, which is what large databases hold.

It accepts only what it is sure of. Castling, en passant, promoted material, draws and every fault are left to
python-chess, which also supplies the tables of attacks. The tests hold the two to the same results.
"""

import re
from functools import cache

import chess
from chess import (
    BB_DIAG_ATTACKS,
    BB_DIAG_MASKS,
    BB_FILE_ATTACKS,
    BB_FILE_MASKS,
    BB_RANK_ATTACKS,
    BB_RANK_MASKS,
)

from chessdiff.notation import is_uci_line, placement_of, spread_out

_FEN = re.compile(
    r"((?:[pnbrqkPNBRQK/]++|[1-8](?![1-8]))++) ([wb]) (-|(?=\w)K?Q?k?q?) -"
    r"(?: (0|[1-9]\d{0,3}) ([1-9]\d{0,3}))?",
    re.ASCII,
)
_AS_BITS = [
    bytes(ord("01"[chr(byte) in letters]) for byte in range(256))
    for letters in ("Pp", "Nn", "BbQq", "RrQq", "Kk", "pnbrqk", "PNBRQK")
]
_HOMES = {
    "K": (chess.E1, chess.H1, "KR"),
    "Q": (chess.E1, chess.A1, "KR"),
    "k": (chess.E8, chess.H8, "kr"),
    "q": (chess.E8, chess.A8, "kr"),
}
"""Where the king and the rook must stand for each castling right, and their letters."""


def play_bare_uci(fen: str, text: str) -> tuple[str, str | None, tuple[chess.Move, ...], bool] | None:
    """The FEN in full, the FEN after the first move of an even line, the moves, and whether they mate.

    `None` unless the position is surely possible, and the line surely legal and no draw.
    """
    if not (match := _FEN.fullmatch(fen)) or not is_uci_line(text):
        return None
    placement, turn, castling, clock, number = match.groups("")
    ranks = spread_out(placement)
    if len(ranks) != 71 or ranks[8::9] != "///////" or ranks.count("/") != 7:
        return None
    board = _Board("".join(reversed(ranks.split("/"))), turn == "w")
    if not board.is_possible() or board.rights(castling) != castling:
        return None
    moves, seen, second_fen = tuple(map(_move_of, text.split())), [], None
    for ply, move in enumerate(moves):
        seen.append(board.occupied)
        is_pawn = board.pawns >> move.from_square & 1
        if not board.play(move):
            return None
        # After a double step, the reply en passant may be legal.
        may_pass = is_pawn and abs(move.to_square - move.from_square) == 16
        if ply == 0 and len(moves) % 2 == 0:
            passed = (move.from_square + move.to_square) // 2
            if may_pass and board.attackers(passed, board.turn, board.occupied) & board.pawns:
                return None
            zeroes = is_pawn or seen[0] >> move.to_square & 1
            clocks = f"{0 if zeroes else int(clock or 0) + 1} {int(number or 1) + board.turn}"
            placement = placement_of("".join(board.squares))
            second_fen = f"{placement} {'bw'[board.turn]} {board.rights(castling)} - {clocks}"
    if board.occupied in seen or not board.pawns | board.straight:  # a repetition, or too little material?
        return None
    is_mate = not board.has_move()
    if is_mate and (may_pass or not board.checkers(board.turn)):
        return None
    return fen if clock else f"{fen} 0 1", second_fen, moves, is_mate


@cache
def _move_of(uci: str) -> chess.Move:
    promotion = chess.PIECE_SYMBOLS.index(uci[4]) if uci[4:] else None
    return chess.Move(chess.parse_square(uci[:2]), chess.parse_square(uci[2:4]), promotion)


class _Board:
    """A position as bitboards and as letters, with no history. A queen is in `diagonal` and in `straight`."""

    def __init__(self, squares: str, turn: chess.Color) -> None:
        from_h8 = squares.encode()[::-1]
        masks = [int(from_h8.translate(table), 2) for table in _AS_BITS]
        self.pawns, self.knights, self.diagonal, self.straight, self.kings, *self.sides = masks
        self.squares, self.turn, self.occupied = list(squares), turn, self.sides[0] | self.sides[1]

    def is_possible(self) -> bool:
        """Whether each side has a king and no promoted piece, and any check is a single one on the mover."""
        queens = self.diagonal & self.straight
        for side in self.sides:
            bishops = (self.diagonal ^ queens) & side
            if (
                (self.kings & side).bit_count() != 1
                or (self.pawns & side).bit_count() > 8
                or (self.knights & side).bit_count() > 2
                or ((self.straight ^ queens) & side).bit_count() > 2
                or (queens & side).bit_count() > 1
                or (bishops & chess.BB_LIGHT_SQUARES).bit_count() > 1
                or (bishops & chess.BB_DARK_SQUARES).bit_count() > 1
            ):
                return False
        is_sound = not (self.pawns & chess.BB_BACKRANKS or self.checkers(not self.turn))
        return is_sound and self.checkers(self.turn).bit_count() <= 1

    def rights(self, castling: str) -> str:
        """Those of the castling rights whose king and rook are at home."""
        kept = ""
        for right in castling.strip("-"):
            king, rook, letters = _HOMES[right]
            kept += right if self.squares[king] + self.squares[rook] == letters else ""
        return kept or "-"

    def attackers(self, square: int, side: chess.Color, occupied: int) -> int:
        return self.sides[side] & (
            chess.BB_PAWN_ATTACKS[not side][square] & self.pawns
            | chess.BB_KNIGHT_ATTACKS[square] & self.knights
            | chess.BB_KING_ATTACKS[square] & self.kings
            | BB_DIAG_ATTACKS[square][BB_DIAG_MASKS[square] & occupied] & self.diagonal
            | BB_RANK_ATTACKS[square][BB_RANK_MASKS[square] & occupied] & self.straight
            | BB_FILE_ATTACKS[square][BB_FILE_MASKS[square] & occupied] & self.straight
        )

    def checkers(self, side: chess.Color) -> int:
        return self.attackers((self.kings & self.sides[side]).bit_length() - 1, not side, self.occupied)

    def targets(self, square: int) -> int:
        """Where the mover's piece on a square can go, checks aside."""
        kind, turn, occupied, reach = self.squares[square].lower(), self.turn, self.occupied, 0
        if kind == "p":
            step = (1 << square + 8 if turn else 1 << square - 8) & ~occupied
            jump = (step << 8 & chess.BB_RANK_4 if turn else step >> 8 & chess.BB_RANK_5) & ~occupied
            reach = step | jump | chess.BB_PAWN_ATTACKS[turn][square] & occupied
        elif kind in "nk":
            reach = (chess.BB_KNIGHT_ATTACKS if kind == "n" else chess.BB_KING_ATTACKS)[square]
        if kind in "bq":
            reach = BB_DIAG_ATTACKS[square][BB_DIAG_MASKS[square] & occupied]
        if kind in "rq":
            reach |= BB_RANK_ATTACKS[square][BB_RANK_MASKS[square] & occupied]
            reach |= BB_FILE_ATTACKS[square][BB_FILE_MASKS[square] & occupied]
        return reach & ~self.sides[turn]

    def is_safe(self, origin: int, target: int) -> bool:
        """Whether a move between two squares, given as bitboards, leaves the mover's king out of check."""
        king = self.kings & self.sides[self.turn]
        square = (target if origin == king else king).bit_length() - 1
        return not self.attackers(square, not self.turn, self.occupied ^ origin | target) & ~target

    def has_move(self) -> bool:
        king = self.kings & self.sides[self.turn]
        checkers, useful = self.checkers(self.turn), chess.BB_ALL
        if checkers:
            useful = checkers | chess.between(king.bit_length() - 1, checkers.bit_length() - 1)
        for pieces, wanted in (king, chess.BB_ALL), (self.sides[self.turn] ^ king, useful):
            while pieces:
                pieces ^= (origin := pieces & -pieces)
                targets = self.targets(origin.bit_length() - 1) & wanted
                while targets:
                    targets ^= (target := targets & -targets)
                    if self.is_safe(origin, target):
                        return True
        return False

    def play(self, move: chess.Move) -> bool:
        """Play a move, or return false if it is not plainly legal."""
        turn, origin, target = self.turn, 1 << move.from_square, 1 << move.to_square
        if not (
            origin & self.sides[turn]
            and target & self.targets(move.from_square)
            and self.is_safe(origin, target)
        ):
            return False
        letter = self.squares[move.from_square]
        if bool(move.promotion) != bool(origin & self.pawns and target & chess.BB_BACKRANKS):
            return False
        if move.promotion:
            letter = chess.Piece(move.promotion, turn).symbol()
        self.squares[move.from_square], self.squares[move.to_square] = ".", letter
        rest = ~(origin | target)
        self.pawns = self.pawns & rest | (target if letter in "Pp" else 0)
        self.knights = self.knights & rest | (target if letter in "Nn" else 0)
        self.diagonal = self.diagonal & rest | (target if letter in "BbQq" else 0)
        self.straight = self.straight & rest | (target if letter in "RrQq" else 0)
        self.kings = self.kings & rest | (target if letter in "Kk" else 0)
        self.sides[turn], self.sides[not turn] = self.sides[turn] & rest | target, self.sides[not turn] & rest
        self.turn, self.occupied = not turn, self.occupied & rest | target
        return True
