"""Whether a move that someone gives as a solution is one."""

from typing import Literal

import chess
from chess.engine import Mate

from chessdiff.compose.mates import PROVABLE, forced_mate_length
from chessdiff.compose.ranking import DOUBT, GAP, SECOND_LOOK, WINNING, Ranking, rank
from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance
from chessdiff.formats.goals import Goal

Verdict = Literal["sound", "wrong", "not_unique", "unclear"]


def weigh(board: chess.Board, move: chess.Move, engine: Stockfish, goal: Goal | None = None) -> Ranking:
    """A legal move as `best`, whether or not it is, against the best of the others. Raises `EngineError`."""
    mate = forced_mate_length(board, move, PROVABLE)
    if mate == 1:
        return Ranking(Choice(move, Mate(1)), None)
    ranking = rank(board, engine)
    if ranking.best.move != move or (ranking.rival and ranking.lead < GAP + DOUBT):
        ranking = rank(board, engine, SECOND_LOOK)
    choices = [choice for choice in (ranking.best, ranking.rival) if choice]
    own = Choice(move, Mate(mate)) if mate else next((one for one in choices if one.move == move), None)
    own = own or engine.score_move(board, move, effort=SECOND_LOOK)
    if goal and goal.kind == "mate" and not own.score.is_mate():
        own = engine.score_move(board, move, effort=SECOND_LOOK**2)
    return Ranking(own, next((choice for choice in choices if choice.move != move), None))


def verdict_on(weighed: Ranking) -> Verdict:
    """Whether the move weighed alone wins or holds, is clearly worse than another, or is one of several wins.

    It is "unclear" if it is none of these, as in a level position.
    """
    if weighed.rival is None or weighed.lead >= GAP:
        return "sound"
    if weighed.best.score >= WINNING:
        return "not_unique"
    behind = winning_chance(weighed.rival.score) - winning_chance(weighed.best.score)
    return "wrong" if behind >= GAP else "unclear"
