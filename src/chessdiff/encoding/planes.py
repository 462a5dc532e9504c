"""lc0's 112 input planes, with missing history filled as its `fen_only` setting does."""

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, OURS, PIECE_ROWS, THEIRS, Boards
from chessdiff.encoding.lines import Lines

PLANES, MAIA2_PLANES = 112, 18
_HISTORY = 8
_CLOCK = 109
_EVERYWHERE = np.uint64(chess.BB_ALL)
_START = Boards.from_fens([chess.STARTING_FEN]).bits.T
_CASTLING_ROOKS = np.array([chess.A1, chess.H1, chess.A8, chess.H8])


def lc0_planes(lines: Lines, positions: Ints) -> NDArray[np.uint8]:
    """[positions, 112, 8, 8]: eight boards of 13 planes, newest first, then rights, colour and clock."""
    # Rows to draw history from: every position, then for each line the board that stands in before it.
    boards = Boards(np.concatenate([lines.boards.bits, _before_roots(lines).bits], axis=1))
    repeated = np.concatenate([_repeated(lines), np.zeros(len(lines.packed), bool)])
    views = np.stack([_board_planes(boards, repeated), _board_planes(boards.turned(), repeated)])

    ply, ago = lines.ply[positions, None], np.arange(_HISTORY)
    row = np.where(ago <= ply, positions[:, None] - ago, len(lines) + lines.line[positions, None])
    words = np.zeros((len(positions), PLANES), np.uint64)
    words[:, :104] = views[np.minimum(ago, ply) % 2, row].reshape(-1, 104)
    words[:, 104:108] = bb.holds(lines.boards.row(CASTLING)[positions, None], _CASTLING_ROOKS) * _EVERYWHERE
    words[:, 108] = lines.black[positions] * _EVERYWHERE
    words[:, 111] = _EVERYWHERE
    planes = bb.unpack(words)
    planes[:, _CLOCK] = np.minimum(lines.clock[positions, None], 255)
    return planes.reshape(-1, PLANES, 8, 8)


def maia2_planes(boards: Boards) -> NDArray[np.uint8]:
    """[boards, 18, 8, 8] Maia-2's input: the pieces, the turn, four castling rights, and en passant."""
    pieces = boards.bits[PIECE_ROWS]
    rights = bb.holds(boards.row(CASTLING), _CASTLING_ROOKS[[1, 0, 3, 2], None]) * _EVERYWHERE
    turn = np.full(len(boards), _EVERYWHERE)
    words = [pieces & boards.row(OURS), pieces & boards.row(THEIRS), turn, rights, boards.row(EN_PASSANT)]
    return bb.unpack(np.vstack(words).T).reshape(-1, MAIA2_PLANES, 8, 8)


def _board_planes(boards: Boards, repeated: Mask) -> Bits:
    pieces = boards.bits[PIECE_ROWS]
    return np.vstack([pieces & boards.row(OURS), pieces & boards.row(THEIRS), repeated * _EVERYWHERE]).T


def _before_roots(lines: Lines) -> Boards:
    """Each root with a known double step undone, or an empty board before the start position."""
    roots = lines.packed.roots
    bits = roots.T.copy()
    double_step = bits[EN_PASSANT] << np.uint64(8) | bits[EN_PASSANT] >> np.uint64(8)
    bits[[chess.PAWN, THEIRS]] ^= double_step
    bits[:, (roots == _START).all(axis=1) & ~lines.packed.black] = 0
    return Boards(bits)


def _repeated(lines: Lines) -> Mask:
    """Which positions have occurred before in their line, with the same side to move and the same rights."""
    bits = lines.boards.bits
    repeated = np.zeros(len(lines), bool)
    for ago in range(4, lines.ply.max(initial=0) + 1, 2):
        late = np.flatnonzero(lines.ply >= ago)
        repeated[late] |= (bits[:, late] == bits[:, late - ago]).all(axis=0)
    return repeated
