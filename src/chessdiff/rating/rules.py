"""What the rules of chess add to any model's ratings: themes and warnings, for a whole batch at once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import chess
import numpy as np

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Ints, Mask
from chessdiff.encoding.boards import OURS, THEIRS, VALUE
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines
from chessdiff.rating.result import Rating
from chessdiff.themes import themes_of

_LEAST_GIFT = 2
"""Pawns. A line may well end by offering one."""


def apply_rules(ratings: Sequence[Rating], lines: Lines) -> list[Rating]:
    """The ratings with the themes and the warnings that their puzzles' boards give. `lines` are those."""
    themes = themes_of(lines, [rating.themes for rating in ratings])
    return [
        replace(rating, themes=own_themes, warnings=rating.warnings + warnings)
        for rating, own_themes, warnings in zip(ratings, themes, line_cautions(lines), strict=True)
    ]


def line_cautions(lines: Lines) -> list[tuple[str, ...]]:
    """For each line, the codes of `chessdiff.cautions` that need its boards."""
    start = lines.boards[np.flatnonzero(lines.ply == lines.packed.black[lines.line])]
    applies = {
        "solver_ahead": start.material(OURS) > start.material(THEIRS),
        "mate_passed_up": _passes_up_mate(lines),
        "material_given_away": _gives_material_away(lines),
    }
    return [tuple(compress(applies, holds)) for holds in np.stack([*applies.values()], axis=1).tolist()]


def _passes_up_mate(lines: Lines) -> Mask:
    """Whether the solver, at any turn, could have mated and did not."""
    legal, plays_on = lines.legal, ~lines.black & lines.spread(~lines.mated[lines.at + 1])
    checks = np.flatnonzero(legal.checks & plays_on[legal.board])
    checks = checks[~_king_can_step(legal, checks)]  # most can, and this is far cheaper than all replies
    found = np.zeros(len(lines.packed), bool)
    if len(checks):
        suspects = np.zeros(len(legal.board), bool)
        suspects[checks] = True
        found[lines.line[legal.board[legal.mates(suspects)]]] = True
    return found


def _king_can_step(legal: LegalMoves, checks: Ints) -> Mask:
    """Whether, after each of these moves, the king has a safe square."""
    boards = legal.after[checks]
    king = boards.king(OURS)
    board, square = bb.members(bb.KING_ATTACKS[king] & ~boards.row(OURS))
    steps = boards[board]
    attackers = steps.attackers(square, steps.occupied ^ bb.BIT[king[board]]) & steps.row(THEIRS)
    return np.greater(np.bincount(board, attackers == 0, len(checks)), 0)


def _gives_material_away(lines: Lines) -> Mask:
    """Whether a legal capture of the last piece moved leaves that move a loss, once the exchange is over.

    A lone key move is spared: a book's is often a sacrifice.
    """
    legal, last = lines.legal, np.flatnonzero(lines.plies_left[lines.at] == 1)
    moves, end = lines.moves[last], lines.at[last] + 1
    target = np.full(len(lines), -1)
    target[end] = moves.target ^ 56
    takes = np.flatnonzero(legal.moves.target == target[legal.board])
    lost = np.zeros(len(last), np.intp)
    np.maximum.at(lost, lines.line[legal.board[takes]], legal.exchange[takes])
    promoted = np.maximum(VALUE[moves.promotion] - VALUE[chess.PAWN], 0)
    won = VALUE[lines.boards[end - 1].captured(moves)] + promoted
    given: Mask = (lost - won >= _LEAST_GIFT) & (lines.ply[end] > 2)
    return given
