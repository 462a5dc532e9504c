import csv
import io
import json

import chess.pgn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chessdiff.formats.reading import read_records
from chessdiff.formats.writing.pgn import write_pgn
from chessdiff.formats.writing.tables import write_csv, write_ints, write_jsonl
from chessdiff.rating.result import Rating
from tests.results import LEGAL, TEMPTATIONS, failed, rated, rating_of
from tests.support import LEGAL_FEN, random_puzzles

GAME = f"""[Event "Club \\"night\\""]
[Annotator "Zoë"]
[FEN "{LEGAL_FEN}"]

{{ Look at f7.
[%csl Gf7] }} 6. Bxf7+! (6. Kxd1 $2 dxe5) Ke7 7. Nd5# 1-0"""


def written(write, *results, **settings):
    file = io.StringIO()
    write(results, file, **settings)
    return file.getvalue()


def csv_rows(*results, **settings):
    return list(csv.DictReader(io.StringIO(written(write_csv, *results, **settings))))


def games_of(text):
    file = io.StringIO(text)
    return list(iter(lambda: chess.pgn.read_game(file), None))


def test_a_row_s_fields():
    good, bad = map(json.loads, written(write_jsonl, rated(warnings=("pv_cut",)), failed()).splitlines())
    assert good == {
        **{"id": "a", "fen": LEGAL_FEN, "moves": "c4f7 e8e7 c3d5", "rating": 1200, "low": 1000, "high": 1400},
        **{"model": "toy@12345678", "warnings": ["pv_cut"], "error": None, "themes": ["mateIn2", "short"]},
        **{
            "chances": [0.25, 0.8],
            "rule": "mate",
            "file": "in.csv",
            "file_line": 2,
            "temptations": [],
            "setup": None,
            "chances_estimated": False,
        },
    }
    assert list(bad) == list(good)
    assert (bad["rating"], bad["error"]) == (None, "line 3: no moves")


def test_json_lines_carry_the_tempting_moves_and_read_back_without_them(tmp_path):
    result = rating_of(temptations=(TEMPTATIONS[0], None)).of_record(rated().record)
    row = json.loads(text := written(write_jsonl, result))
    assert row == result.to_dict()
    wrong, none = row["temptations"]
    assert (wrong["move"], wrong["chance"], none) == ("e5f7", 0.4, None)
    assert [record.puzzle for record in read_back(tmp_path, text)] == [LEGAL]


def test_csv_has_the_same_fields_and_a_header_even_when_empty():
    [row] = csv_rows(rated())
    assert [*row, "temptations", "setup", "chances_estimated"] == list(
        json.loads(written(write_jsonl, rated()))
    )
    assert (row["rating"], row["themes"], row["error"]) == ("1200", "mateIn2 short", "")
    assert written(write_csv) == ",".join(row) + "\n"


def test_extra_fields_survive_a_bad_first_record():
    rows = csv_rows(failed(), rated(extra={"ply": 11}), failed(), rated(extra={"ply": 12}))
    assert [row["ply"] for row in rows] == ["", "11", "", "12"]
    assert '[ChessdiffGameUrl "x"]' in written(write_pgn, rated(extra={"game_url": "x"}))


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_pgn])
def test_rows_are_written_as_they_arrive(write):
    file = io.StringIO()

    def rows():
        yield rated("first")
        assert "first" in file.getvalue()
        yield rated("second")

    write(rows(), file)
    assert "second" in file.getvalue()


def test_kept_columns_lose_nothing():
    first = rated(columns={"Rating": "1624", "input_rating": "x", "Popularity": "-12"})
    one, two = csv_rows(first, failed(columns={"Note": "a\nb"}), keep_columns=True)
    assert (one["rating"], one["input_Rating"], one["input_input_rating"]) == ("1200", "1624", "x")
    assert (one["Popularity"], one["Note"], two["Note"]) == ("-12", "", "a\nb")
    assert "Popularity" not in csv_rows(first)[0]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =A1", "\t=A1", "\n=A1"])
def test_no_cell_runs_as_a_formula(text):
    [row] = csv_rows(rated(text, columns={text: text}), keep_columns=True)
    assert row["id"] == row[f"'{text}"] == f"'{text}"


@given(st.text(st.sampled_from('a"\\[]{};,%\n\r\t\x00\x1b\x9b\u2028\ud800é'), min_size=1, max_size=12))
def test_any_id_stays_inside_its_record(name):
    results = rated(name), failed(name, name)
    for write in (write_csv, write_jsonl, write_pgn):
        text = written(write, *results)
        assert text.replace("\n", "").replace("\t", "").isprintable()
    assert [row["rating"] for row in csv_rows(*results)] == ["1200", ""]
    assert [json.loads(line)["id"] for line in written(write_jsonl, *results).splitlines()] == [name, name]
    good, bad = games_of(written(write_pgn, *results))
    assert tuple(good.mainline_moves()) == LEGAL.moves
    assert "ChessdiffError" in bad.headers


