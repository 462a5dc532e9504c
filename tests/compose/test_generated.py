import csv
import runpy
import sys

from chessdiff import Rater, read_puzzles
from chessdiff.data.labels import read_labelled
from tests.support import ROOT

GENERATED = ROOT / "examples" / "generated.csv"


def test_the_training_example_has_distinct_labelled_puzzles():
    assert len({puzzle.board().epd() for puzzle in read_puzzles(GENERATED)}) == 300
    assert all(row.rating for row in read_labelled(GENERATED))


def test_relabelling_keeps_the_puzzles_and_needs_no_stockfish(tmp_path, monkeypatch):
    copy, puzzles = tmp_path / "generated.csv", list(read_puzzles(GENERATED))[:3]
    copy.write_text("FEN,Moves,Rating\n" + "".join(f"{p.fen},{p.uci},1\n" for p in puzzles))
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", "absent")
    monkeypatch.setattr(sys, "argv", ["make_generated.py", str(copy), "--count", "3"])
    runpy.run_path(str(ROOT / "examples" / "make_generated.py"), run_name="__main__")
    assert list(read_puzzles(copy)) == puzzles
    labels = [
        (int(row["Rating"]), row["LabelledBy"]) for row in csv.DictReader(copy.read_text().splitlines())
    ]
    assert labels == [(round(rating.rating), rating.model) for rating in Rater.load().rate(puzzles)]
