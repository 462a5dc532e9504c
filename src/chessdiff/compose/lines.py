"""Play a puzzle on from its first moves, against the best defence, until its point is made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import chess
from chess.engine import Cp, Mate

from chessdiff.compose.material import WORTH_WINNING, balance, balances
from chessdiff.compose.mates import PROVABLE, mate_in_one, shortest_mate
from chessdiff.compose.ranking import (
    DOUBT,
    HOLDING,
    LONG_LOOKS,
    SECOND_LOOK,
    Ranking,
    mate_in,
    promoted,
    rank,
    with_shortest_mate,
)
from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance

GAP_TO_GO_ON = 0.6
"""Once the point is made, how far a move must lead the next best to carry the line on."""

MOST_PLIES = 33

_NEAR_BEST = 0.05  # a move whose winning chance is this close to the best is as good
GAP_OPEN = 0.5
_PLAUSIBLE = 0.15
GAP1 = 0.6
NEAR1 = 0.05
ENOUGH = 0.7
MATE_LAST = 1
_DEFENCES = 3
_HORIZON = 2  # the solver's moves within which material must fall for the line to wait for it


@dataclass(frozen=True)
class Continuation:
    """A line that ends on the solver's move, and the warnings that the moves added to it call for."""

    moves: tuple[chess.Move, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Step:
    defence: chess.Move
    answer: Choice
    warnings: tuple[str, ...] = ()
    can_end: bool = True
    """Whether the answer is worth ending on: not the only legal move, nor a mere step to the material."""


def play_on(
    start: chess.Board,
    line: Sequence[chess.Move],
    engine: Stockfish,
    *,
    mate: int | None = None,
    moves: int = 0,
) -> Continuation:
    """Follow a line that ends on the solver's move. Raises `EngineError`.

    If its last move forces `mate` in so many, it runs to the mate. Otherwise it runs until material is won,
    and on for as long as the solver has only one good move; or, if the puzzle asks for a number of `moves`,
    for that many. It is empty if the solver never has a choice and does not mate.
    """
    board = start.copy(stack=False)
    for move in line:
        board.push(move)
    if mate and (mating := _to_mate(board, mate - 1, engine)):
        return mating
    end, warnings, pending = _last_choice(board), list[str](), list[str]()
    while len(board.move_stack) < MOST_PLIES and (step := _next_step(start, board, engine, moves)):
        board.push(step.defence)
        board.push(step.answer.move)
        pending += step.warnings
        if (left := mate_in(step.answer.score)) and (mating := _to_mate(board, left - 1, engine)):
            return Continuation(mating.moves, tuple(dict.fromkeys([*warnings, *pending, *mating.warnings])))
        if step.can_end:
            end, warnings, pending = len(board.move_stack), warnings + pending, []
    return Continuation(tuple(board.move_stack[:end]), tuple(dict.fromkeys(warnings)))


def has_won_material(start: chess.Board, board: chess.Board) -> bool:
    """Whether the side to move in `start` has gained enough by `board` for that to be a puzzle's point."""
    return balance(board, start.turn) - balance(start, start.turn) >= WORTH_WINNING


def _last_choice(board: chess.Board) -> int:
    """How long the line is up to its mate, or else the solver's last move that had an alternative."""
    if board.is_checkmate():
        return len(board.move_stack)
    board = board.copy()
    while board.move_stack:
        board.pop()
        if len(board.move_stack) % 2 == 0 and board.legal_moves.count() > 1:
            return len(board.move_stack) + 1
    return 0


def _next_step(start: chess.Board, board: chess.Board, engine: Stockfish, moves: int) -> _Step | None:
    """A good defence and its answer, unless the puzzle is over. A defence with one answer is preferred."""
    choices = _defences(board, engine)
    if not choices:
        return None
    played = (len(board.move_stack) + 1) // 2
    is_open = not has_won_material(start, _after(board, choices[0].move))
    if not is_open and moves and played >= moves:
        return None
    gap, margin = (GAP_OPEN, _PLAUSIBLE) if is_open else (GAP_TO_GO_ON, _NEAR_BEST)
    if not is_open and played == 1:
        gap, margin = GAP1, NEAR1
    tried = []
    for defence in (choice.move for choice in choices if _is_within(margin, choice, choices[0])):
        after = _after(board, defence)
        if _is_over(after):
            continue
        if mating := mate_in_one(after):
            return _Step(defence, Choice(mating, Mate(1)))
        ranking = rank(after, engine)
        if abs(ranking.lead - gap) < DOUBT:
            ranking = rank(after, engine, SECOND_LOOK)
        tried.append((defence, after, ranking))
        if ranking.lead >= ENOUGH and ranking.rival and not (MATE_LAST and ranking.mate):
            break
    if MATE_LAST:
        tried = [one for one in tried if not one[2].mate] or tried
    if not tried:
        return None
    defence, _, ranking = max(tried, key=lambda one: min(one[2].lead, ENOUGH))
    if ranking.lead >= gap:
        return _Step(defence, ranking.best, can_end=ranking.rival is not None)
    defence, after, ranking = tried[0]
    if is_open and (step := _towards_material(start, defence, after, ranking)):
        return step
    return _Step(defence, ranking.best, ranking.warnings) if played < moves else None


def _towards_material(
    start: chess.Board, defence: chess.Move, board: chess.Board, ranking: Ranking
) -> _Step | None:
    """Of the good answers, the one that soonest wins material and keeps it."""
    if ranking.mate:
        return _Step(defence, ranking.best, ranking.warnings)
    wanted = min(balance(one, start.turn) for one in (start, board)) + WORTH_WINNING
    delays = {}
    for choice in ranking.best, ranking.rival:
        if choice and _is_within(_NEAR_BEST, choice, ranking.best) and choice.score >= HOLDING:
            kept = [one >= wanted for one in balances(board, choice.line[: 2 * _HORIZON + 2])]
            if turns := [turn for turn in range(len(kept[:_HORIZON])) if all(kept[turn:])]:
                delays[choice] = turns[0]
    if not delays:
        return None
    answer = min(delays, key=delays.__getitem__)
    return _Step(defence, answer, ranking.warnings, can_end=delays[answer] == 0)


def _defences(board: chess.Board, engine: Stockfish) -> list[Choice]:
    """The best few, best first. A forced one is not searched, and so has no true score."""
    if _is_over(board):
        return []
    if board.legal_moves.count() == 1:
        return [Choice(next(iter(board.legal_moves)), Cp(0))]
    return engine.search(board, count=_DEFENCES)


def _is_within(margin: float, choice: Choice, best: Choice) -> bool:
    """Every mate has the same winning chance, but only one of the same length is as good as another."""
    if choice.score.is_mate() or best.score.is_mate():
        return choice.score == best.score
    return winning_chance(best.score) - winning_chance(choice.score) <= margin


def _after(board: chess.Board, move: chess.Move) -> chess.Board:
    board = board.copy()
    board.push(move)
    return board


def _to_mate(board: chess.Board, left: int, engine: Stockfish) -> Continuation | None:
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


def _mating_step(board: chess.Board, left: int, engine: Stockfish) -> _Step | None:
    """The longest defence and the fastest answer. Of two such, one with a single answer is played."""
    steps = []
    for defence in _longest_defences(board, left, engine):
        after = _after(board, defence)
        if mating := mate_in_one(after):
            return _Step(defence, Choice(mating, Mate(1)))
        if after.is_game_over():
            continue
        ranking = rank(after, engine)
        if left <= PROVABLE:
            ranking = with_shortest_mate(after, ranking, left)
        for effort in SECOND_LOOK, *LONG_LOOKS:
            if (ranking.mate or left + 1) > left:
                ranking = promoted(ranking, engine.search(after, effort=effort)[0])
        if ranking.mate:
            steps.append(_Step(defence, ranking.best, ranking.warnings))
            if not ranking.warnings:
                return steps[-1]
    return min(steps, key=lambda step: "several_mates" in step.warnings, default=None)


def _longest_defences(board: chess.Board, left: int, engine: Stockfish) -> list[chess.Move]:
    """The engine's best defences. Where the mate is short enough to prove, none that shortens it."""
    choices = _defences(board, engine)
    defences = [choice.move for choice in choices if choice.score == choices[0].score]
    defences.sort(key=board.is_capture, reverse=True)  # what a person would try
    if left == 1 or left > PROVABLE:
        return defences
    return (
        list(_lasting(board, defences, left))
        or list(_lasting(board, list(board.legal_moves), left))[:2]
        or defences
    )


def _lasting(board: chess.Board, defences: list[chess.Move], moves: int) -> Iterator[chess.Move]:
    for defence in defences:
        after = board.copy(stack=False)
        after.push(defence)
        if not shortest_mate(after, moves - 1):
            yield defence


def _is_over(board: chess.Board) -> bool:
    return board.is_game_over() or board.is_repetition(2)
