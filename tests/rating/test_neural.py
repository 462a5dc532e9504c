"""A model sorts its puzzles into groups by length, and each must come back with its own answers."""

import pytest

from chessdiff import Rater
from tests.support import random_puzzles


def test_a_long_mixed_list_is_rated_as_each_puzzle_alone():
    rater, puzzles = Rater.load("lite"), random_puzzles(100, seed=3)
    for together, puzzle in zip(rater.rate(puzzles), puzzles, strict=True):
        [alone] = rater.rate([puzzle])
        assert together.puzzle is puzzle
        assert (together.rating, together.high) == pytest.approx((alone.rating, alone.high), abs=1)
        assert together.chances == pytest.approx(alone.chances, abs=1e-3)
        assert len(together.chances) == (len(puzzle.moves) + 1) // 2
