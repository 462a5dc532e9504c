"""The tests that a sampled position must pass to become a puzzle, and how many samples pass each."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.compose.solving.mates import gives_mate
from chessdiff.compose.solving.ranking import GAP, GLANCE, WINNING
from chessdiff.compose.solving.solver import NoPuzzleError, solve_fully
from chessdiff.encoding.material import is_ahead
from chessdiff.encoding.position_code import decode_position
from chessdiff.engines.stockfish import Stockfish, winning_chance
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating

_AT_THE_START = (
    (chess.QUEEN, chess.BB_ALL, 1),
    (chess.ROOK, chess.BB_ALL, 2),
    (chess.KNIGHT, chess.BB_ALL, 2),
    (chess.BISHOP, chess.BB_LIGHT_SQUARES, 1),
    (chess.BISHOP, chess.BB_DARK_SQUARES, 1),
)


class Step(IntEnum):
    """How far a sample got. Each step implies those before it."""

    SAMPLED = 0
    VALID = 1
    PUZZLE = 2
    IN_RANGE = 3
    KEPT = 4


@dataclass(frozen=True)
class Sample:
    """What became of one of a seed's samples."""

    number: int
    reached: Step
    puzzle: Puzzle | None = None
    """With White to move."""
    rating: Rating | None = None
    error: str | None = None
    """How Stockfish failed on it."""
    variations: int = 0
    """How many were tried, to bring its puzzle into range."""


@dataclass
class Yield:
    """How many samples reached each step. Its `add` serves as `generate`'s `on_sample`."""

    sampled: int = 0
    valid: int = 0
    puzzles: int = 0
    in_range: int = 0
    varied: int = 0
    """Of those in range, how many got there by being varied."""
    kept: int = 0
    errors: list[str] = field(default_factory=list)
    """One for each sample that Stockfish lost."""

    def add(self, sample: Sample) -> None:
        self.sampled += 1
        self.valid += sample.reached >= Step.VALID
        self.puzzles += sample.reached >= Step.PUZZLE
        self.in_range += sample.reached >= Step.IN_RANGE
        self.varied += sample.reached >= Step.IN_RANGE and sample.variations > 0
        self.kept += sample.reached >= Step.KEPT
        if sample.error:
            self.errors.append(sample.error)

    def __str__(self) -> str:
        puzzles = f"{self.puzzles:,} puzzle{'' if self.puzzles == 1 else 's'}"
        varied = f" ({self.varied:,} after varying)" if self.varied else ""
        return (
            f"{self.sampled:,} sampled, {self.valid:,} valid, {puzzles}, "
            f"{self.in_range:,} in range{varied}, {self.kept:,} kept"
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
        return 1 - winning_chance(engine.search(board, effort=GLANCE, among=others)[0].score) >= GAP
    if len(moves) == 1:
        return False
    best, *rest = engine.search(board, count=2, effort=GLANCE)
    return best.score >= WINNING and all(
        winning_chance(best.score) - winning_chance(rival.score) >= GAP for rival in rest
    )
