"""A checked position and its solution."""

from __future__ import annotations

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
    numbered,
    parse_fen,
    parse_line,
    quoted,
)

FirstMove = Literal["solver", "opponent"]

SUCCESS_COLUMNS = tuple(
    f"success_prob_{speed}_{rating}" for speed in ("rapid", "blitz") for rating in range(1050, 2051, 100)
)
"""The names of Maia-2's 22 success probabilities, in the order that a puzzle holds them."""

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


def unchecked_puzzle(
    fen: str, moves: tuple[chess.Move, ...], setup: Setup | None, ending: Ending, columns: Mapping[str, str]
) -> Puzzle:
    """A puzzle from parts that are known to be right, and written as python-chess writes them."""
    puzzle = Puzzle.__new__(Puzzle)
    vars(puzzle).update(
        fen=fen, moves=moves, setup=setup, success_probabilities=None, columns=columns, ending=ending
    )
    return puzzle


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
