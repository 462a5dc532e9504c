"""The moves that a solver chooses among, for a model to say which of them tempt."""

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.boards import THEIRS
from chessdiff.encoding.packed import ranks_within
from chessdiff.encoding.pieces import TOKENS, Tokens

CHOICES = 40
"""A board with more legal moves loses the quiet ones that give most away."""
CHOICE_COLUMNS = ("origin", "target", "promotion", "right", "mover", "victim", "square", "step", "kind")
"""`mover` and `victim` are tokens, or 0 for none. `square` and `step` count files as the tokens do. `kind`
joins what moves, whether it checks, and its exchange value, and is 0 in a row that holds no move."""
STEPS, KINDS = 15 * 15, 1 + 7 * 2 * 7
_EXCHANGE_CLASS = np.array([0, 0, 1, 1, 2, 3, 4, 5, 5, 6, 6])  # from −5 pawns or less to 5 or more


def choices(tokens: Tokens) -> NDArray[np.uint8]:
    """[positions, 40, 9] The right moves first. The defender's boards and the final ones hold zeros."""
    lines, legal = tokens.lines, tokens.lines.legal
    own = np.flatnonzero(((lines.plies_left > 0) & ~lines.black)[legal.board])
    exchange = np.clip(legal.exchange[own], -5, 5)
    interest = exchange + 8 * (legal.checks | (legal.captured > 0))[own] + 32 * lines.right[own]
    order = np.argsort(legal.board[own] * 64 - interest, kind="stable")
    rank = ranks_within(legal.board[own])
    order, rank = order[rank < CHOICES], rank[rank < CHOICES]
    chosen = own[order]
    board, moves = legal.board[chosen], legal.moves[chosen]

    token_on = np.zeros((len(lines), 65), np.uint8)  # an absent token's square is -1
    token_on[tokens.at[:, None], tokens.grid[:, 1:]] = np.arange(1, TOKENS)
    flip = (7 * (lines.boards.king(THEIRS) & 7 < 4))[board]
    origin, target = moves.origin ^ flip, moves.target ^ flip
    step = ((target >> 3) - (origin >> 3) + 7) * 15 + (target & 7) - (origin & 7) + 7
    piece = np.where(moves.promotion == 5, 0, legal.before.piece_at(legal.moves.origin)[chosen])
    kind = 1 + (piece * 2 + legal.checks[chosen]) * 7 + _EXCHANGE_CLASS[exchange[order] + 5]
    mover, victim = token_on[board, moves.origin], token_on[board, moves.target]
    table = np.zeros((len(lines), CHOICES, len(CHOICE_COLUMNS)), np.uint8)
    table[board, rank] = np.column_stack(
        [moves.origin, moves.target, moves.promotion, lines.right[chosen], mover, victim, target, step, kind]
    )
    return table


def likeliest_wrong(table: NDArray[np.uint8], chances: NDArray[np.float32]) -> NDArray[np.float16]:
    """[boards, 1, 5] Each board's wrong move with the best of the `chances`, laid out as in `top_moves/1`."""
    right, kind = (table[:, :, CHOICE_COLUMNS.index(name)] for name in ("right", "kind"))
    chances = chances * ((right == 0) & (kind > 0))
    boards, best = np.arange(len(table)), chances.argmax(axis=1)
    moves = np.column_stack([table[boards, best, :3], chances[boards, best], np.zeros(len(table))])
    return moves.astype(np.float16)[:, None]
