"""The tactics in one game: the positions where a move gave the other side a puzzle to solve."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import chess
import chess.pgn
from chess.engine import Cp, Mate, Score

from chessdiff.compose.solving import GAP, WINNING, NoPuzzleError, extend, judge, solve
from chessdiff.engines.stockfish import CURRENT_SCALE, Choice, Stockfish, classic, winning_chance
from chessdiff.puzzle import Puzzle

_SCAN_EFFORT = 1 / 4
_SWING = 0.6
_ALREADY_WON = Cp(300)
_VALUES = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


@dataclass(frozen=True)
class Tactic:
    """A puzzle that came up in a game. Its set-up move is the opponent's last move."""

    puzzle: Puzzle
    ply: int
    """Half-moves played before the solver's turn: 1 after White's first move."""
    played: chess.Move | None
    """What the solver played, unless the game ended here."""

    @property
    def found(self) -> bool:
        """Whether the solver played the first move of the solution, or mated at once."""
        if self.played is None:
            return False
        board = self.puzzle.board()
        board.push(self.played)
        return self.played == self.puzzle.moves[0] or board.is_checkmate()


def find_tactics(
    game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color] = chess.COLORS
) -> Iterator[Tactic]:
    """Yield the tactics that `sides` had in a legal game of standard chess, in order. Raises `EngineError`.

    The later moves of a tactic are not tactics again, and nor is a single move that does not mate.
    """
    score = cache(partial(_score, engine=engine))
    covered: set[str] = set()
    board = game.board()
    for node in game.mainline():
        before = board.copy(stack=False)
        board.push(node.move)
        if board.turn not in sides or board.is_game_over() or board.epd() in covered:
            continue
        # The player may have seen more than a quick search does, which shows one move later.
        reply = node.next()
        played = Choice(reply.move, -score(reply)) if reply else None
        now = max(score(node), played.score) if played else score(node)
        if now < WINNING or not _is_candidate(board, -score(node.parent), now):
            continue
        line = _solution(chess.Board(board.fen()), played, engine)
        *turns, end = _boards(board, line)
        if len(line) > 1 or end.is_checkmate():
            covered.update(turn.epd() for turn in turns)
            puzzle = Puzzle(before, line, setup_move=node.move)
            yield Tactic(puzzle, board.ply(), played.move if played else None)


def is_ahead(board: chess.Board) -> bool:
    """Whether the side to move has more material. Lichess sets no puzzle for such a side."""
    return _material(board, board.turn) > _material(board, not board.turn)


def _score(node: chess.pgn.GameNode, engine: Stockfish) -> Score:
    """The score for the side to move: from the node's `[%eval]`, or else a quick search."""
    if (given := node.eval()) is not None:
        return classic(given.relative, CURRENT_SCALE)
    board = chess.Board(node.board().fen())
    if board.is_game_over():
        return Mate(0) if board.is_checkmate() else Cp(0)
    return engine.search(board, effort=_SCAN_EFFORT)[0].score


def _solution(board: chess.Board, played: Choice | None, engine: Stockfish) -> Sequence[chess.Move]:
    """The puzzle's line, or none. The move played is tried first if the engine overlooks its strength."""
    if played and played.score >= WINNING:
        expected = engine.search(board, effort=_SCAN_EFFORT)[0].score
        overlooked = winning_chance(played.score) - winning_chance(expected) >= GAP
        if overlooked and judge(board, played.move, engine) == "sound":
            return extend(board, [played.move], engine)
    try:
        return solve(board, engine).moves
    except NoPuzzleError:
        return ()


def _is_candidate(board: chess.Board, before: Score, now: Score) -> bool:
    """Whether the last move gave the side to move a win worth solving for, given its two scores."""
    ahead = is_ahead(board)
    if now.is_mate():
        return not (ahead and before.is_mate())  # not each step of mopping up
    return not ahead and before <= _ALREADY_WON and winning_chance(now) - winning_chance(before) >= _SWING


def _material(board: chess.Board, color: chess.Color) -> int:
    return sum(value * len(board.pieces(piece, color)) for piece, value in _VALUES.items())


def _boards(board: chess.Board, line: Sequence[chess.Move]) -> list[chess.Board]:
    boards = [board.copy(stack=False)]
    for move in line:
        boards.append(boards[-1].copy(stack=False))
        boards[-1].push(move)
    return boards
