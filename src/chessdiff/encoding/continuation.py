"""Play a lone key move on, so that it can be rated as the start of a line.

A book often gives only the first move. A small search over checks and captures guesses two or four more
plies. It counts only material and mate, and is often wrong: a model is told which plies are guessed.
"""

from dataclasses import replace

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import VALUE, Boards, Moves
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Packed, ranks_within
from chessdiff.encoding.material import WORTH_WINNING

# Scores are in tenths of a pawn, for the solver. The odd tenths break ties.
_PAWN, _MATE = 10, 1000
_BEAM = 3  # how many of a position's moves are searched further
_LINES = 32  # searched at a time, which bounds the memory
_MOST_PLIES = 4


def played_on(packed: Packed, *, free_pieces: bool = True) -> Packed:
    """The same lines, with plies added to each that is one move of the solver's and does not end the game.

    With `free_pieces`, a plain capture is left as it is.
    """
    is_lone = packed.plies - packed.black == 1
    if not is_lone.any():
        return packed
    lone = bb.where(is_lone & ~plain_captures(packed) if free_pieces else is_lone)
    boards = packed[lone].final_boards()
    moves = np.zeros((len(packed), _MOST_PLIES, 3), np.uint8)
    guessed = np.zeros(len(packed), np.intp)
    unfinished = np.unique(LegalMoves.of(boards).board)  # most lone moves mate
    for start in range(0, len(unfinished), _LINES):
        rows = unfinished[start : start + _LINES]
        _play_on(boards[rows], lone[rows], moves, guessed)
    return replace(packed.extended(moves, guessed), guessed=guessed)


def plain_captures(packed: Packed) -> Mask:
    """Which lines are one move of the solver's that plainly wins a piece, and so asks for nothing more."""
    lone, plain = bb.where(packed.plies - packed.black == 1), np.zeros(len(packed), bool)
    if len(lone):
        lines = packed[lone]
        moves = Moves(*lines.moves[np.cumsum(lines.plies) - 1].T.astype(np.intp))
        plain[lone] = are_plain_captures(lines.cut(lines.plies - 1).final_boards(), moves)
    return plain


def are_plain_captures(boards: Boards, moves: Moves) -> Mask:
    """`takes_free_piece` for many moves at once."""
    prize = VALUE[boards.captured(moves)]
    plain: Mask = prize >= VALUE[chess.KNIGHT]
    level = bb.where(plain & (prize < VALUE[boards.piece_at(moves.origin)] + WORTH_WINNING))
    if len(level):
        replies = LegalMoves.of(boards[level].play(moves[level]))
        plain[level[replies.board[replies.moves.target == moves.target[level][replies.board] ^ 56]]] = False
    return plain


def _play_on(boards: Boards, lines: Ints, moves: Ints, guessed: Ints) -> None:
    """Fill in the `moves` and `guessed` of some `lines`, whose defenders are to move on `boards`."""
    for ply, depth in (0, 1), (2, 0):
        replies = LegalMoves.of(boards)
        reply = _best(replies, -_defend(replies, depth))
        answers = LegalMoves.of(replies.after[reply])
        scores = _attack(answers, depth)
        answer = _best(answers, scores)
        reply = reply[answers.board[answer]]  # a reply that ends the game is left out
        lines = lines[replies.board[reply]]
        for offset, chosen in enumerate([replies.moves[reply], answers.moves[answer]]):
            moves[lines, ply + offset] = np.column_stack([chosen.origin, chosen.target, chosen.promotion])
        guessed[lines] = ply + 2
        unfinished = scores[answer] > _attack(answers, 0)[answer]
        boards, lines = answers.after[answer[unfinished]], lines[unfinished]
        if not len(lines):
            return


def _attack(legal: LegalMoves, depth: int) -> Ints:
    """What each of the solver's moves wins. With `depth`, the likeliest checks are followed further."""
    scores: Ints = _PAWN * legal.exchange + legal.checks + (legal.captured > 0)
    mates = legal.mates(legal.checks)
    scores[mates] = _MATE
    if depth:
        open_ = legal.checks & ~np.isin(legal.board, legal.board[mates])
        checks = _first(legal, scores, open_, _BEAM + 1)
        replies = LegalMoves.of(legal.after[checks])
        later = _taken(legal)[checks] - _highest(replies, -_defend(replies, 0), len(checks)) - _PAWN // 2
        scores[checks] = np.maximum(scores[checks], later)
    return scores


def _defend(legal: LegalMoves, depth: int) -> Ints:
    """What the solver wins after each of the defender's moves, less what that move takes."""

    def outcome(chosen: Ints, depth: int) -> Ints:
        answers = LegalMoves.of(legal.after[chosen])
        return _highest(answers, _attack(answers, depth), len(chosen)) - _taken(legal)[chosen]

    # A check only puts off what is coming, which the search would not see.
    delay = 3 * _PAWN * (legal.checks & (legal.captured == 0))
    scores: Ints = outcome(np.arange(len(legal.board)), 0) + delay - (legal.captured > 0)
    if depth:
        best = _first(legal, -scores, np.ones(len(scores), bool), _BEAM)
        deeper = outcome(best, depth) + delay[best] - (legal.captured > 0)[best]
        scores[:] = 2 * _MATE
        scores[best] = deeper
    return scores


def _taken(legal: LegalMoves) -> Ints:
    taken: Ints = _PAWN * (VALUE[legal.captured] + np.maximum(VALUE[legal.moves.promotion] - 1, 0))
    return taken


def _highest(legal: LegalMoves, scores: Ints, boards: int) -> Ints:
    """Each board's highest score. A board with no move has lost."""
    highest = np.full(boards, -_MATE)
    np.maximum.at(highest, legal.board, scores)
    return highest


def _best(legal: LegalMoves, scores: Ints) -> Ints:
    """The best move of each board that has one."""
    return _first(legal, scores, np.ones(len(scores), bool), 1)


def _first(legal: LegalMoves, scores: Ints, among: Mask, count: int) -> Ints:
    """Each board's best `count` moves among some."""
    chosen = bb.where(among)
    chosen = chosen[np.lexsort((-scores[chosen], legal.board[chosen]))]
    return chosen[ranks_within(legal.board[chosen]) < count]
