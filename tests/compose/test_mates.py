import random

import chess
import pytest

from chessdiff.compose.solving.mates import _likely_checks, forced_mate_length, shortest_mate


def test_no_check_is_overlooked():
    rng, checks = random.Random(0), 0
    boards = [
        chess.Board("5k2/8/8/8/8/8/8/4K2R w K - 0 1"),
        chess.Board("8/8/8/R2pP2k/8/8/8/4K3 w - d6 0 1"),
        chess.Board("8/2P1k3/8/8/8/8/8/4K3 w - - 0 1"),
        chess.Board("k7/8/8/8/K7/8/8/R7 w - - 0 1"),
    ]
    for _ in range(12):
        board = chess.Board()
        while board.ply() < 120 and not board.is_game_over():
            board.push(rng.choice(list(board.legal_moves)))
            boards.append(board.copy(stack=False))
    for board in boards:
        expected = set(filter(board.gives_check, board.legal_moves))
        assert expected <= set(_likely_checks(board)) <= set(board.legal_moves), board.fen()
        checks += len(expected)
    assert checks > 500


@pytest.mark.parametrize(
    ("fen", "key", "moves"),
    [
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", "a1a6", 2),  # a zugzwang
        ("8/k1P5/2K5/8/8/8/8/8 w - - 0 1", "c7c8r", 2),  # a queen would stalemate
        ("r1b1kb1r/pppp1ppp/5q2/4n3/3KP3/2N3PN/PPP4P/R1BQ1B1R b kq - 0 1", "f8c5", 3),
    ],
)
def test_the_shortest_mate(fen, key, moves):
    board, key = chess.Board(fen), chess.Move.from_uci(key)
    assert shortest_mate(board) == (key, moves)
    assert shortest_mate(board, moves - 1) is None
    assert forced_mate_length(board, key, 3) == moves
    assert board == chess.Board(fen)
