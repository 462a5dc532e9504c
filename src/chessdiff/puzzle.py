"""A checked position and its solution."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Literal

import chess

from chessdiff.errors import PuzzleError, SettingError
from chessdiff.notation import (
    Ending,
    Line,
    board_after,
    check_position,
    fen_of,
    is_uci_line,
    move_of,
    numbered,
    parse_fen,
    parse_line,
    placement_of,
    quoted,
    spread_out,
)

FirstMove = Literal["solver", "opponent"]

SUCCESS_COLUMNS = tuple(
    f"success_prob_{speed}_{rating}" for speed in ("rapid", "blitz") for rating in range(1050, 2051, 100)
)
"""The names of Maia-2's 22 success probabilities, in the order that a puzzle holds them."""

_PLAIN_FEN = re.compile(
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

# With no vowel, an id spells no word or month; with a letter at each end, it is no number or sum of money.
_ID_LETTERS = "bcdfghjkmnpqrstvwxz"
_ID_ALPHABETS = (_ID_LETTERS, *[_ID_LETTERS + "23456789"] * 8, _ID_LETTERS)


@dataclass(frozen=True)
class Setup:
    """The opponent's move that sets a puzzle, and the position before it."""

    fen: str
    move: chess.Move


@dataclass(frozen=True, init=False)
class Puzzle:
    """A possible position with the solver to move, and a legal line that ends on a solver's move."""

    fen: str
    moves: tuple[chess.Move, ...]
    setup: Setup | None
    success_probabilities: tuple[float, ...] | None
    columns: Mapping[str, str] = field(compare=False, repr=False)
    """The cells of the row that it came from, for a model that takes one as an input."""

    def __init__(
        self,
        board: chess.Board,
        moves: Iterable[chess.Move],
        *,
        setup_move: chess.Move | None = None,
        success_probabilities: Iterable[float] | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        """Check a puzzle made of python-chess objects. Raises `PuzzleError`.

        With `setup_move`, `board` is the position before that move. `moves` never includes it.
        """
        board = board.copy(stack=False)
        check_position(board)
        setup = None if setup_move is None else Setup(fen_of(board), _play(board, setup_move))
        fen = fen_of(board)
        self._fill(fen, [_play(board, move) for move in moves], setup, success_probabilities, columns)

    def _fill(
        self,
        fen: str,
        moves: list[chess.Move],
        setup: Setup | None,
        probabilities: Iterable[float] | None,
        columns: Mapping[str, str] | None,
    ) -> None:
        if not moves:
            raise PuzzleError("no moves")
        if len(moves) % 2 == 0:
            raise PuzzleError(f"a solution ends on the solver's move, but this one has {len(moves)} plies")
        object.__setattr__(self, "fen", fen)
        object.__setattr__(self, "moves", tuple(moves))
        object.__setattr__(self, "setup", setup)
        object.__setattr__(self, "success_probabilities", _checked(probabilities))
        object.__setattr__(self, "columns", {} if columns is None else columns)

    @classmethod
    def parse(
        cls,
        fen: str,
        moves: str | Iterable[str | chess.Move],
        *,
        first_move: FirstMove | None = None,
        success_probabilities: Iterable[float] | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Puzzle:
        """Read a FEN and moves in UCI or SAN, as one text or a list. Raises `PuzzleError`.

        Without `first_move`, the side that moves last solves, if the line is odd or ends in mate;
        any other line is ambiguous. With it, a trailing reply is dropped.
        """
        check_first_move(first_move)
        quick = isinstance(moves, str) and parse_bare_uci(fen, moves, {} if columns is None else columns)
        if quick and success_probabilities is None:
            is_clear = first_move is None and (quick.setup is None or quick.ending == "mate")
            if is_clear or first_move == ("opponent" if quick.setup else "solver"):
                return quick
        board = parse_fen(fen)
        check_position(board)
        line = parse_line(board, moves_text(moves))
        if first_move is None and line.board.move_stack and len(line.board.move_stack) % 2 == 0:
            if not line.board.is_checkmate():
                raise PuzzleError("ambiguous line: give first_move='solver' or 'opponent'")
            first_move = "opponent"
        return cls.from_line(
            line, first_move or "solver", success_probabilities=success_probabilities, columns=columns
        )

    @classmethod
    def from_line(
        cls,
        line: Line,
        first_move: FirstMove,
        *,
        success_probabilities: Iterable[float] | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Puzzle:
        """The puzzle in a line from a checked position, without checking either again.

        A trailing reply is dropped. Raises `PuzzleError` if the solver has no move.
        """
        board, moves, setup = line.board.root(), line.board.move_stack, None
        if first_move == "opponent" and moves:
            setup, moves = Setup(fen_of(board), moves[0]), moves[1:]
            board.push(setup.move)
        puzzle = cls.__new__(cls)
        puzzle._fill(
            fen_of(board), moves if len(moves) % 2 else moves[:-1], setup, success_probabilities, columns
        )
        # This saves a replay. The line's draw is left out: it may repeat the position before the set-up move.
        if len(moves) % 2 and line.ending != "draw":
            object.__setattr__(puzzle, "ending", line.ending)
        return puzzle

    def board(self) -> chess.Board:
        """A new board with the solver to move."""
        return parse_fen(self.fen)

    @cached_property
    def ending(self) -> Ending:
        """Whether the solution ends in mate, in a draw or in an open position."""
        return Line(board_after(self.board(), *self.moves)).ending

    @cached_property
    def id(self) -> str:
        """Ten letters and digits from the position, without its clocks, and the first move.

        It is the same in every release, and a spreadsheet takes it for text.
        """
        text = f"{self.fen.rsplit(' ', 2)[0]} {self.moves[0].uci()}"
        number, name = int.from_bytes(sha256(text.encode()).digest()[:8]), ""
        for alphabet in _ID_ALPHABETS:
            number, place = divmod(number, len(alphabet))
            name += alphabet[place]
        return name

    @property
    def uci(self) -> str:
        """The solution in UCI, as in ``c4f7 e8e7 c3d5``."""
        return " ".join(move.uci() for move in self.moves)

    @property
    def san(self) -> str:
        """The solution in numbered SAN, as in ``6. Bxf7+ Ke7 7. Nd5#``."""
        return numbered(self.board(), self.moves)


def check_first_move(first_move: object) -> None:
    """Raise `SettingError` unless `first_move` is a `FirstMove` or `None`."""
    if first_move not in (None, "solver", "opponent"):
        raise SettingError(f"first_move is 'solver' or 'opponent', not {first_move!r}")


def moves_text(moves: str | Iterable[str | chess.Move]) -> str:
    """A list of moves as one text. Raises `PuzzleError` at an item that is neither text nor a move."""
    return moves if isinstance(moves, str) else " ".join(map(_word, moves))


def _word(move: object) -> str:
    """A list's item as text. An empty one, or a number, would otherwise be passed over."""
    if isinstance(move, chess.Move) or (isinstance(move, str) and move.strip()):
        return str(move)
    raise PuzzleError(f"not a move: {quoted(str(move))}")


def _play(board: chess.Board, move: chess.Move) -> chess.Move:
    """Push a legal move, and return it with castling written as the king's two steps."""
    if not board.is_legal(move):
        raise PuzzleError(f"{'illegal' if move else 'null'} move {move.uci()!r} in {board.fen()}")
    board.push(move)
    return board.peek()


def _checked(probabilities: Iterable[float] | None) -> tuple[float, ...] | None:
    if probabilities is None:
        return None
    try:
        values = tuple(float(value) for value in probabilities)
    except (TypeError, ValueError) as error:
        raise PuzzleError(f"a success probability is not a number: {error}") from None
    if len(values) != len(SUCCESS_COLUMNS):
        raise PuzzleError(f"{len(values)} success probabilities, not {len(SUCCESS_COLUMNS)}")
    for name, value in zip(SUCCESS_COLUMNS, values, strict=True):
        if not 0 <= value <= 1:
            raise PuzzleError(f"{name} is {value}, not a probability")
    return values


def parse_bare_uci(fen: str, text: str, columns: Mapping[str, str]) -> Puzzle | None:
    """The quick way to a puzzle from what databases hold. An even line starts with the opponent's move.

    It gives `None` unless it is sure: castling, en passant, promoted material, draws and every fault are left
    to python-chess. The tests hold the two to the same results.
    """
    if not (match := _PLAIN_FEN.fullmatch(fen)) or not is_uci_line(text):
        return None
    placement, turn, castling, clock, number = match.groups("")
    ranks = spread_out(placement)
    if len(ranks) != 71 or ranks[8::9] != "///////" or ranks.count("/") != 7:
        return None
    board = _QuickBoard("".join(reversed(ranks.split("/"))), turn == "w")
    if not board.is_possible() or (castling != "-" and board.rights(castling) != castling):
        return None
    moves, seen, second_fen = tuple(map(move_of, text.split())), [], None
    for ply, move in enumerate(moves):
        seen.append(board.occupied)
        is_pawn = board.squares[move.from_square] in "Pp"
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
    fen, puzzle = fen if clock else f"{fen} 0 1", Puzzle.__new__(Puzzle)
    vars(puzzle).update(
        fen=second_fen or fen,
        moves=moves[1:] if second_fen else moves,
        setup=Setup(fen, moves[0]) if second_fen else None,
        success_probabilities=None,
        columns=columns,
        ending="mate" if is_mate else "open",
    )
    return puzzle


def _rook_attacks(square: int, occupied: int) -> int:
    along_rank = chess.BB_RANK_ATTACKS[square][chess.BB_RANK_MASKS[square] & occupied]
    return along_rank | chess.BB_FILE_ATTACKS[square][chess.BB_FILE_MASKS[square] & occupied]


_DIAGONALS = [attacks[0] for attacks in chess.BB_DIAG_ATTACKS]
_STRAIGHTS = [_rook_attacks(square, 0) for square in chess.SQUARES]


class _QuickBoard:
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
        pieces = self.sides[side]
        found = (
            chess.BB_PAWN_ATTACKS[not side][square] & self.pawns
            | chess.BB_KNIGHT_ATTACKS[square] & self.knights
            | chess.BB_KING_ATTACKS[square] & self.kings
        )
        if sliders := _DIAGONALS[square] & self.diagonal & pieces:
            found |= chess.BB_DIAG_ATTACKS[square][chess.BB_DIAG_MASKS[square] & occupied] & sliders
        if sliders := _STRAIGHTS[square] & self.straight & pieces:
            found |= _rook_attacks(square, occupied) & sliders
        return found & pieces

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
            reach = chess.BB_DIAG_ATTACKS[square][chess.BB_DIAG_MASKS[square] & occupied]
        if kind in "rq":
            reach |= _rook_attacks(square, occupied)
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
        if (move.promotion is None) == (letter in "Pp" and target & chess.BB_BACKRANKS != 0):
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
