"""Made-up results, for testing what shows them."""

from dataclasses import replace

import chess

from chessdiff.attempts.rated import with_columns
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating, Temptation
from tests.support import LEGAL_FEN, LEGAL_MOVES

LEGAL = Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)
BLACK_TO_MOVE = Puzzle.parse("3r2k1/5ppp/8/8/8/8/R4PPP/6K1 w - - 0 1", "Ra7 Rd1#")
TEMPTATIONS = (Temptation(chess.Move.from_uci("e5f7"), 0.4), Temptation(chess.Move.from_uci("e1d1"), 0.1))


def rating_of(points=1200.4, puzzle=LEGAL, **changes):
    chances = (0.25, *[0.8] * (len(puzzle.moves) // 2))
    rating = Rating(points, points - 200, points + 200, puzzle, "toy@12345678", ("mateIn2", "short"), chances)
    return replace(rating, **changes)


def rated(name="a", points=1200.4, puzzle=LEGAL, *, warnings=(), extra=None, line=2, **entry):
    record = Record("in.csv", line, name, **entry, puzzle=puzzle, warnings=warnings, rule="mate")
    return with_columns(rating_of(points, puzzle).of_record(record), extra or {})


def failed(name="bad", cause="no moves", *, line=3, **entry):
    return Rating.failed(Record("in.csv", line, name, **entry, error=f"line {line}: {cause}"))
