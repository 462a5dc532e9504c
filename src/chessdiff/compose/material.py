"""Counting material, in pawns: who is ahead, and where a line has won some."""

from collections.abc import Sequence

import chess

from chessdiff.rating.material import VALUES

WORTH_WINNING = 2
"""The least gain that is the point of a tactic: a rook for a minor piece, or a piece for a pawn."""


def balance(board: chess.Board, side: chess.Color) -> int:
    """How much more material `side` has than its opponent."""
    return sum(
        value * (board.pieces_mask(piece, side).bit_count() - board.pieces_mask(piece, not side).bit_count())
        for piece, value in VALUES.items()
    )


def is_ahead(board: chess.Board) -> bool:
    """Whether the side to move has more material. Lichess sets no puzzle for such a side."""
    return balance(board, board.turn) > 0


def balances(board: chess.Board, line: Sequence[chess.Move]) -> list[int]:
    """The mover's balance after each of its moves in `line` and the reply, if the line has one."""
    side, board = board.turn, board.copy(stack=False)
    found = []
    for ply, move in enumerate(line, 1):
        board.push(move)
        if ply % 2 == 0 or ply == len(line):
            found.append(balance(board, side))
    return found or [balance(board, side)]


def takes_free_piece(board: chess.Board, move: chess.Move) -> bool:
    """Whether a move takes a piece, not a pawn, that nothing defends or that is worth more than the taker."""
    prize, taker = board.piece_type_at(move.to_square), board.piece_type_at(move.from_square)
    if prize is None or prize == chess.PAWN or taker is None:
        return False
    after = board.copy(stack=False)
    after.push(move)
    defended = any(after.generate_legal_moves(to_mask=chess.BB_SQUARES[move.to_square]))
    return not defended or VALUES[prize] - VALUES[taker] >= WORTH_WINNING
