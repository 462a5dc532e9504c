"""Mark the moves that a player gave against a puzzle's solution."""

from contextlib import suppress
from typing import Literal

import chess

from chessdiff.errors import PuzzleError
from chessdiff.notation import board_after, is_move, main_line, parse_moves
from chessdiff.puzzle import Puzzle

Mark = Literal["right", "right_so_far", "wrong", "unreadable"]


def is_correct(puzzle: Puzzle, answer: str) -> bool:
    """Whether an answer in SAN or UCI solves the puzzle: each of the solver's moves that it gives is right.

    Any move that mates is right. The answer may leave out the replies, and may stop after the first move.
    """
    return mark(puzzle, answer) in ("right", "right_so_far")


def mark(puzzle: Puzzle, answer: str) -> Mark:
    """`is_correct` in more detail.

    An answer is ``right_so_far`` if it stops early or follows another defence, and ``unreadable`` if it
    does not start with a legal move.
    """
    words, board = _words(answer), puzzle.board()
    if not words or _move(board, words[0]) is None:
        return "unreadable"
    for ply in range(0, len(puzzle.moves), 2):
        if not words:
            return "right_so_far"
        move = _move(board, words.pop(0))
        if move is None or not _is_right(board, move, puzzle.moves[ply]):
            return "wrong"
        board.push(move)
        if board.is_checkmate() or ply + 1 == len(puzzle.moves):
            break
        reply, next_move = puzzle.moves[ply + 1 : ply + 3]
        given = _move(board, words[0]) if words else None
        board.push(reply)
        # In "Rxd8+ Rxd8#" the second word fits the reply too. If it is the last, it is the solver's.
        is_solvers = bool(words) and _is_right(board, _move(board, words[0]), next_move)
        if given == reply and not (is_solvers and len(words) == 1):
            words.pop(0)
        elif given and not is_solvers:
            return "right_so_far"
    return "right"


def _is_right(board: chess.Board, move: chess.Move | None, solution: chess.Move) -> bool:
    return move is not None and (move == solution or board_after(board, move).is_checkmate())


def _words(answer: str) -> list[str]:
    """The answer's moves, without numbers and comments, up to the first word that is no move."""
    moves = []
    with suppress(PuzzleError):
        for word in main_line(answer.strip().strip("*`.")):
            word = word.capitalize() if word[0] in "kqrn" else word
            if not is_move(word):
                break
            moves.append(word)
    return moves


def _move(board: chess.Board, word: str) -> chess.Move | None:
    try:
        return parse_moves(board, word)[0]
    except PuzzleError:
        return None
