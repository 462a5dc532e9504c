"""What a shallow Stockfish search makes of each of the solver's moves."""

import math
from collections.abc import Sequence
from itertools import pairwise

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.boards import CASTLING, EN_PASSANT, Boards, Moves
from chessdiff.encoding.legal import LegalMoves
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.position_code import piece_codes
from chessdiff.engines.stockfish.shallow import Report, ShallowSearcher
from chessdiff.features.names import SEARCH, SEARCHED_MOVES

MOVES = SEARCHED_MOVES
_DEPTH, _THREAT_DEPTH = 6, 3
_HIGHEST, _MATE = 30.0, 50.0
_RIGHTS = {"K": chess.BB_H1, "Q": chess.BB_A1, "k": chess.BB_H8, "q": chess.BB_A8}


def searches(lines: Lines, engine: ShallowSearcher) -> NDArray[np.float16]:
    """[puzzles, 5, 12] for the solver's first five moves. NaN where there is no such move or search."""
    plies = np.flatnonzero(~lines.black[lines.at] & (lines.ply[lines.at] < 2 * MOVES))
    at = lines.at[plies]
    after = lines.boards[at + 1]
    passed = after.turned()
    passed.bits[EN_PASSANT] = 0
    can_reply = lines.tally()[at + 1] > 0
    can_pass = can_reply & (after.checkers() == 0)
    can_pass[can_pass] = _can_move(passed[np.flatnonzero(can_pass)])

    # The glance after a move comes first, so that the deeper search has not yet filled the hash.
    asked = np.column_stack([can_reply, np.ones_like(can_reply), can_pass]).tolist()
    games: list[list[tuple[str, int]]] = [[] for _ in range(len(lines.packed))]
    positions = zip(fens(after), fens(lines.boards[at]), fens(passed), strict=True)
    for line, three, wanted in zip(lines.line[at].tolist(), positions, asked, strict=True):
        games[line] += [(three[n], depth) for n, depth in enumerate([1, _DEPTH, _THREAT_DEPTH]) if wanted[n]]
    answers = iter(engine.search(games))
    rows = [
        _row(move, mates, *(next(answers) if one else () for one in wanted))
        for move, mates, wanted in zip(_uci(lines.moves[plies]), lines.mated[at + 1], asked, strict=True)
    ]
    table = np.full((len(games), MOVES, len(SEARCH)), np.nan, np.float16)
    table[lines.line[at], lines.ply[at] // 2] = rows
    return table


def fens(boards: Boards) -> list[str]:
    """Each position with its mover as White, and with no clocks running."""
    letters = np.frombuffer(b"1PNBRQKpnbrqk", np.uint8)[piece_codes(boards)]
    ranks = np.pad(letters.reshape(-1, 8, 8)[:, ::-1], [(0, 0), (0, 0), (0, 1)], constant_values=ord("/"))
    ranks[:, -1, -1] = ord(" ")
    text = ranks.tobytes().decode()
    for run in range(8, 1, -1):
        text = text.replace("1" * run, str(run))
    return [
        f"{placement} w {''.join(right for right, rook in _RIGHTS.items() if rooks & rook) or '-'} "
        f"{chess.SQUARE_NAMES[skipped.bit_length() - 1] if skipped else '-'} 0 1"
        for placement, rooks, skipped in zip(
            text.split(), boards.row(CASTLING).tolist(), boards.row(EN_PASSANT).tolist(), strict=True
        )
    ]


def _can_move(boards: Boards) -> NDArray[np.bool_]:
    return np.bincount(LegalMoves.of(boards).board, minlength=len(boards)) > 0


def _uci(moves: Moves) -> list[str]:
    columns = zip(moves.origin.tolist(), moves.target.tolist(), moves.promotion.tolist(), strict=True)
    return [chess.Move(origin, target, promotion or None).uci() for origin, target, promotion in columns]


def _row(
    move: str, mates: bool, after: Sequence[Report], reports: Sequence[Report], passed: Sequence[Report]
) -> list[float]:
    """One move's `SEARCH`. Where it mates, any mate is as good."""
    by_depth = {report.depth: report for report in reports}
    last = reports[-1]
    steps = [by_depth.get(depth, last) for depth in range(1, _DEPTH + 1)]  # an engine may stop at a mate
    right = [step.move == move or (mates and step.mate == 1) for step in steps]
    return [
        [*right, True].index(True) + 1,
        _DEPTH + 1 - [*right[::-1], False].index(False),
        sum(one.move != other.move for one, other in pairwise(steps)),
        math.log1p(last.nodes),
        _pawns(steps[0]),
        _pawns(steps[2]),
        _pawns(last),
        last.mate,
        next((step.depth for step in steps if step.mate > 0), _DEPTH + 1),
        -_pawns(after[-1]) if after else math.nan,
        _pawns(passed[-1]) if passed else math.nan,
        max(passed[-1].mate, 0) if passed else math.nan,
    ]


def _pawns(report: Report) -> float:
    if report.mate:
        return math.copysign(_MATE, report.mate)
    return max(-_HIGHEST, min(report.centipawns / 100, _HIGHEST))