def test_a_pgn_keeps_its_own_text(tmp_path):
    text = rewritten(tmp_path, GAME)
    tags, movetext = GAME.split("\n\n")
    assert set(tags.splitlines()) <= set(text.splitlines())
    assert '[ChessdiffRating "1200"]\n' in text
    assert str(games_of(text)[0].next()) == str(games_of(GAME)[0].next())
    assert movetext[: movetext.index("}")] in text


def test_rating_a_pgn_again_replaces_the_rating(tmp_path):
    [record] = read_back(tmp_path, GAME)
    once = written(write_pgn, rating_of(900, warnings=("pv_cut",), rescaled=True).of_record(record))
    assert rewritten(tmp_path, once) == rewritten(tmp_path, GAME)


def test_a_cut_off_game_does_not_swallow_the_next(tmp_path):
    text = rewritten(tmp_path, GAME[: GAME.index("at f7")]) + rewritten(tmp_path, GAME)
    assert "Look" in text.split("[Event")[1]
    assert [tuple(game.mainline_moves()) for game in games_of(text)] == [(), LEGAL.moves]


def test_ints_are_whole_points():
    assert written(write_ints, rated(points=899.6), rated()) == "900\n1200\n"


def read_back(tmp_path, text, **settings):
    (path := tmp_path / "puzzles").write_text(text, encoding="utf-8")
    return list(read_records(path, **settings))


def rewritten(tmp_path, text):
    results = (
        rating_of(puzzle=one.puzzle).of_record(one) if one.puzzle else Rating.failed(one)
        for one in read_back(tmp_path, text)
    )
    return written(write_pgn, *results)


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_pgn])
def test_output_reads_back_as_the_same_puzzles(tmp_path, write):
    puzzles = random_puzzles(40)
    results = [rated(f'0{n} "x", y', puzzle=puzzle) for n, puzzle in enumerate(puzzles)]
    bad, *records = read_back(
        tmp_path, written(write, failed(cause=f"illegal move in {LEGAL_FEN}"), *results)
    )
    assert (bad.id, bad.puzzle) == ("bad", None)
    assert [(one.puzzle.fen, one.puzzle.moves) for one in records] == [
        (one.fen, one.moves) for one in puzzles
    ]
    assert [one.id for one in records] == [result.id for result in results]
    assert not any(one.warnings for one in records)


@pytest.mark.parametrize(
    "layout",
    [GAME.replace("\n\n", "\n"), GAME.replace("\n\n", " ").replace("]\n", "] "), GAME.replace("\n", "\r\n")],
)
def test_a_pgn_in_any_layout_gets_its_tags_before_its_moves(tmp_path, layout):
    [record] = read_back(tmp_path, rewritten(tmp_path, layout))
    assert (record.puzzle, record.columns["ChessdiffRating"], record.warnings) == (LEGAL, "1200", ())


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_a_kept_solution_does_not_displace_the_rated_one(tmp_path, write):
    [record] = read_back(tmp_path, f"position,solution\n{LEGAL_FEN},Bxf7+ Ke7\n", first_move="solver")
    text = written(write, rating_of(puzzle=record.puzzle).of_record(record), keep_columns=True)
    assert [one.puzzle for one in read_back(tmp_path, text)] == [record.puzzle]


def test_a_cut_off_game_does_not_read_back_as_a_shorter_puzzle(tmp_path):
    whole, stump = read_back(tmp_path, rewritten(tmp_path, f"{GAME}\n\n{GAME[: GAME.index(' (6.')]}"))
    assert (whole.puzzle, stump.puzzle) == (LEGAL, None)


def test_a_line_that_stockfish_changed_replaces_the_old_one(tmp_path):
    [short] = read_back(tmp_path, GAME.replace(" Ke7 7. Nd5#", ""))
    result = rated(warnings=("line_extended",), pgn=short.pgn, columns=short.columns)
    [record] = read_back(tmp_path, text := written(write_pgn, result))
    assert (record.puzzle, record.columns["Annotator"]) == (LEGAL, "Zoë")
    assert "( Look at f7. [ %csl Gf7] ) 6. Bxf7+! (6. Kxd1 $2 dxe5) 1-0 }" in text


def test_a_kept_game_remembers_that_the_opponent_moves_first(tmp_path):
    [record] = read_back(tmp_path, GAME.replace(" 7. Nd5# 1-0", " *"), first_move="opponent")
    [again] = read_back(tmp_path, written(write_pgn, rating_of(puzzle=record.puzzle).of_record(record)))
    assert (again.puzzle, again.puzzle.uci) == (record.puzzle, "e8e7")
