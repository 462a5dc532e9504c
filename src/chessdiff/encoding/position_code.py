"""A position as a row of codes: 72 tokens for the generator, and its squares for the boosting model."""

from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.boards import CASTLING, EN_PASSANT, PIECE_ROWS, THEIRS, Boards
from chessdiff.encoding.lines import Lines, starts_of

LENGTH = 72
VALUES = 13
"""Every token is below this. A square's is 0 if empty, 1 to 6 for White's pieces, and 7 to 12 for Black's."""
TURN, RIGHTS, PASSANT_FILE, HALFMOVES, FULLMOVES = 64, slice(65, 69), 69, 70, 71
"""The places after the squares. All are 0 for White to move, no rights and a game's first move."""

_ROOKS = [chess.H1, chess.A1, chess.H8, chess.A8]
_MOVES_A_STEP = 8  # so that 13 values span a game


def encode_position(board: chess.Board) -> NDArray[np.uint8]:
    """[72] The halfmove clock stops at 12, and the move number is kept to within eight."""
    code = np.zeros(LENGTH, np.uint8)
    for square, piece in board.piece_map().items():
        code[square] = piece.piece_type + 6 * (piece.color == chess.BLACK)
    code[TURN] = board.turn == chess.BLACK
    code[RIGHTS] = [board.castling_rights >> rook & 1 for rook in _ROOKS]
    code[PASSANT_FILE] = 0 if board.ep_square is None else 1 + chess.square_file(board.ep_square)
    code[HALFMOVES] = min(board.halfmove_clock, VALUES - 1)
    code[FULLMOVES] = min((board.fullmove_number - 1) // _MOVES_A_STEP, VALUES - 1)
    return code


def encode_boards(boards: Boards) -> NDArray[np.uint8]:
    """[boards, 72] The same for many boards, with the mover as White and the clocks at their start."""
    codes = np.zeros((len(boards), LENGTH), np.uint8)
    for piece in chess.PIECE_TYPES:
        codes[:, :64] += bb.unpack(boards.row(piece)) * np.uint8(piece)
    codes[:, :64] += bb.unpack(boards.row(THEIRS)) * np.uint8(6)
    codes[:, RIGHTS] = bb.unpack(boards.row(CASTLING))[:, _ROOKS]
    codes[:, PASSANT_FILE] = bb.unpack(boards.row(EN_PASSANT))[:, chess.A6 : chess.A7] @ np.arange(1, 9)
    return codes


def decode_position(code: NDArray[np.integer[Any]]) -> chess.Board | None:
    """Just what the tokens say, legal or not; or `None` if one has a value that its place cannot."""
    if code[TURN] > 1 or code[RIGHTS].max() > 1 or code[PASSANT_FILE] > 8 or code.max() >= VALUES:
        return None
    tokens = code.tolist()
    board = chess.Board.empty()
    for square, token in enumerate(tokens[:64]):
        if token:
            board.set_piece_at(square, chess.Piece((token - 1) % 6 + 1, token <= 6))
    board.turn = not tokens[TURN]
    board.castling_rights = sum(right << rook for right, rook in zip(tokens[RIGHTS], _ROOKS, strict=True))
    if tokens[PASSANT_FILE]:
        board.ep_square = chess.square(tokens[PASSANT_FILE] - 1, 5 if board.turn else 2)
    board.halfmove_clock = tokens[HALFMOVES]
    board.fullmove_number = 1 + _MOVES_A_STEP * tokens[FULLMOVES]
    return board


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
