"""Find the puzzle in a position as Lichess would set it: one clearly winning move at each turn."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

import chess
from chess.engine import Cp, Score

from chessdiff.engines.stockfish import Choice, Stockfish, winning_chance
from chessdiff.errors import PuzzleError
from chessdiff.notation import check_position, parse_fen
from chessdiff.puzzle import Puzzle

Verdict = Literal["sound", "wrong", "not_unique", "unclear"]

WINNING = Cp(200)

# How far a move's winning chance must lead the next best. Lichess asks 0.7 of a far longer search; a
# short one sees less of the difference.
GAP = 0.5
GAP_TO_GO_ON = 0.6

_DOUBT = 0.15  # a lead this close to the bar gets a second look,
_SECOND_LOOK = 4  # of this many times the nodes
_NEAR_BEST = 0.05  # a defence this close to the best is as good
_MAX_PLIES = 33


class NoPuzzleError(PuzzleError):
    """A possible position that holds no puzzle. The message says why."""


def solve(position: str | chess.Board, engine: Stockfish | None = None) -> Puzzle:
    """The puzzle for the side to move in a FEN or board: its only winning moves, and the best defence.

    Without `engine`, one is started for this call. Raises `NoPuzzleError` with the reason if there is no
    puzzle, `PuzzleError` if the position is impossible, and `EngineError`.
    """
    board = parse_fen(position if isinstance(position, str) else position.fen())
    check_position(board)
    if outcome := board.outcome():
        ending = outcome.termination.name.lower().replace("_", " ")
        raise NoPuzzleError(f"no puzzle: the game is over ({ending})")
    with nullcontext(engine) if engine else Stockfish() as engine:
        line = extend(board, [_mate_in_one(board) or _key_move(board, engine)], engine)
    if not line:
        raise NoPuzzleError("no puzzle: the only legal move leads to no choice with one right answer")
    return Puzzle(board, line)


def extend(board: chess.Board, line: Sequence[chess.Move], engine: Stockfish) -> list[chess.Move]:
    """Follow a line that ends on the solver's move for as long as the solver has only one good move.

    The result ends on a mate or on a move that had an alternative, and is empty if there is neither.
    """
    board = board.copy(stack=False)
    for move in line:
        board.push(move)
    while len(board.move_stack) < _MAX_PLIES and _play_on(board, engine):
        pass
    if board.is_checkmate():
        return board.move_stack
    while board.move_stack:
        last = board.pop()
        if len(board.move_stack) % 2 == 0 and board.legal_moves.count() > 1:
            return [*board.move_stack, last]
    return []


def judge(board: chess.Board, move: chess.Move, engine: Stockfish) -> Verdict:
    """Whether a legal move is the one clear win, is clearly worse than another, or is one of several wins.

    It is "unclear" if it is none of these, as in a level position.
    """
    if gives_mate(board, move) or board.legal_moves.count() == 1:
        return "sound"
    choices = engine.search(board, count=2)
    if choices[0].move == move and _lead(choices) >= GAP + _DOUBT:
        return "sound"
    choices = engine.search(board, count=2, effort=_SECOND_LOOK)
    rival = next((choice for choice in choices if choice.move != move), choices[0])
    own = next((choice for choice in choices if choice.move == move), None)
    own = own or engine.search(board, effort=_SECOND_LOOK, among=[move])[0]
    if _lead([own, rival]) >= GAP:
        return "sound"
    if own.score >= WINNING:
        return "not_unique"
    return "wrong" if winning_chance(rival.score) - winning_chance(own.score) >= GAP else "unclear"


def _key_move(board: chess.Board, engine: Stockfish) -> chess.Move:
    """The first move. No position is turned down without a second look."""
    choices = engine.search(board, count=2)
    if _lead(choices) < GAP + _DOUBT:
        choices = engine.search(board, count=2, effort=_SECOND_LOOK)
    if _lead(choices) >= GAP:
        return choices[0].move
    best, *others = (f"{board.san(choice.move)} ({_describe(choice.score)})" for choice in choices)
    if choices[0].score < WINNING:
        raise NoPuzzleError(f"no puzzle: no move clearly wins; the best is {best}")
    raise NoPuzzleError(f"no puzzle: {best} is not clearly better than {others[0]}")


def _play_on(board: chess.Board, engine: Stockfish) -> bool:
    """Push a best defence and the only good answer to it, if there is such a pair."""
    for defence in _best_defences(board, engine):
        board.push(defence)
        if not _is_over(board) and (answer := _mate_in_one(board) or _only_move(board, engine)):
            board.push(answer)
            return True
        board.pop()
    return False


def _best_defences(board: chess.Board, engine: Stockfish) -> list[chess.Move]:
    if _is_over(board):
        return []
    if board.legal_moves.count() == 1:
        return list(board.legal_moves)
    choices = engine.search(board, count=2)
    best = choices[0].score
    # Every mate has the same winning chance, but only the slowest is a best defence.
    return [
        choice.move
        for choice in choices
        if choice.score == best
        or (not choice.score.is_mate() and winning_chance(best) - winning_chance(choice.score) <= _NEAR_BEST)
    ]


def _only_move(board: chess.Board, engine: Stockfish) -> chess.Move | None:
    choices = engine.search(board, count=2)
    if abs(_lead(choices) - GAP_TO_GO_ON) < _DOUBT:
        choices = engine.search(board, count=2, effort=_SECOND_LOOK)
    return choices[0].move if _lead(choices) >= GAP_TO_GO_ON else None


def _lead(choices: Sequence[Choice]) -> float:
    """How far the first choice's winning chance leads the second's; nothing, unless it wins."""
    if choices[0].score < WINNING:
        return 0.0
    rival = winning_chance(choices[1].score) if len(choices) > 1 else -1.0
    return winning_chance(choices[0].score) - rival


def _mate_in_one(board: chess.Board) -> chess.Move | None:
    """Any mate counts, so it need not be the only one."""
    return next((move for move in board.legal_moves if gives_mate(board, move)), None)


def gives_mate(board: chess.Board, move: chess.Move) -> bool:
    board.push(move)
    mate = board.is_checkmate()
    board.pop()
    return mate


def _is_over(board: chess.Board) -> bool:
    return board.is_game_over() or board.is_repetition(2)


def _describe(score: Score) -> str:
    if (moves := score.mate()) is not None:
        return f"mate in {moves}" if moves > 0 else f"mated in {-moves}"
    return f"{score.score(mate_score=0) / 100:+.1f}"
