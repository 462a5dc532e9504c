"""Short mates, proved by trying every move. Stockfish prunes, and so overlooks some even in a long search."""

from collections.abc import Iterable, Iterator

import chess

PROVABLE = 3
"""The longest mate that is looked for here. Ruling one out takes about as long as solving a puzzle."""


def gives_mate(board: chess.Board, move: chess.Move) -> bool:
    """Whether a legal move mates at once."""
    board.push(move)
    mate = board.is_checkmate()
    board.pop()
    return mate


def mate_in_one(board: chess.Board) -> chess.Move | None:
    """A move that mates at once. Any such move solves a puzzle, so it need not be the only one."""
    return next((move for move in _likely_checks(board) if gives_mate(board, move)), None)


def shortest_mate(board: chess.Board, within: int = PROVABLE) -> tuple[chess.Move, int] | None:
    """A move that forces the fastest mate, and that mate's length, if there is one `within` so many moves."""
    board = board.copy(stack=False)
    if within >= 1 and (key := mate_in_one(board)):
        return key, 1
    for moves in range(2, within + 1):
        refutations: dict[int, chess.Move] = {}
        for key in list(board.legal_moves):
            if _forces_mate(board, key, moves, refutations):
                return key, moves
    return None


def forced_mate_length(board: chess.Board, move: chess.Move, within: int) -> int | None:
    """In how many moves a legal move forces mate, counting itself, if that is `within` so many."""
    if gives_mate(board, move):
        return 1
    return next((moves for moves in range(2, within + 1) if _forces_mate(board, move, moves, {})), None)


def _forces_mate(
    board: chess.Board, move: chess.Move, within: int, refutations: dict[int, chess.Move]
) -> bool:
    """`refutations` has the last defence that worked at each depth, which usually works again."""
    board.push(move)
    try:
        has_reply = False
        for reply in _replies(board, refutations.get(within)):
            has_reply = True
            board.push(reply)
            mated = mate_in_one(board) is not None or (
                within > 2
                and any(_forces_mate(board, one, within - 1, refutations) for one in list(board.legal_moves))
            )
            board.pop()
            if not mated:
                refutations[within] = reply
                return False
        return has_reply or board.is_check()
    finally:
        board.pop()


def _replies(board: chess.Board, first: chess.Move | None) -> Iterator[chess.Move]:
    if first and board.is_legal(first):
        yield first
    yield from (move for move in board.generate_legal_moves() if move != first)


def _likely_checks(board: chess.Board) -> Iterable[chess.Move]:
    """Every legal check, and a few other legal moves. Much quicker than trying them all."""
    king, ours = board.king(not board.turn), board.occupied_co[board.turn]
    assert king is not None
    straight = _rook_attacks(king, board.occupied)
    diagonal = _bishop_attacks(king, board.occupied)
    # What may check from anywhere: a piece that screens one of ours, a promotion, castling and en passant.
    screens = chess.BB_EMPTY
    sliders = _rook_attacks(king, 0) & (board.rooks | board.queens)
    sliders |= _bishop_attacks(king, 0) & (board.bishops | board.queens)
    for slider in chess.scan_forward(sliders & ours):
        between = chess.between(slider, king) & board.occupied
        screens |= between if between.bit_count() == 1 else 0
    seventh = chess.BB_RANK_7 if board.turn == chess.WHITE else chess.BB_RANK_2
    special = screens | board.pawns & (seventh if board.ep_square is None else chess.BB_ALL)
    special |= board.kings if board.castling_rights & ours else 0
    moves = list(board.generate_legal_moves(special)) if special & ours else []
    for pieces, checking in (
        (board.queens, straight | diagonal),
        (board.rooks, straight),
        (board.bishops, diagonal),
        (board.knights, chess.BB_KNIGHT_ATTACKS[king]),
        (board.pawns, chess.BB_PAWN_ATTACKS[not board.turn][king]),
    ):
        if movers := pieces & ours & ~special:
            checks = board.generate_pseudo_legal_moves(movers, checking)
            moves += [move for move in checks if not board.is_into_check(move)]
    return moves


def _rook_attacks(square: chess.Square, occupied: int) -> int:
    along_rank = chess.BB_RANK_ATTACKS[square][chess.BB_RANK_MASKS[square] & occupied]
    return along_rank | chess.BB_FILE_ATTACKS[square][chess.BB_FILE_MASKS[square] & occupied]


def _bishop_attacks(square: chess.Square, occupied: int) -> int:
    return chess.BB_DIAG_ATTACKS[square][chess.BB_DIAG_MASKS[square] & occupied]
