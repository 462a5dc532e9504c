"""What a puzzle's line is built from: a defence, and the answer to it."""

from dataclasses import dataclass

import chess
from chess.engine import Cp

from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance

MOST_PLIES = 33

_DEFENCES = 3  # that are considered


@dataclass(frozen=True)
class Continuation:
    """A line that ends on the solver's move, and the warnings that the moves added to it call for."""

    moves: tuple[chess.Move, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """One defence and its answer."""

    defence: chess.Move
    answer: Choice
    warnings: tuple[str, ...] = ()
    can_end: bool = True
    """Whether the answer is worth ending on: not the only legal move, nor a mere step to the material."""


def best_defences(board: chess.Board, engine: Stockfish, effort: float = 1) -> list[Choice]:
    """The best few, best first. A forced one is not searched, and so has no true score."""
    if board.legal_moves.count() == 1:
        return [Choice(next(iter(board.legal_moves)), Cp(0))]
    return engine.search(board, count=_DEFENCES, effort=effort)


def is_within(margin: float, choice: Choice, best: Choice) -> bool:
    """Every mate has the same winning chance, but only one of the same length is as good as another."""
    if choice.score.is_mate() or best.score.is_mate():
        return choice.score == best.score
    return winning_chance(best.score) - winning_chance(choice.score) <= margin


def is_over(board: chess.Board) -> bool:
    """Whether the game has ended, or the line has come back to an earlier position."""
    return board.is_game_over() or board.is_repetition(2)
