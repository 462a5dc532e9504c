import chess
import numpy as np
import pytest

from chessdiff.encoding.position_code import decode_position, encode_position
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import POSITION_CODE, Featurizer, View
from chessdiff.puzzle import Puzzle
from tests.support import random_puzzles

EN_PASSANT = "rnbqk2r/ppp1pppp/8/8/2Pp4/8/PP1PPPPP/RNBQKBNR b Qk c3 0 9"


def test_the_layout():
    code = encode_position(chess.Board(EN_PASSANT)).tolist()
    assert code[:8] == [4, 2, 3, 5, 6, 3, 2, 4]
    assert code[56:] == [10, 8, 9, 11, 12, 0, 0, 10, 1, 0, 1, 1, 0, 3, 0, 1]
    assert decode_position(np.array(code)).fen() == EN_PASSANT


def test_positions_come_back():
    for puzzle in random_puzzles(50):
        assert decode_position(encode_position(puzzle.board())).epd() == puzzle.board().epd()


def test_long_clocks_are_capped():
    board = decode_position(encode_position(chess.Board("4k3/8/8/8/8/8/8/4K2R w - - 99 300")))
    assert (board.halfmove_clock, board.fullmove_number) == (12, 97)


@pytest.mark.parametrize("use_setup_move", [False, True])
def test_the_input_is_the_solvers_position_turned_to_white(use_setup_move):
    puzzles = random_puzzles(50) + [Puzzle.parse(EN_PASSANT, "dxc3")] * (not use_setup_move)
    [inputs] = Featurizer(make_recipe([POSITION_CODE], view=View(use_setup_move=use_setup_move)))(puzzles)
    boards = [puzzle.board() if puzzle.board().turn else puzzle.board().mirror() for puzzle in puzzles]
    assert inputs[POSITION_CODE].tolist() == [
        encode_position(chess.Board(one.epd())).tolist() for one in boards
    ]


def test_nothing_is_repaired():
    code = encode_position(chess.Board())
    code[chess.H1] = 0
    board = decode_position(code)
    assert board.castling_rights & chess.BB_H1
    assert not board.is_valid()


@pytest.mark.parametrize(("place", "value"), [(0, 13), (64, 2), (66, 2), (69, 9)])
def test_a_token_out_of_place_is_no_position(place, value):
    code = encode_position(chess.Board())
    code[place] = value
    assert decode_position(code) is None
