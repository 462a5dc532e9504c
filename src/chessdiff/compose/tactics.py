"""The tactics in one game: the positions where a move gave the other side a puzzle to solve."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import chess
import chess.pgn
from chess.engine import Cp

from chessdiff.compose.keys import centipawns, key_ranking, long_look
from chessdiff.compose.material import WORTH_WINNING, balance, balances, is_ahead, takes_free_piece
from chessdiff.compose.mates import PROVABLE, gives_mate, mate_in_one
from chessdiff.compose.ranking import DOUBT, GAP, WINNING, mate_in
from chessdiff.compose.solving import NoPuzzleError, Point, Solution, is_clear, solution_from
from chessdiff.compose.turns import Turn, turns_of
from chessdiff.engines.stockfish import Stockfish, winning_chance
from chessdiff.puzzle import Puzzle
from chessdiff.rating.stream import ended_on

_SWING = 0.45  # how much winning chance the opponent's move must have given away,
_PIECE_SWING = 150  # or how many centipawns, if it left a piece to be taken
_HOPELESS = Cp(-150)
_GAP_OF_LONE_MOVE = 0.55


@dataclass(frozen=True)
class Tactic:
    """A puzzle that came up in a game. Its set-up move is the opponent's last move."""

    puzzle: Puzzle
    ply: int
    """Half-moves played before the solver's turn: 1 after White's first move."""
    played: chess.Move | None
    """What the solver played, unless the game ended here."""
    point: Point = "win"
    warnings: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        """Whether the solver played the solution's first move, mated at once, or took the free piece."""
        if self.played is None:
            return False
        key = self.puzzle.moves[0]
        takes_it_too = "solution_not_unique" in self.warnings and self.played.to_square == key.to_square
        return self.played == key or takes_it_too or gives_mate(self.puzzle.board(), self.played)


def find_tactics(
    game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color] = chess.COLORS
) -> Iterator[Tactic]:
    """Yield the tactics that `sides` had in a legal game of standard chess, in order. Raises `EngineError`.

    A tactic is yielded once: not again while it is being carried out, whatever the defence, nor while it
    stays on the board unplayed.
    """
    current: dict[chess.Color, Tactic] = {}
    for turn in turns_of(game, engine, sides):
        side = turn.board.turn
        last = current.pop(side, None)
        if last and _is_under_way(last, turn):
            current[side] = last
        elif _is_candidate(turn) and (solution := _solution(turn, engine)):
            puzzle = Puzzle(turn.before, solution.puzzle.moves, setup_move=turn.last_move)
            puzzle = ended_on(solution.point, puzzle)
            played = turn.played.move if turn.played else None
            current[side] = Tactic(puzzle, turn.board.ply(), played, solution.point, solution.warnings)
            if not (last and not last.found and last.puzzle.moves[::2] == puzzle.moves[::2]):
                yield current[side]


def _is_under_way(tactic: Tactic, turn: Turn) -> bool:
    """Whether the solver, who had this tactic, is still carrying it out."""
    if tactic.point == "mate" and mate_in(turn.earlier):
        return True
    if not tactic.found or turn.board.ply() >= tactic.ply + len(tactic.puzzle.moves):
        return False
    if tactic.point == "save":
        return turn.score < WINNING
    return turn.board.ply() == tactic.ply + 2 or turn.earlier >= WINNING


def _is_candidate(turn: Turn) -> bool:
    """Whether the last move may have given the side to move a puzzle, by the scores alone."""
    if turn.score >= _HOPELESS and winning_chance(turn.score) - winning_chance(turn.earlier) >= _SWING:
        return True
    if mate := mate_in(turn.score):  # but not each step of mopping up
        return not is_ahead(turn.board) or (mate <= PROVABLE and not mate_in(turn.earlier))
    return centipawns(turn.score) - centipawns(turn.earlier) >= _PIECE_SWING and any(
        takes_free_piece(turn.board, move) and _gains(turn, [move])
        for move in turn.board.generate_legal_captures()
    )


def _solution(turn: Turn, engine: Stockfish) -> Solution | None:
    """The position's puzzle, if it has one with a single key."""
    board = turn.board
    if mating := mate_in_one(board):
        return Solution(Puzzle(board, [mating]), "mate")
    ranking, looked_long = key_ranking(turn, engine)
    if ranking is None or "several_mates" in ranking.warnings:
        return None
    needs_more = _merely_takes_back(turn, ranking.best.move)
    try:
        solution = solution_from(board, ranking, engine, hasty=not needs_more)
    except NoPuzzleError:
        return None
    if len(solution.puzzle.moves) > 1:
        return solution
    if needs_more:
        return None
    # No later move bears a lone move out, so it must stand out more, and to a long look.
    if not (looked_long or (solution.point == "free_piece" and is_clear(board, ranking, GAP + 2 * DOUBT))):
        ranking = long_look(turn, engine)
    holds = ranking.best.move == solution.puzzle.moves[0] and is_clear(board, ranking, _GAP_OF_LONE_MOVE)
    return solution if holds else None


def _merely_takes_back(turn: Turn, move: chess.Move) -> bool:
    """Taking back what was just taken is no tactic, unless more follows."""
    takes_back = turn.before.is_capture(turn.last_move) and move.to_square == turn.last_move.to_square
    return takes_back and not _gains(turn, [move])


def _gains(turn: Turn, line: list[chess.Move]) -> bool:
    """Whether the line leaves the solver with more material than before the opponent's last move."""
    return balances(turn.board, line)[-1] - balance(turn.before, turn.board.turn) >= WORTH_WINNING
