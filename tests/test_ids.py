"""A puzzle's id does not depend on its place, its file or the command, and a shared one is named."""

import csv
import io
import re

import pytest
from typer.testing import CliRunner

from chessdiff import Puzzle, Rater
from chessdiff.cli.main import app
from chessdiff.formats import read_records
from tests.results import LEGAL
from tests.support import LEGAL_FEN, LEGAL_MOVES, random_puzzles

PUZZLES = random_puzzles(300)
A, B, C = (f"{one.fen},{one.uci}" for one in PUZZLES[:3])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def ids(*arguments):
    return [row["id"] for row in csv.DictReader(io.StringIO(run(*arguments, "--format=csv").stdout))]


def read_ids(text):
    return [record.id for record in read_records(io.BytesIO(text.encode()))]


def test_an_id_is_the_same_in_every_release():
    assert LEGAL.id == "r4kqkz4kgq"


def test_an_id_goes_by_the_position_and_the_first_move_alone():
    placement = LEGAL_FEN.rsplit(" ", 2)[0]
    assert Puzzle.parse(f"{placement} 9 40", "Bxf7+").id == LEGAL.id
    others = Puzzle.parse(LEGAL_FEN, "Kxd1"), Puzzle.parse(LEGAL_FEN.replace("KQkq", "KQk"), LEGAL_MOVES)
    assert LEGAL.id not in [other.id for other in others]


def test_ids_differ_and_are_text_to_a_spreadsheet():
    assert len({one.id for one in PUZZLES}) == len({(one.board().epd(), one.moves[0]) for one in PUZZLES})
    assert all(re.fullmatch("[a-z][a-z2-9]{8}[a-z]", one.id) for one in PUZZLES)
    assert not set("aeiouy") & set("".join(one.id for one in PUZZLES))


def test_an_id_is_the_same_wherever_the_puzzle_stands_and_however_it_is_rated(folder):
    (folder / "week.csv").write_text(f"fen,moves\n{A}\n{LEGAL_FEN},{LEGAL_MOVES}\n")
    assert ids("rate", "week.csv") == [PUZZLES[0].id, LEGAL.id]
    assert (
        ids("rate", "--fen", LEGAL_FEN, "--moves", LEGAL_MOVES)
        == [Rater.load().rate([LEGAL])[0].id]
        == [LEGAL.id]
    )
    for name in "rated.csv", "rated.jsonl", "rated.pgn":
        run("rate", "week.csv", "-o", name)
        assert ids("rate", name) == [PUZZLES[0].id, LEGAL.id]


def test_attempts_stay_with_their_puzzle_when_a_row_is_inserted(folder):
    (folder / "log.csv").write_text(f"player,puzzle,solved\nAnn,{PUZZLES[1].id},1\n")
    (folder / "week.csv").write_text(f"fen,moves\n{C}\n{A}\n{B}\n")
    run("rate", "week.csv", "-o", "rated.csv")
    rows = csv.DictReader(
        io.StringIO(run("update", "rated.csv", "--attempts=log.csv", "--format=csv").stdout)
    )
    assert [row["attempts"] for row in rows] == ["0", "0", "1"]


def test_people_see_a_title_beside_the_id(folder):
    (folder / "week.csv").write_text(f"fen,moves\n{A}\n")
    for name in "rated.csv", "rated.pgn":
        run("rate", "week.csv", "-o", name)
    for name, title in ("week.csv", "week-1"), ("rated.pgn", "week-1"):
        row = run("rate", name).stdout.splitlines()[1]
        assert row.startswith(f"{title} ") and PUZZLES[0].id in row
    assert "week-1" in run("rate", "week.csv", "--format=html").stdout
    assert "week.csv, line 2" in run("update", "rated.csv").stdout


def test_a_shared_name_is_followed_by_each_puzzle_s_id_in_any_order():
    a, b = (f"Fork {one.id}" for one in PUZZLES[:2])
    assert read_ids(f"name,fen,moves\nFork,{A}\nPin,{C}\nFork,{B}\nPin,{C}\n") == [a, "Pin", b, "Pin"]
    assert read_ids(f"name,fen,moves\nFork,{B}\nFork,{A}\n") == [b, a]


def test_a_name_that_comes_again_much_later_is_still_told_apart(monkeypatch):
    monkeypatch.setattr("chessdiff.formats.reading._IDS_AHEAD", 1)
    assert read_ids(f"id,fen,moves\nx,{A}\ny,{C}\nx,{B}\n") == ["x", "y", f"x {PUZZLES[1].id}"]


def test_a_key_that_two_puzzles_share_is_named_in_one_file_or_across_files(folder):
    (folder / "keys.csv").write_text(f"PuzzleId,FEN,Moves\nk,{A}\nk,{B}\n")
    assert "keys.csv: line 3: 'k' is also the id of keys.csv: line 2" in run("rate", "keys.csv").stderr
    for name, puzzle in ("a", A), ("b", B):
        (folder / f"{name}.csv").write_text(f"id,fen,moves\n1,{puzzle}\n")
    assert "b.csv: line 2: '1' is also the id of a.csv: line 2" in run("rate", "a.csv", "b.csv").stderr
    assert "also the id" not in run("rate", "a.csv", "a.csv").stderr
