"""A model sorts its puzzles into groups by length, and each must come back with its own answers."""

from dataclasses import replace

import numpy as np
import pytest

from chessdiff import Puzzle, Rater
from chessdiff.bundle import Bundle
from chessdiff.features.manifest import Calibration
from chessdiff.rating.neural import NeuralModel
from tests.support import LEGAL_FEN, LEGAL_MOVES, random_puzzles


def test_a_long_mixed_list_is_rated_as_each_puzzle_alone():
    rater, puzzles = Rater.load("lite"), random_puzzles(100, seed=3)
    for together, puzzle in zip(rater.rate(puzzles), puzzles, strict=True):
        [alone] = rater.rate([puzzle])
        assert together.puzzle is puzzle
        assert (together.rating, together.high) == pytest.approx((alone.rating, alone.high), abs=1)
        assert together.chances == pytest.approx(alone.chances, abs=1e-3)
        assert len(together.chances) == (len(puzzle.moves) + 1) // 2


def test_a_theme_needs_more_than_an_even_chance_and_the_likeliest_comes_first():
    model = NeuralModel(Bundle.open("lite"), 1)
    assert model._themes(np.array([[0.5, 0.51, 0.49, 0.9]])) == [(model.themes[3], model.themes[1])]


def test_a_key_move_has_a_range_of_its_own():
    rater = Rater.load("lite")
    [model] = rater._models
    model.manifest = replace(model.manifest, key_move_calibration=Calibration(low=0, high=0))
    key_move, whole = rater.rate([Puzzle.parse(LEGAL_FEN, moves) for moves in ("Bxf7+", LEGAL_MOVES)])
    assert key_move.low == key_move.rating == key_move.high
    assert whole.low < whole.rating < whole.high
