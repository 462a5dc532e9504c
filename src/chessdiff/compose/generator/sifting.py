"""Which sampled positions hold a puzzle worth setting. Most do not, so the cheapest tests come first."""

from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.compose.material import is_ahead
from chessdiff.compose.mates import gives_mate
from chessdiff.compose.ranking import GAP, WINNING
from chessdiff.compose.solving import NoPuzzleError, solve_fully
from chessdiff.encoding.position_code import decode_position
from chessdiff.engines.stockfish import Stockfish, winning_chance
from chessdiff.puzzle import Puzzle

_GLANCE = 1 / 4
_AT_THE_START = (
    (chess.QUEEN, chess.BB_ALL, 1),
    (chess.ROOK, chess.BB_ALL, 2),
    (chess.KNIGHT, chess.BB_ALL, 2),
    (chess.BISHOP, chess.BB_LIGHT_SQUARES, 1),
    (chess.BISHOP, chess.BB_DARK_SQUARES, 1),
)


def board_in(code: NDArray[np.integer[Any]]) -> chess.Board | None:
    """A sample's position, with White to move, if it is possible."""
    board = decode_position(code)
    if board is None or not is_possible(board):
        return None
    return chess.Board((board if board.turn == chess.WHITE else board.mirror()).epd())


def is_possible(board: chess.Board) -> bool:
    """Whether the board is valid, and each side lacks a pawn for every piece that it must have promoted.

    Python-chess 1 allows fifteen queens, which can overflow Stockfish's list of moves.
    """
    return board.is_valid() and all(
        _promotions(board, color) + len(board.pieces(chess.PAWN, color)) <= 8 for color in chess.COLORS
    )


def puzzle_in(board: chess.Board, engine: Stockfish) -> Puzzle | None:
    """The puzzle in a possible position, if it is a win with one answer at every turn.

    A position that is won anyway has none, and nor has one where a single move wins without mating.
    Raises `EngineError`.
    """
    if is_ahead(board) or board.is_game_over() or not _has_one_win(board, engine):
        return None
    try:
        solution = solve_fully(board, engine)
    except NoPuzzleError:
        return None
    if solution.warnings:
        return None
    puzzle = solution.puzzle
    return puzzle if len(puzzle.moves) > 1 or puzzle.ending == "mate" else None


def _promotions(board: chess.Board, color: chess.Color) -> int:
    return sum(max(len(board.pieces(piece, color) & on) - most, 0) for piece, on, most in _AT_THE_START)


def _has_one_win(board: chess.Board, engine: Stockfish) -> bool:
    """Whether a short search sees one move win, well clear of the rest. Mates in one count as one move."""
    moves = list(board.legal_moves)
    others = [move for move in moves if not gives_mate(board, move)]
    if not others:
        return False
    if len(others) < len(moves):
        return 1 - winning_chance(engine.search(board, effort=_GLANCE, among=others)[0].score) >= GAP
    if len(moves) == 1:
        return False
    best, *rest = engine.search(board, count=2, effort=_GLANCE)
    return best.score >= WINNING and all(
        winning_chance(best.score) - winning_chance(rival.score) >= GAP for rival in rest
    )
