"""A solution, one solver's turn at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import chess

from chessdiff.errors import PuzzleError
from chessdiff.notation import board_after, numbered, parse_moves, plain, quoted
from chessdiff.puzzle import Puzzle

_NUMBER = re.compile(r"\s*(\d{1,4}) ?\.")


@dataclass(frozen=True)
class SolutionTurn:
    """A board with the solver to move, and the solution from there on."""

    board: chess.Board
    """Its stack holds the solution so far. Leave it as it is."""
    rest: tuple[chess.Move, ...]

    def after(self, *moves: chess.Move) -> chess.Board:
        """A new board with `moves` played."""
        return board_after(self.board, *moves)

    def accepts(self, move: chess.Move) -> bool:
        """Whether a legal move is right: the solution's, or any mate."""
        return move == self.rest[0] or self.after(move).is_checkmate()


def turns_of(puzzle: Puzzle) -> list[SolutionTurn]:
    """One turn for each of the solver's moves."""
    turns = [SolutionTurn(puzzle.board(), puzzle.moves)]
    while len((turn := turns[-1]).rest) > 1:
        turns.append(SolutionTurn(turn.after(*turn.rest[:2]), turn.rest[2:]))
    return turns


def find_tried(turns: Sequence[SolutionTurn], tried: str | chess.Move) -> tuple[SolutionTurn, chess.Move]:
    """The turn and the move at which a pupil left the solution, or their last move if they did not.

    `tried` is a move or a line. It starts at the turn that its move number names, or else at the first
    where it is legal. Raises `PuzzleError`.
    """
    text = tried if isinstance(tried, str) else tried.uci()
    number = _NUMBER.match(plain(text))
    named = [n for n, turn in enumerate(turns) if number and turn.board.fullmove_number == int(number[1])]
    faults = []
    for start in named or range(len(turns)):
        try:
            moves = parse_moves(turns[start].board, text)
        except PuzzleError as error:
            faults.append(error)
        else:
            return _departure(turns[start:], moves, text)
    raise PuzzleError(f"the move tried cannot be played: {faults[0]}")


def _departure(
    turns: Sequence[SolutionTurn], moves: Sequence[chess.Move], text: str
) -> tuple[SolutionTurn, chess.Move]:
    if not moves:
        raise PuzzleError(f"the move tried is missing: {quoted(text)} holds no move")
    solution = turns[0].rest
    last = min(len(moves), len(solution)) - 1
    ply = next((n for n in range(last + 1) if moves[n] != solution[n]), None)
    if ply is None:
        ply = last - last % 2
    elif ply % 2:
        board = turns[ply // 2].after(moves[ply - 1])
        theirs, ours = numbered(board, [moves[ply]]), numbered(board, [solution[ply]])
        raise PuzzleError(f"the line tried has the reply {theirs}, but the puzzle goes on with {ours}")
    return turns[ply // 2], moves[ply]
