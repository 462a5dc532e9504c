"""A game's positions one by one, each with a rough score before and after the moves around it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

import chess
import chess.pgn
from chess.engine import Cp, Mate, Score

from chessdiff.compose.ranking import GLANCE
from chessdiff.engines.stockfish import CURRENT_SCALE, Choice, Stockfish, classic

_START = chess.Board()


@dataclass(frozen=True)
class Turn:
    """A position in which a player is to move. Every score is that player's."""

    before: chess.Board
    last_move: chess.Move
    """The opponent's move, which led from `before` to `board`."""
    board: chess.Board
    earlier: Score
    """The score before the opponent's move."""
    score: Score
    played: Choice | None
    """The player's answer, unless the game ended here."""


def turns_of(game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color]) -> Iterator[Turn]:
    """Yield the turns of `sides` that follow a move, while the game is not over. Raises `EngineError`."""
    nodes, boards = [game, *game.mainline()], [game.board()]
    moves = list(game.mainline_moves())
    for move in moves:
        boards.append(boards[-1].copy(stack=False))
        boards[-1].push(move)
        boards[-1].clear_stack()

    @cache
    def score(ply: int) -> Score:
        return _score(nodes[ply], boards[ply], engine)

    for ply, board in enumerate(boards):
        if ply and board.turn in sides and not board.is_game_over():
            played = Choice(moves[ply], one_move_earlier(score(ply + 1))) if ply < len(moves) else None
            # The player may have seen more than a quick search does, which shows one move later.
            best = max(score(ply), played.score) if played else score(ply)
            yield Turn(boards[ply - 1], moves[ply - 1], board, -score(ply - 1), best, played)


def one_move_earlier(score: Score) -> Score:
    """A position's score for the side to move, as the score of the other side's move that led to it."""
    moves = score.mate()
    return Mate(1 - moves) if moves is not None and moves <= 0 else -score


def _score(node: chess.pgn.GameNode, board: chess.Board, engine: Stockfish) -> Score:
    """The score for the side to move: from the node's `[%eval]`, or else a quick search."""
    if board.is_game_over():
        return Mate(0) if board.is_checkmate() else Cp(0)
    if board == _START:
        return Cp(0)
    if (given := node.eval()) is not None:
        return classic(given.pov(board.turn), CURRENT_SCALE)
    return engine.search(board, effort=GLANCE)[0].score
