import json

from chessdiff.compose import summarize
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Mined, Rating
from chessdiff.rating.stream import as_mined
from tests.support import LEGAL_FEN, LEGAL_MOVES

PUZZLE, ENTRY = Puzzle.parse(LEGAL_FEN, LEGAL_MOVES), Record("week.pgn", 1, "week-1")


def result(kind, rating, *themes, point="win"):
    rated = Rating(rating, rating, rating, PUZZLE, "lite", themes)
    return as_mined(rated, Mined(kind=kind, point=point))


def test_tactics_are_counted_by_theme_and_band():
    summary = summarize(
        [
            result("found", 1199.4, "fork", "pin"),
            result("missed", 1199.6, "fork"),
            result("missed", 1599, "skewer"),
            result("allowed", 700, "hangingPiece", point="free_piece"),
            result("allowed", 800, point="free_piece"),
            result("unplayed", 2000, "pin"),
            Rating.failed(ENTRY.amended(error="line 1: illegal move")),
        ]
    )
    data = json.loads(json.dumps(summary.to_dict()))
    assert data["total"] == {"found": 1, "missed": 2, "allowed": 2}
    by_band = {band: list(counts.values()) for band, counts in data["by_band"].items()}
    assert by_band == {"400-799": [0, 0, 1], "800-1199": [1, 0, 1], "1200-1599": [0, 2, 0]}
    assert data["weakest"] == ["hangingPiece", "skewer"]
    assert ["fork", "1", "1", "0"] in [line.split() for line in str(summary).splitlines()]


def test_no_tactics_make_one_line():
    assert str(summarize([])) == "0 found, 0 missed, 0 allowed"
