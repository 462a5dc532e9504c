"""Play a forced mate out: the longest defence, and the fastest answer."""

import chess
from chess.engine import Mate

from chessdiff.compose.mates import PROVABLE, mate_in_one, shortest_mate
from chessdiff.compose.ranking import (
    LONG_LOOKS,
    SECOND_LOOK,
    mate_in,
    promoted,
    rank,
    with_shortest_mate,
)
from chessdiff.compose.steps import MOST_PLIES, Continuation, Step, best_defences
from chessdiff.engines.stockfish import Choice, Stockfish
from chessdiff.notation import board_after


def play_to_mate(board: chess.Board, left: int, engine: Stockfish) -> Continuation | None:
    """Play out a mate that is `left` moves away with the defender to move, unless the engine loses track."""
    board = board.copy()
    warnings: list[str] = []
    while not board.is_checkmate():
        if len(board.move_stack) >= MOST_PLIES or not (step := _mating_step(board, left, engine)):
            return None
        board.push(step.defence)
        board.push(step.answer.move)
        warnings += step.warnings
        left = (mate_in(step.answer.score) or left) - 1
    return Continuation(tuple(board.move_stack), tuple(dict.fromkeys(warnings)))


def _mating_step(board: chess.Board, left: int, engine: Stockfish) -> Step | None:
    """The longest defence and the fastest answer. Of two such, one with a single answer is played."""
    steps = []
    for defence in _longest_defences(board, left, engine):
        after = board_after(board, defence)
        if mating := mate_in_one(after):
            return Step(defence, Choice(mating, Mate(1)))
        if after.is_game_over():
            continue
        ranking = rank(after, engine)
        if left <= PROVABLE:
            ranking = with_shortest_mate(after, ranking, left)
        for effort in SECOND_LOOK, *LONG_LOOKS:
            if (ranking.mate or left + 1) > left:
                ranking = promoted(ranking, engine.search(after, effort=effort)[0])
        if ranking.mate:
            steps.append(Step(defence, ranking.best, ranking.warnings))
            if not ranking.warnings:
                return steps[-1]
    return min(steps, key=lambda step: "several_mates" in step.warnings, default=None)


def _longest_defences(board: chess.Board, left: int, engine: Stockfish) -> list[chess.Move]:
    """The engine's best defences. Where the mate is short enough to prove, none that shortens it."""
    choices = best_defences(board, engine)
    defences = [choice.move for choice in choices if choice.score == choices[0].score]
    defences.sort(key=board.is_capture, reverse=True)  # what a person would try
    if left == 1 or left > PROVABLE:
        return defences

    def lasts(defence: chess.Move) -> bool:
        return not shortest_mate(board_after(board, defence), left - 1)

    return list(filter(lasts, defences)) or list(filter(lasts, board.legal_moves))[:2] or defences
