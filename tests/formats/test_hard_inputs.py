"""Real layouts that are easy to misread, against the results that come with them."""

import csv

import pytest

from chessdiff.errors import FormatError
from chessdiff.formats.reading import read_records
from tests.support import shared

FIVE = "03CLd 09dlB 09fDR 0AfyJ 09fzl"
FOUR = "03CLd 09dlB 09fDR 0AfyJ"
AS_EXPECTED = {
    **{f"letters-{name}.pgn": FIVE for name in ("german", "french", "spanish", "dutch", "russian")},
    "tqu-even-line.pgn": "09dlB",
    "puzzlewinner-tag.pgn": "09dlB",
    "chesstempo-no-mate.pgn": "09dlB 09fDR",
    "empty-castling-field.fns": "03CLd 09dlB 09fDR",
    "fen-after-multiline-cell.csv": "03CLd 09dlB 09fDR",
    "three-line-list.txt": FOUR,
    "result-glued-to-move.pgn": "03CLd",
    "same-ids.pgn": FOUR,
    "one-object-per-step.json": FOUR,
}
CLASSICS = ["b3b8 d7b8 d1d8", "d3d8 e8d8 d2g5 d8c7 g5d8"]
FIRST_MOVES = {
    "tqu-setup-and-reply.pgn": "b5b6 h1h5 f3b3",
    "even-lines-with-side-column.csv": "b5b6 e5f3 f3b3",
    "nul-line-ends.epd": "d1d8 b5b6 f3b3",
    "extra-dash.epd": "f3b3 d1d8",
    "spaced-promotion.epd": "f2f1n",
}


def records(name, **options):
    return list(read_records(shared(f"hard-inputs/{name}"), **options))


@pytest.mark.parametrize("name", AS_EXPECTED)
def test_files_that_read_as_expected(name):
    with shared("inputs/expected.csv").open() as file:
        expected = {row["id"]: (row["position"], row["solution"]) for row in csv.DictReader(file)}
    found = records(name)
    assert [(r.puzzle.board().epd(), r.puzzle.uci) for r in found] == [
        expected[key] for key in AS_EXPECTED[name].split()
    ]
    assert len({record.id for record in found}) == len(found)


@pytest.mark.parametrize(
    "name", ["tqu-after-lead-in.pgn", "tqu-whole-game.pgn", "tqu-whole-game-with-fen.pgn"]
)
def test_puzzles_that_start_at_a_mark(name):
    assert [record.puzzle.uci for record in records(name)] == CLASSICS


@pytest.mark.parametrize("name", FIRST_MOVES)
def test_first_moves(name):
    found = records(name)
    assert [record.puzzle.moves[0].uci() for record in found] == FIRST_MOVES[name].split()
    assert {record.warnings for record in found} == {() if name.endswith(".epd") else ("reply_dropped",)}


def test_steps_keep_their_puzzle_s_id():
    assert [record.id for record in records("one-object-per-step.json")] == FOUR.split()


def test_the_dutch_knight():
    name = "dutch-knight-read-as-pawn.pgn"
    assert "f2f3 in English but g1f3 in Dutch" in records(name)[0].error
    assert records(name, language="nl")[0].puzzle.uci == "g1f3 d7d6 d2d4"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lichess-games.ndjson", "games from Lichess.*chessdiff mine"),
        ("chesscom-archive.json", "games from chess.com.*chessdiff mine"),
        ("games.zip", "zip archive of PGN.*chessdiff mine"),
        ("puzzles.db3", "SQLite.*CSV"),
        ("anki-notes.txt", "Anki.*HTML"),
        ("game-and-target.json", "benchmark.*'fen'"),
    ],
)
def test_files_that_are_named_for_what_they_are(name, message):
    with pytest.raises(FormatError, match=message):
        records(name)


def test_chess960():
    assert "Chess960" in records("chess960.csv")[0].error


SOLUTIONS = {
    "03CLd": "b7g2 h1g1 g2d5",
    "09dFg": "d1d8",
    "09dlB": "b5b6 f1a6 e3f4 a6c8 f4g5 b4c3 g5h5",
    "09fDR": "e5f3 g2f3 d6h2 g1h2 d8d4",
    "0AfyJ": "f3b3 d7d5 e5d6 b6c4 b3c4 c8e6 c4e6",
    "Morphy": "a1a6 b7a6 b6b7",
}
THREE = "03CLd 09fDR 0AfyJ"
KEY_MOVES = {
    "played-san-beats-best-move.csv": THREE,
    "played-move-beats-correct-move.csv": THREE,
    "given-answer-beats-best-move.csv": THREE,
    "played-pgn-beats-best-move.csv": THREE,
    "benchmark-expected-and-answer.jsonl": THREE,
    "ranked-candidates.jsonl": "03CLd 09fDR",
}
WHOLE_LINES = {
    "benchmark-nested.jsonl": THREE,
    "board-and-side-apart.csv": "09dFg 09fDR 09dlB",
    "setup-move-key.jsonl": "09dFg 03CLd 09fDR 0AfyJ",
    "several-solution-lines.jsonl": "Morphy 09dFg",
    "position-as-link.csv": THREE,
    "star-for-capture.csv": "Morphy",
}


@pytest.mark.parametrize("name", [*KEY_MOVES, *WHOLE_LINES])
def test_the_solution_is_found_among_other_columns(name):
    length = 4 if name in KEY_MOVES else None
    assert [(record.id, record.puzzle.uci, record.warnings) for record in records(f"0.2.0/{name}")] == [
        (key, SOLUTIONS[key][:length], ()) for key in (KEY_MOVES | WHOLE_LINES)[name].split()
    ]


def test_an_even_line_alone_is_in_doubt():
    assert "give --first-move solver or" in records("0.2.0/even-line-alone.csv")[0].error
