"""A puzzle that is stored step by step: a position and a move for each of the solver's turns."""

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Entry
from chessdiff.notation import board_after, parse_fen, parse_line


def join_steps(steps: list[Entry]) -> tuple[str, bool] | None:
    """The whole line in UCI, and whether replies were worked out from the next step's position.

    `None` if the second step does not follow from the first, so that they are puzzles of their own.
    Raises `PuzzleError` if a later one does not follow.
    """
    board, line, has_replies = chess.Board(None), list[chess.Move](), False
    for number, step in enumerate(steps, 1):
        try:
            start = parse_fen(step.fen)
            if number > 1 and not _is_same(board, start):
                line.append(_reply(board, start))
                has_replies = True
        except PuzzleError as error:
            if number <= 2:
                return None
            raise PuzzleError(f"in step {number}, {error}") from None
        try:
            board = parse_line(start, step.moves).board
        except PuzzleError as error:
            raise PuzzleError(f"in step {number}, {error}") from None
        line += board.move_stack
    return " ".join(move.uci() for move in line), has_replies


def _reply(before: chess.Board, after: chess.Board) -> chess.Move:
    for move in before.legal_moves:
        if _is_same(board_after(before, move), after):
            return move
    raise PuzzleError("the position does not follow from the step before")


def _is_same(one: chess.Board, other: chess.Board) -> bool:
    return (one.board_fen(), one.turn) == (other.board_fen(), other.turn)
