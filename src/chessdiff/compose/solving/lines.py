"""Play a puzzle on from its first moves, against the best defence, to the mate or the won material."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import chess
from chess.engine import Cp, Mate

from chessdiff.compose.solving.mates import PROVABLE, mate_in_one, shortest_mate
from chessdiff.compose.solving.ranking import (
    DOUBT,
    GAP,
    GLANCE,
    HOLDING,
    LONG_LOOKS,
    SECOND_LOOK,
    Decides,
    Ranking,
    is_clear,
    mate_in,
    promoted,
    rank,
    rival_warnings,
    with_shortest_mate,
)
from chessdiff.encoding.material import WORTH_WINNING, balance, balances
from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance
from chessdiff.notation import board_after

MOST_PLIES = 33

_DEFENCES = 3  # that are considered

GAP_TO_GO_ON = 0.7
"""How far a move must lead the next best to carry a line on by that alone. The second move needs `GAP`."""

_NEAR_BEST = 0.05  # a move whose winning chance is this close to the best is as good,
_PLAUSIBLE = 0.15  # and one this close will do as a defence while the point is still to be made
_GAP_AT_A_GLANCE = 0.4
_HASTY_GLANCE, _HASTY_DEFENCES, _HASTY_ANSWERS = 1 / 10, 1 / 5, 1  # efforts
_LAST_LOOK = 8
_FIRST_LOOK, _FULL_LOOK = 0.15, 0.4  # a search is judged at the end of a depth, which comes somewhat later
_FAR = 0.25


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


def best_defences(
    board: chess.Board, engine: Stockfish, effort: float = 1, among: Sequence[chess.Move] = ()
) -> list[Choice]:
    """The best few, best first. A forced one is not searched, and so has no true score."""
    if len(moves := among or list(board.legal_moves)) == 1:
        return [Choice(moves[0], Cp(0))]
    return engine.search(board, count=_DEFENCES, effort=effort, among=among)


def is_within(margin: float, choice: Choice, best: Choice) -> bool:
    """Every mate has the same winning chance, but only one of the same length is as good as another."""
    if choice.score.is_mate() or best.score.is_mate():
        return choice.score == best.score
    return winning_chance(best.score) - winning_chance(choice.score) <= margin


def is_over(board: chess.Board) -> bool:
    """Whether the game has ended, or the line has come back to an earlier position."""
    return board.is_game_over() or board.is_repetition(2)


def play_on(
    start: chess.Board,
    line: Sequence[chess.Move],
    engine: Stockfish,
    *,
    mate: int | None = None,
    moves: int = 0,
    hasty: bool = False,
) -> Continuation:
    """Follow a line that ends on the solver's move. Raises `EngineError`.

    If its last move forces `mate` in so many, it runs to the mate. Otherwise it runs until material is won,
    and on for as long as the solver has only one good move; or, if the puzzle asks for a number of `moves`,
    for that many. It is empty if the solver never has a choice and does not mate. A `hasty` line spends
    less on the defences and on plain answers, and gets no longer search before it ends on its first move.
    """
    board = board_after(start.copy(stack=False), *line)
    if mate and (mating := play_to_mate(board, mate - 1, engine)):
        return mating
    end, warnings, pending = _last_choice(board), list[str](), list[str]()
    while len(board.move_stack) < MOST_PLIES and (
        step := _next_step(start, board, engine, moves, hasty, can_end=1 < end == len(board.move_stack))
    ):
        board.push(step.defence)
        board.push(step.answer.move)
        pending += step.warnings
        if (left := mate_in(step.answer.score)) and (mating := play_to_mate(board, left - 1, engine)):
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


def _next_step(
    start: chess.Board, board: chess.Board, engine: Stockfish, moves: int, hasty: bool, can_end: bool
) -> Step | None:
    """A good defence and its answer, unless the puzzle is over. A defence with one answer is preferred.

    With `can_end`, the line so far has several moves, and the last is worth ending on.
    """
    played = (len(board.move_stack) + 1) // 2
    is_doubted = played == 1 and not hasty  # few puzzles are over after one move
    glance = _HASTY_GLANCE if hasty else GLANCE
    if is_over(board) or (
        played >= moves and not is_doubted and _seems_finished(start, board, engine, glance)
    ):
        return None
    choices = best_defences(board, engine, _HASTY_DEFENCES if hasty else 1)
    is_open = not has_won_material(start, board_after(board, choices[0].move))
    if not is_open and played >= moves > 0:
        return None
    gap = GAP if played == 1 else GAP_TO_GO_ON
    margin = _PLAUSIBLE if is_open or played == 1 else _NEAR_BEST
    defences = [choice.move for choice in choices if is_within(margin, choice, choices[0])]
    if not (answers := _answers(board, defences, engine, gap, hasty)):
        return None
    # A lone move leaves its point unseen, so a second move also counts if it gains far more than any other.
    if single := [
        defence
        for defence, ranking in answers.items()
        if ranking.lead >= gap or (played == 1 and is_open and is_clear(board_after(board, defence), ranking))
    ]:
        defence = min(single, key=lambda move: answers[move].rival is None)  # one that leaves a choice
        return Step(defence, answers[defence].best, can_end=answers[defence].rival is not None)
    defence, ranking = next(iter(answers.items()))
    if is_open and (step := _towards_material(start, board_after(board, defence), ranking, can_end)):
        return step
    if played < moves:
        return Step(defence, ranking.best, rival_warnings(board_after(board, defence), ranking))
    if (
        is_doubted
        and (
            ranking := _rank(board_after(board, defence), engine, _LAST_LOOK, partial(_is_settled, gap))
        ).lead
        >= gap
    ):
        return Step(defence, ranking.best, can_end=ranking.rival is not None)
    return None


def _seems_finished(start: chess.Board, board: chess.Board, engine: Stockfish, glance: float) -> bool:
    """Whether material is won, and a glance finds no defence that wins it back or leaves one answer."""
    if not has_won_material(start, board):
        return False
    choices = best_defences(board, engine, glance)
    return all(
        has_won_material(start, after)
        and (is_over(after) or _rank(after, engine, glance).lead < _GAP_AT_A_GLANCE)
        for after in (
            board_after(board, one.move) for one in choices if is_within(_NEAR_BEST, one, choices[0])
        )
    )


def _answers(
    board: chess.Board, defences: list[chess.Move], engine: Stockfish, gap: float, hasty: bool
) -> dict[chess.Move, Ranking]:
    """The answers to each defence, until one has a single answer. Walking into mate is a last resort."""
    answers: dict[chess.Move, Ranking] = {}
    for defence in defences:
        if is_over(after := board_after(board, defence)):
            continue
        if hasty:
            ranking = _rank(after, engine, _HASTY_ANSWERS, partial(_is_decided, gap))
        elif gap - DOUBT < (ranking := _rank(after, engine)).lead < gap:
            ranking = _rank(after, engine, SECOND_LOOK)
        answers[defence] = ranking
        if ranking.lead >= gap and ranking.rival and not ranking.mate:
            break
    return {defence: ranking for defence, ranking in answers.items() if not ranking.mate} or answers


def _is_decided(gap: float, ranking: Ranking, effort: float) -> bool:
    """Whether a hasty line can go by this ranking. The further its lead is from `gap`, the sooner."""
    if effort >= _FULL_LOOK:
        return not gap - DOUBT < ranking.lead < gap
    return effort >= _FIRST_LOOK and abs(ranking.lead - gap) >= _FAR


def _is_settled(gap: float, ranking: Ranking, effort: float) -> bool:
    """Whether the last search for a second move can end early."""
    return effort >= 2 and not gap - _FAR < ranking.lead < gap + DOUBT


def _towards_material(start: chess.Board, board: chess.Board, ranking: Ranking, can_end: bool) -> Step | None:
    """After a defence, the good answer that soonest wins material and keeps it, if that is near.

    A line that `can_end` goes on only to a capture, and only if the next best move does not win as much:
    a pawn that queens at leisure has made its point, and two answers that are alike cannot be marked.
    """
    if ranking.mate:
        return Step(board.peek(), ranking.best, rival_warnings(board, ranking))
    at_first, now = balance(start, start.turn), balance(board, start.turn)
    horizon = 2 if len(board.move_stack) == 2 else 1  # in the solver's moves
    delays = []
    for choice in ranking.best, ranking.rival:
        if choice and is_within(_NEAR_BEST, choice, ranking.best) and choice.score >= HOLDING:
            line = choice.line[: 2 * horizon + 2]
            won = [one >= min(at_first, now) + WORTH_WINNING for one in balances(board, line)]
            if turns := [turn for turn in range(len(won[:horizon])) if all(won[turn:])]:
                delays.append((turns[0], choice))
    if not delays:
        return None
    delay, answer = min(delays, key=lambda pair: pair[0])
    if can_end and (len(delays) > 1 or not board.is_capture(answer.move)):
        return None
    return Step(board.peek(), answer, rival_warnings(board, ranking), can_end=delay == 0)


def _rank(board: chess.Board, engine: Stockfish, effort: float = 1, until: Decides | None = None) -> Ranking:
    """Any mate in one is an answer, so it has no rival."""
    mating = mate_in_one(board)
    return Ranking(Choice(mating, Mate(1)), None) if mating else rank(board, engine, effort, until)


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
            steps.append(Step(defence, ranking.best, rival_warnings(after, ranking)))
            if not steps[-1].warnings:
                return steps[-1]
    return next(iter(steps), None)


def _longest_defences(board: chess.Board, left: int, engine: Stockfish) -> list[chess.Move]:
    """The engine's best defences but for spite checks. If the mate can be proved, none that shortens it."""
    legal = list(board.legal_moves)
    moves = [move for move in legal if not _is_spite_check(board, move)] or legal
    choices = best_defences(board, engine, among=moves if moves != legal else ())
    defences = [choice.move for choice in choices if choice.score == choices[0].score]
    defences.sort(key=board.is_capture, reverse=True)  # what a person would try
    if left == 1 or left > PROVABLE:
        return defences

    def lasts(defence: chess.Move) -> bool:
        return not shortest_mate(board_after(board, defence), left - 1)

    return list(filter(lasts, defences)) or list(filter(lasts, moves))[:2] or defences


def _is_spite_check(board: chess.Board, move: chess.Move) -> bool:
    """Whether a side that will be mated only puts it off, by a check that parries none and takes no piece."""
    takes_piece = board.piece_type_at(move.to_square) not in (None, chess.PAWN)
    return not (board.is_check() or takes_piece) and board.gives_check(move)
