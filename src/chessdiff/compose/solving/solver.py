"""Find the puzzle in a position: a forced mate, the one move that wins, or the one move that holds."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

import chess
from chess.engine import Mate

from chessdiff.compose.solving.lines import play_on
from chessdiff.compose.solving.mates import PROVABLE, mate_in_one
from chessdiff.compose.solving.ranking import (
    DOUBT,
    GAP,
    HOLDING,
    LONG_LOOKS,
    SECOND_LOOK,
    WINNING,
    Ranking,
    is_clear,
    is_unique,
    promoted,
    rank_ideas,
    rival_warnings,
    with_shortest_mate,
)
from chessdiff.encoding.material import takes_free_piece
from chessdiff.engines.stockfish import Choice, Stockfish
from chessdiff.errors import PuzzleError
from chessdiff.formats.goals import Goal
from chessdiff.notation import check_position, parse_fen
from chessdiff.puzzle import Puzzle

Point = Literal["mate", "win", "free_piece", "save"]


class NoPuzzleError(PuzzleError):
    """A possible position that holds no puzzle. The message says why."""


@dataclass(frozen=True)
class Solution:
    """A puzzle that Stockfish found, and what kind of puzzle it is."""

    puzzle: Puzzle
    point: Point
    """What the line achieves: ``mate``, ``win``, ``free_piece`` or ``save``."""
    warnings: tuple[str, ...] = ()
    """Stable codes, explained in `chessdiff.cautions`. Without any, the puzzle is a win with one answer."""


def solve(
    position: str | chess.Board, engine: Stockfish | None = None, *, goal: Goal | None = None
) -> Puzzle:
    """The puzzle for the side to move in a FEN or board, played against good defence to its point.

    Without `engine`, one is started for this call. Raises `NoPuzzleError` with the reason if there is no
    puzzle, `PuzzleError` if the position is impossible, and `EngineError`.
    """
    return solve_fully(position, engine, goal=goal).puzzle


def solve_fully(
    position: str | chess.Board, engine: Stockfish | None = None, *, goal: Goal | None = None
) -> Solution:
    """What `solve` finds, with its point and its warnings. A stated `goal` is followed where it can be."""
    board = parse_fen(position if isinstance(position, str) else position.fen())
    check_position(board)
    if outcome := board.outcome():
        ending = outcome.termination.name.lower().replace("_", " ")
        raise NoPuzzleError(f"no puzzle: the game is over ({ending})")
    with nullcontext(engine) if engine else Stockfish() as engine:
        return solution_from(board, _first_moves(board, engine, goal), engine, goal)


def solution_from(
    board: chess.Board, ranking: Ranking, engine: Stockfish, goal: Goal | None = None, *, hasty: bool = False
) -> Solution:
    """The puzzle that starts with the ranking's best move. Raises `NoPuzzleError` and `EngineError`."""
    key, asked = ranking.best.move, goal is not None and _serves(ranking, goal)
    stands_out = asked or is_clear(board, ranking)
    if not (stands_out or ranking.mate):
        raise NoPuzzleError(f"no puzzle: {_why_not(board, ranking, engine, goal)}")
    line = play_on(
        board, [key], engine, mate=mate_to_play(ranking, goal), moves=moves_asked(goal), hasty=hasty
    )
    if not line.moves:
        raise NoPuzzleError("no puzzle: the only legal move leads to no choice with one right answer")
    puzzle = Puzzle(board, line.moves)
    if not stands_out and puzzle.ending != "mate":  # the mate was too long to play out
        raise NoPuzzleError(f"no puzzle: {_why_not(board, ranking, engine, goal)}")
    point = point_of(board, ranking, puzzle, goal)
    rivals = rival_warnings(board, ranking)
    applies = {
        "solution_not_unique": not (rivals or is_unique(board, ranking)),
        "save": point == "save",
        "goal_not_met": goal is not None and not reaches(puzzle, ranking.best, goal),
    }
    warnings = (*rivals, *line.warnings, *(code for code, holds in applies.items() if holds))
    return Solution(puzzle, point, tuple(dict.fromkeys(warnings)))


def mate_to_play(ranking: Ranking, goal: Goal | None) -> int | None:
    """The length of the mate that the best move starts. A stated one may be seen only from closer by."""
    stated = goal.moves if goal and goal.kind == "mate" and (goal.moves or 0) > PROVABLE else None
    if stated and ranking.best.score >= WINNING:
        return min(stated, ranking.mate or stated)
    return ranking.mate


def moves_asked(goal: Goal | None) -> int:
    """How many moves a goal such as "+200cp in 2" wants played, or 0. A mate takes as many as it takes."""
    return goal.moves or 0 if goal and goal.kind != "mate" else 0


def reaches(puzzle: Puzzle, key: Choice, goal: Goal) -> bool:
    """Whether a line, with this score for its first move, does what the goal asks."""
    if goal.kind == "mate":
        return puzzle.ending == "mate" and (goal.moves is None or len(puzzle.moves) < 2 * goal.moves)
    return key.score >= (WINNING if goal.kind == "win" else HOLDING)


def _first_moves(board: chess.Board, engine: Stockfish, goal: Goal | None) -> Ranking:
    """No position is turned down without a second look. A near miss and a stated goal get more."""
    if mating := mate_in_one(board):
        return Ranking(Choice(mating, Mate(1)), None)
    ranking = rank_ideas(board, engine)
    if ranking.lead < GAP + DOUBT or (ranking.mate or 0) > PROVABLE:
        ranking = rank_ideas(board, engine, SECOND_LOOK)
    if GAP - DOUBT < ranking.lead < GAP and not ranking.mate:
        ranking = rank_ideas(board, engine, SECOND_LOOK**2)
    ranking = with_shortest_mate(board, ranking)
    for effort in LONG_LOOKS:
        is_disproved = goal and goal.kind == "mate" and goal.moves and goal.moves <= PROVABLE
        if goal is None or is_disproved or _serves(ranking, goal):
            break
        ranking = promoted(ranking, engine.search(board, effort=effort)[0])
    return ranking


def _serves(ranking: Ranking, goal: Goal) -> bool:
    """Whether the best move reaches the goal."""
    if goal.kind == "mate":
        return ranking.mate is not None and ranking.mate <= (goal.moves or ranking.mate)
    return ranking.best.score >= (WINNING if goal.kind == "win" else HOLDING)


def point_of(board: chess.Board, ranking: Ranking, puzzle: Puzzle, goal: Goal | None) -> Point:
    """What a line achieves, given the ranking of its first move."""
    if puzzle.ending == "mate":
        return "mate"
    if goal and goal.kind == "draw" and ranking.best.score < WINNING:
        return "save"
    if len(puzzle.moves) == 1 and takes_free_piece(board, ranking.best.move):
        return "free_piece"
    return "save" if ranking.is_save else "win"


def _why_not(board: chess.Board, ranking: Ranking, engine: Stockfish, goal: Goal | None) -> str:
    best, *others = (
        f"{board.san(choice.move)} ({engine.describe(choice.score)})"
        for choice in (ranking.best, ranking.rival)
        if choice
    )
    unmet = f"Stockfish finds no way to the goal {goal.text!r}, and " if goal else ""
    if ranking.best.score < WINNING:
        return f"{unmet}no move clearly wins; the best is {best}"
    return f"{unmet}{best} is not clearly better than {others[0]}"
