"""What is measured of positions, and how two sets of them are compared."""

from collections.abc import Callable, Mapping

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.material import VALUES
from chessdiff.encoding.position_code import decode_position

Squares = NDArray[np.uint8]
"""[positions, 64] The first tokens of the position code, with the solver as White."""
Values = NDArray[np.int64]

SMOOTHING = 1e-10
"""Added to each bin's share. So small that a value which one side never has is charged heavily."""
PHASES = ("Opening", "Middlegame", "Endgame")

_WHITE_PAWN, _BLACK_PAWN = 1, 7
_WORTH = np.array([0, *VALUES.values(), 0, *(-value for value in VALUES.values()), 0], np.int8)


def faults_of(code: NDArray[np.uint8]) -> list[str]:
    """Why a position code is not a valid board: nothing if it is."""
    if (board := decode_position(code)) is None:
        return ["a token out of range"]
    return [str(fault.name).lower().replace("_", " ") for fault in chess.Status(board.status())]


def white_pawns(squares: Squares) -> Values:
    return np.asarray((squares == _WHITE_PAWN).sum(1))


def passed_pawns(squares: Squares) -> Values:
    """Of both sides: pawns with no enemy pawn further up their own file or the next ones."""
    white, black = (squares.reshape(-1, 8, 8) == pawn for pawn in (_WHITE_PAWN, _BLACK_PAWN))
    return _passed(white, black) + _passed(black[:, ::-1], white[:, ::-1])


def _passed(own: NDArray[np.bool_], enemy: NDArray[np.bool_]) -> Values:
    """Both are [positions, rank, file], and `own` pawns move up the ranks."""
    wide = np.pad(enemy, [(0, 0), (0, 1), (1, 1)])
    guarded = wide[:, 1:, :-2] | wide[:, 1:, 1:-1] | wide[:, 1:, 2:]  # by a pawn on the next rank
    stopped = np.logical_or.accumulate(guarded[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((own & ~stopped).sum((1, 2)))


def material_balance(squares: Squares) -> Values:
    """White's points less Black's, at 1, 3, 3, 5 and 9."""
    return np.asarray(_WORTH[squares].sum(1, dtype=np.int64))


def total_material(squares: Squares) -> Values:
    """Both sides' points: 78 at the start."""
    return np.asarray(np.abs(_WORTH)[squares].sum(1, dtype=np.int64))


MEASURES: Mapping[str, Callable[[Squares], Values]] = {
    "White's pawns": white_pawns,
    "Passed pawns": passed_pawns,
    "Material balance": material_balance,
    "Total material": total_material,
}


def phase_shares(squares: Squares) -> list[float]:
    """The share in each of `PHASES`: an opening has 60 points or more, and an endgame fewer than 30."""
    total = total_material(squares)
    return [float(holds.mean()) for holds in (total >= 60, (total >= 30) & (total < 60), total < 30)]


def divergence(these: Values, those: Values) -> float:
    """KL(these ‖ those) in nats, with a bin for each whole number."""
    low, high = min(these.min(), those.min()), max(these.max(), those.max())
    p, q = (np.bincount(one - low, minlength=high - low + 1) / len(one) + SMOOTHING for one in (these, those))
    p, q = p / p.sum(), q / q.sum()
    return float((p * np.log(p / q)).sum())


def copies(squares: Squares, training: Squares) -> int:
    """How many positions have their pieces just as some training position has, whatever the rights."""
    wanted = set(map(bytes, squares))
    found = wanted.intersection(map(bytes, training))
    return sum(bytes(row) in found for row in squares)
