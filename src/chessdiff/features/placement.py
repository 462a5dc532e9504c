"""Where the pieces stand and where the first moves go, as the solver sees them."""

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.boards import PIECE_ROWS, THEIRS, Boards
from chessdiff.encoding.lines import Lines
from chessdiff.encoding.packed import starts_of

PLIES_SHOWN = 9
NO_SQUARE = 64


def piece_codes(boards: Boards) -> NDArray[np.uint8]:
    """[boards, 64] 0 for an empty square, 1 to 6 for our pawn to king, and 7 to 12 for theirs."""
    kinds = bb.unpack(boards.bits[PIECE_ROWS]) * np.arange(1, 7, dtype=np.uint8)[:, None, None]
    codes: NDArray[np.uint8] = kinds.sum(axis=0, dtype=np.uint8) + 6 * bb.unpack(boards.row(THEIRS))
    return codes


def layout(lines: Lines) -> NDArray[np.uint8]:
    """[puzzles, 82] The solver's first board, then the origin and target of nine plies, 64 once they end."""
    packed, line = lines.packed, lines.line[lines.at]
    ply = lines.ply[lines.at] - packed.black[line]
    shown = (ply >= 0) & (ply < PLIES_SHOWN)
    squares = np.column_stack([lines.moves.origin, lines.moves.target]) ^ 56 * (ply[:, None] % 2)
    moves = np.full((len(packed), PLIES_SHOWN, 2), NO_SQUARE, np.uint8)
    moves[line[shown], ply[shown]] = squares[shown]
    first = lines.boards[starts_of(packed.plies + 1) + packed.black]
    return np.hstack([piece_codes(first), moves.reshape(len(packed), -1)])
