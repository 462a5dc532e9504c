"""The array rules against python-chess."""

import chess
import numpy as np
import pytest

from chessdiff.encoding.boards import EN_PASSANT
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.material import exchange_gain
from tests.support import random_puzzles

SPECIAL = [
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",  # both castlings
    "r3k2r/8/8/8/8/5r2/8/R3K2R w KQkq - 0 1",  # not across an attacked square
    "r3k2r/8/8/8/8/8/4R3/R3K3 b Qkq - 0 1",  # not out of check
    "1r2k3/8/8/8/8/8/8/R3K3 w Q - 0 1",  # the rook may cross an attacked square
    "8/8/8/K2pP2r/8/8/8/7k w - d6 0 1",  # en passant would bare the king
    "8/8/8/2k5/3Pp3/8/8/4K3 b - d3 0 1",  # en passant takes the checker
    "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 1",  # promotions
    "7k/5Q2/6K1/8/8/8/8/8 w - - 0 1",  # several mates
]


@pytest.fixture(scope="module")
def boards():
    special = [chess.Board(fen) for fen in SPECIAL]
    return special + [puzzle.board() for puzzle in random_puzzles(400, seed=1)]


def unrolled(boards):
    return Lines(Packed.from_lines([(board.fen(en_passant="fen"), []) for board in boards]))


def test_legal_moves_and_their_effects_equal_python_chess(boards):
    legal = unrolled(boards).legal
    mates = legal.mates(np.ones(len(legal.board), bool))
    moves, children = [[] for _ in boards], []
    for n, index in enumerate(legal.board):
        board = boards[index].copy()
        flip = 0 if board.turn else 56
        origin, target = int(legal.moves.origin[n]) ^ flip, int(legal.moves.target[n]) ^ flip
        move = chess.Move(origin, target, int(legal.moves.promotion[n]) or None)
        moves[index].append(move.uci())
        assert bool(legal.captured[n]) == board.is_capture(move)
        board.push(move)
        assert (legal.checks[n], mates[n]) == (board.is_check(), board.is_checkmate())
        assert bool(legal.after.row(EN_PASSANT)[n]) == board.has_pseudo_legal_en_passant()
        children.append(board)
    assert [sorted(found) for found in moves] == [sorted(m.uci() for m in b.legal_moves) for b in boards]
    np.testing.assert_array_equal(legal.after.bits[1:], unrolled(children).boards.bits[1:])
    assert mates.any()


def test_attackers_equal_python_chess(boards):
    white = [board if board.turn else board.mirror() for board in boards[:60]]
    ours = unrolled(white).boards
    for square in chess.SQUARES:
        expected = [b.attackers_mask(True, square) | b.attackers_mask(False, square) for b in white]
        assert ours.attackers(np.full(len(white), square)).tolist() == expected


@pytest.mark.parametrize(
    ("fen", "won"),
    [
        ("4k3/8/8/3r4/8/8/3R4/4K3 w - -", 5),  # loose
        ("4k3/8/4p3/3n4/8/8/3R4/4K3 w - -", 0),  # a rook for a knight is declined
        ("3rk3/8/8/3n4/8/8/3R4/3RK3 w - -", 3),  # the second rook joins through the first
        ("4k3/8/4p3/3q4/4P3/8/8/4K3 w - -", 8),
        ("4k3/8/4p3/3p4/3K4/8/8/8 w - -", 0),  # a king cannot take what is defended
    ],
)
def test_exchange_on_d5(fen, won):
    assert exchange_gain(unrolled([chess.Board(fen)]).boards, np.array([chess.D5])).tolist() == [won]
