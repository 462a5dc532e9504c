"""io-chess's fixed routing: how well each of four experts suits a board."""

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.boards import OURS, THEIRS, VALUE
from chessdiff.encoding.lines import Lines

EXPERTS = ("tactical", "strategic", "major_ending", "minor_ending")

Floats = NDArray[np.float64]


def routes(lines: Lines) -> NDArray[np.float16]:
    """[positions, 4] Shares that add up to 1.

    Puzzles are nearly all tactical, so the thresholds are set by Lichess's puzzles and not by games: each
    expert is the first choice for more than a tenth of their boards.
    """
    boards, legal = lines.boards, lines.legal
    pawns = bb.count(boards.row(chess.PAWN))
    pieces = boards.material(OURS) + boards.material(THEIRS) - pawns
    heavy = sum(VALUE[kind] * bb.count(boards.row(kind)) for kind in (chess.ROOK, chess.QUEEN))
    captures = np.bincount(legal.board, VALUE[legal.captured], len(lines))
    checks = lines.tally(legal.checks) + 3 * (boards.checkers() != 0)

    ending = _soft(32 - pieces - lines.tally() / 5, 4)
    tactical = _soft(2 * checks + captures - 9.5, 3)
    major = _soft(heavy / np.maximum(pieces, 1) - 0.78, 0.08)
    shares = [(1 - ending) * tactical, (1 - ending) * (1 - tactical), ending * major, ending * (1 - major)]
    return np.stack(shares, axis=1).astype(np.float16)


def _soft(margin: Floats, width: float) -> Floats:
    """From 0 to 1, and a half where the margin is 0."""
    return np.asarray(0.5 + 0.5 * np.tanh(margin / (2 * width)))
