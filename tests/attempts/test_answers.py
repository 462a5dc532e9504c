"""Marking what a player wrote against the solution."""

import pytest

from chessdiff import Puzzle
from chessdiff.attempts.answers import is_correct, mark

MORPHY = Puzzle.parse("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "Ra6 bxa6 b7#")
TWO_MATES = Puzzle.parse("6k1/5ppp/8/8/8/8/5PPP/2RR2K1 w - -", "Rd8#")
BACK_RANK = Puzzle.parse("2r3k1/5ppp/8/8/8/8/3R1PPP/3R2K1 w - -", "Rd8+ Rxd8 Rxd8#")
SLOW_MATE = Puzzle.parse("6k1/5ppp/8/8/8/8/5PPP/2RR2K1 w - -", "Rd7 Kh8 Rd8#")


@pytest.mark.parametrize(
    ("puzzle", "answer", "expected"),
    [
        (MORPHY, "1. Ra6! bxa6 2. b7#", "right"),
        (MORPHY, "a1a6 b7a6 b6b7", "right"),
        (MORPHY, "Ra6, b7", "right"),
        (MORPHY, "Ra6", "right_so_far"),
        (MORPHY, "**ra6**", "right_so_far"),
        (MORPHY, "Ra6 bxa6", "right_so_far"),
        (MORPHY, "Ra6 and wins", "right_so_far"),
        (MORPHY, "Ra6 Bd6 Rxa7#", "right_so_far"),
        (MORPHY, "Ra6 bxa6 Kd7", "wrong"),
        (MORPHY, "Ra6 bxa6 Qb7", "wrong"),
        (MORPHY, "Ra6 Kd7", "wrong"),
        (MORPHY, "Rxa7+", "wrong"),
        (MORPHY, "Qh8", "unreadable"),
        (MORPHY, "no idea (sorry", "unreadable"),
        (MORPHY, "", "unreadable"),
        (TWO_MATES, "Rc8#", "right"),
        (TWO_MATES, "Rd8 Kh7", "right"),
        (TWO_MATES, "Rc7#", "wrong"),
        (SLOW_MATE, "Rc8", "right"),
        (SLOW_MATE, "Rd7 Kh8 Rc8", "right"),
        (BACK_RANK, "Rd8+ Rxd8#", "right"),
        (BACK_RANK, "Rd8+ Rxd8 Rxd8#", "right"),
        (BACK_RANK, "Rd8+ Rxd8 Re1", "wrong"),
    ],
)
def test_an_answer_is_marked(puzzle, answer, expected):
    assert mark(puzzle, answer) == expected
    assert is_correct(puzzle, answer) == expected.startswith("right")
