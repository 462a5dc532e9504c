"""`chessdiff update`, as people use it week after week. The rated rows are made up, so no model runs."""

import csv
import io
import json
from dataclasses import replace
from datetime import datetime

import chess
import pyarrow
import pytest
from openpyxl import Workbook
from pyarrow import parquet
from typer.testing import CliRunner

from chessdiff.attempts import Tracker, updating
from chessdiff.attempts.rated import with_columns
from chessdiff.cli.main import app
from chessdiff.cli.output import write_results
from chessdiff.formats.records import Record
from chessdiff.rating.result import Rating, Temptation
from tests.support import random_puzzles

PUZZLES = random_puzzles(20)
HEADER = "player,puzzle,solved\n"
WEEK_1 = "Ann,p0,1\nAnn,p1,1\nAnn,p2,0\nBo Li,p0,1\nBo Li,p1,0\n"
WEEK_2 = "Ann,p3,1\nBo Li,p1,1\nBo Li,p2,0\nZoë:2%,p0,0\n"


def result(index, name=None, extra=None, **changes):
    puzzle, rating = PUZZLES[index], 800 + 50 * index
    themes = ("fork", "pin") if index % 2 else ("skewer",)
    predicted = Rating(rating, rating - 240, rating + 290, puzzle, "lite@1234", themes=themes)
    record = Record("book.pgn", index + 1, name or f"p{index}", puzzle=puzzle, rule="format")
    return with_columns(replace(predicted, **changes).of_record(record), extra or {})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_results(map(result, range(20)), output=tmp_path / "rated.csv")
    for name, rows in ("week1", WEEK_1), ("week2", WEEK_2), ("both", WEEK_1 + WEEK_2):
        (tmp_path / f"{name}.csv").write_text(HEADER + rows, encoding="utf-8")
    return tmp_path


def run(line, *more, code=0, stdin=None):
    done = CliRunner().invoke(app, ["update", *line.split(), *more], input=stdin, catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


def text(line, **settings):
    return run(f"{line} --format csv", **settings).stdout


def rows(csv_text, key="id"):
    return {row[key]: row for row in csv.DictReader(io.StringIO(csv_text))}


def test_rows_are_updated_as_in_python(folder):
    after = rows(text("rated.csv --attempts week1.csv --players players.csv"))
    before = rows((folder / "rated.csv").read_text())
    tracker = Tracker({f"p{index}": result(index) for index in range(20)})
    for player, puzzle, solved in csv.reader(io.StringIO(WEEK_1)):
        tracker.add(player, puzzle, solved == "1")
    assert list(after) == list(before)
    for name, row in after.items():
        expected = tracker.puzzle(name)
        for field in ("rating", "low", "high"):
            assert int(row[field]) == round(getattr(expected, field))
            assert row[f"predicted_{field}"] == before[name].pop(field)
        assert before[name].items() <= row.items()
    assert (after["p0"]["attempts"], after["p0"]["solved"], after["p9"]["attempts"]) == ("2", "2", "0")
    assert int(after["p0"]["rating"]) < 800 and int(after["p2"]["rating"]) > 900
    assert (after["p9"]["glicko_rating"], after["p9"]["glicko_deviation"]) == ("1250", "207")
    players = rows((folder / "players.csv").read_text(), "player")
    assert int(players["Ann"]["rating"]) == round(tracker.player("Ann").rating)
    assert (players["Bo Li"]["attempts"], players["Bo Li"]["solved"]) == ("2", "1")


@pytest.mark.parametrize("stored", ["once.csv", "once.jsonl"])
def test_nothing_is_counted_twice_or_lost(folder, stored):
    once = text("rated.csv --attempts week1.csv")
    both = text("rated.csv --attempts both.csv --players both-players.csv")
    assert once != both
    run(f"rated.csv --attempts week1.csv -o {stored}")
    assert text("rated.csv --attempts week1.csv week1.csv") == once
    assert text(f"{stored} --attempts week1.csv") == once
    assert text(stored) == once
    assert text(f"{stored} --attempts both.csv") == both
    assert text(f"{stored} --attempts week2.csv --players players.csv") == both
    assert (folder / "players.csv").read_bytes() == (folder / "both-players.csv").read_bytes()
    assert text("rated.csv --attempts week1.csv week2.csv --attempts week1.csv") == both
    assert text(f"{stored} --restart --attempts week2.csv") == text("rated.csv --attempts week2.csv")
    totals = run(f"{stored} --attempts both.csv").stderr
    assert "First attempts: 8 (3 new). Players: 3. Rows that were repeats or counted before: 6." in totals


def test_a_stored_history_of_version_1_reads(folder):
    added = {"attempts": 2, "predicted_rating": 1000, "predicted_low": 700, "predicted_high": 1300}
    stored = result(0, extra=added | {"history": "v1 lite@1234 Ann:1 Bo%20Li:0:1250:1772384531.25"})
    write_results([stored], output=folder / "old.csv")
    row = rows(text("old.csv --players players.jsonl"))["p0"]
    assert (row["history"], row["predicted_rating"]) == (stored.added_fields()["history"], "1000")
    ann, bo = map(json.loads, (folder / "players.jsonl").read_text().splitlines())
    assert (ann["player"], ann["solved"], bo["player"]) == ("Ann", 1, "Bo Li")
    assert 1200 < bo["rating"] < 1250


@pytest.mark.parametrize(("old", "new", "cause"), [("v1 ", "v2 ", "reads v1"), ("Ann:1", "Ann:", "damaged")])
def test_a_damaged_history_stops_the_run(folder, old, new, cause):
    (folder / "bad.csv").write_text(text("rated.csv --attempts week1.csv").replace(old, new))
    assert cause in run("bad.csv --attempts week2.csv", code=2).stderr
    assert text("bad.csv --restart --attempts both.csv") == text("rated.csv --attempts both.csv")


def test_a_row_that_lost_its_prediction_stops_the_run(folder):
    (folder / "bad.csv").write_text(text("rated.csv --attempts week1.csv").replace("predicted_", "old_"))
    assert "puzzle 'p0': predicted_rating is ''" in run("bad.csv --attempts week1.csv", code=2).stderr


def test_attempts_that_cannot_be_carried_are_told_of(monkeypatch):
    monkeypatch.setattr(updating, "LONGEST", 20)
    assert "too many attempts to carry" in run("rated.csv --attempts week1.csv -o once.csv").stderr
    assert "lacks its earlier attempts" in run("once.csv --attempts week2.csv").stderr
    assert text("once.csv --attempts both.csv") == text("rated.csv --attempts both.csv")


def test_rows_rated_anew_start_from_the_new_prediction(folder):
    old = rows(text("rated.csv --attempts week1.csv"))["p0"]
    kept = {name: old[name] for name in list(old)[list(old).index("attempts") :]}
    write_results([result(0, extra=kept, rating=900, model="best@5678")], output=folder / "anew.csv")
    new = rows(text("anew.csv"))["p0"]
    assert (new["predicted_rating"], new["attempts"]) == ("900", "2")


def test_new_puzzles_can_be_appended(folder):
    write_results(map(result, range(3)), output=folder / "old.jsonl")
    write_results(map(result, range(3, 20)), output=folder / "new.jsonl")
    old = run("old.jsonl --attempts week1.csv --format jsonl").stdout
    (folder / "all.jsonl").write_text(old + (folder / "new.jsonl").read_text())
    assert text("all.jsonl --attempts week2.csv") == text("rated.csv --attempts both.csv")
    (folder / "all.jsonl").write_text(old + json.dumps(result(9, "p0").to_dict()))
    assert "2 different puzzles, so its earlier attempts do not count" in run("all.jsonl").stderr


def test_typed_cells_read_as_their_text(folder):
    times = [datetime(2026, 3, 1, 17, 2), datetime(2026, 3, 1, 9)]
    columns = {"player": [7, 7], "puzzle": ["p0"] * 2, "solved": [True, False], "time": times}
    columns["player_rating"] = [None, 900.0]
    parquet.write_table(pyarrow.table(columns), folder / "log.parquet")
    book = Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "log.xlsx")
    for log in ("log.parquet", "log.xlsx"):
        assert rows(text(f"rated.csv --attempts {log}"))["p0"]["history"].endswith(" 7:0:900:1772355600")


def test_json_rows_come_back_whole(folder):
    moves = (len(PUZZLES[0].moves) + 1) // 2
    tempting = (Temptation(chess.Move.from_uci("a2a3"), 0.25), *[None] * (moves - 1))
    extra = {"ply": 23, "found": False, "code": "007", "attempts": "mine"}
    own = result(0, extra=extra, chances=(0.5,) * moves, temptations=tempting, warnings=("long_line",))
    write_results([own], output=folder / "rated.jsonl")
    before = json.loads((folder / "rated.jsonl").read_text())
    before["input_attempts"] = before.pop("attempts")
    assert before["setup"] and before.items() <= json.loads(run("rated.jsonl --format jsonl").stdout).items()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffPlayer;Puzzle ID;Solved\r\nAnn ;p0;Yes\r\nAnn;p1;WAHR\r\n;;\r\n"
        "Ann;p2;no\r\nBo Li;p0;TRUE\r\nBo Li;p1;0",
        "Week 1\n\nnote\tsolved\tpuzzle\tpupil\n"
        + "".join(f"\t{s}.0\t{q}\t{p}\n" for p, q, s in csv.reader(WEEK_1.split("\n")[:-1])),
        HEADER + WEEK_1.replace("Bo Li,p0", HEADER + "Bo Li,p0"),
        json.dumps(
            [
                {"player": p, "puzzle": q, "solved": s == "1"}
                for p, q, s in csv.reader(WEEK_1.split("\n")[:-1])
            ]
        ),
    ],
)
def test_a_log_reads_however_it_was_saved(saved):
    assert text("rated.csv --attempts -", stdin=saved.encode()) == text("rated.csv --attempts week1.csv")


def test_workbooks_read_too(folder):
    run("rated.csv --attempts week1.csv -o once.csv")
    for name in ("once", "week2"):
        book = Workbook()
        for row in csv.reader(io.StringIO((folder / f"{name}.csv").read_text(encoding="utf-8"))):
            book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        book.save(folder / f"{name}.xlsx")
    assert text("once.xlsx --attempts week2.xlsx") == text("rated.csv --attempts both.csv")


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("2026-03-01T17:02:11.250Z", "2026-03-01 17:30+01:00"),
        ("2026-03-02", "2026-03-01 23:59:59"),
        ("1772384531", "1772384530000"),
        ("2026-03-01T17:02:11Z", "1772384530"),
    ],
)
def test_the_earlier_attempt_counts_across_updates(folder, later, earlier):
    (folder / "later.csv").write_text(f"player,puzzle,solved,time\nAnn,p0,1,{later}\n")
    (folder / "earlier.csv").write_text(f"player,puzzle,solved,time\nAnn,p0,0,{earlier}\n")
    run("rated.csv --attempts later.csv -o once.csv")
    expected = text("rated.csv --attempts earlier.csv")
    assert text("rated.csv --attempts later.csv earlier.csv") == expected
    assert text("once.csv --attempts earlier.csv") == expected


@pytest.mark.parametrize(
    ("first", "second", "told", "solved"),
    [("3/1/2026", "2/1/2026", "the rows' order is used", "0"), ("41.5", "8", "not as how long", "1")],
)
def test_a_doubtful_time_is_told_of(first, second, told, solved):
    log = f"player,puzzle,solved,time\nAnn,p0,0,{first}\nAnn,p0,1,{second}\n"
    done = run("rated.csv --attempts - --format csv", stdin=log)
    assert told in done.stderr and rows(done.stdout)["p0"]["solved"] == solved


def test_a_rating_added_or_mended_in_the_log_is_taken(folder):
    run("rated.csv --attempts week1.csv -o once.csv")
    for rating in (1500, 700):
        log = "player,puzzle,solved,player_rating\n" + WEEK_1.replace("\n", f",{rating}\n")
        mended = text("once.csv --attempts -", stdin=log)
        assert mended == text("rated.csv --attempts -", stdin=log)
        (folder / "once.csv").write_text(mended)


def test_bad_rows_are_named_and_the_rest_count(folder):
    bad = "Ann,nope,1\nAnn,p5,maybe\n,p5,1\nBo Li,nope,0\nAnn,p6\nAnn,p7,1,strong\nAnn,p8,1,0\n"
    (folder / "log.csv").write_text("player,puzzle,solved,player_rating\n" + bad + WEEK_1)
    (folder / "picture.png").write_bytes(b"\x89PNG" + bytes(200))
    done = run("rated.csv --attempts log.csv picture.png --format csv", code=1)
    assert done.stdout == text("rated.csv --attempts week1.csv")
    for told in (
        "log.csv: line 2 (and line 5): unknown puzzle 'nope'",
        "line 3: solved is 'maybe'",
        "line 4: the row names no player",
        "line 6: solved is empty",
        "line 7: player_rating is 'strong'",
        "line 8: player_rating is from 10 to 4000",
        "error: picture.png",
        "Rows left out: 8.",
    ):
        assert told in done.stderr


def test_failed_damaged_and_ambiguous_rows_stay_and_take_no_attempts(folder):
    failed = Rating.failed(Record("book.pgn", 9, "p1", error="line 9: illegal move"))
    twins = [result(2), result(3, "p2"), result(4, "same"), result(4, "same")]
    write_results([result(0), failed, *twins, result(5, low=2000)], output=folder / "mixed.csv")
    log = HEADER + "Ann,p0,1\nAnn,p1,1\nAnn,p2,1\nAnn,same,0\nAnn,p5,1\n"
    done = run("mixed.csv --attempts - --format csv", stdin=log, code=1)
    out = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["attempts"] for row in out] == ["1", "", "", "", "1", "1", ""]
    assert (out[1]["error"], out[3]["rating"]) == ("line 9: illegal move", "950")
    for told in (
        "'p1' failed to rate",
        "'p2' is the id of 2 different puzzles",
        "line 8: a rating needs a range",
    ):
        assert told in done.stderr


@pytest.mark.parametrize("rated", ["odd.csv", "odd.jsonl"])
def test_names_that_a_spreadsheet_would_run_match_and_stay_text(folder, rated):
    write_results([result(0, "=1+1"), result(1, "Légal")], output=folder / rated)
    log = HEADER + "'@Ann,'=1+1,1\n@Ann,=1+1,0\n@Ann,Le\u0301gal,1\n"
    out = rows(text(f"{rated} --attempts - --players players.csv", stdin=log))
    assert [(name, row["attempts"], row["solved"]) for name, row in out.items()] == [
        ("'=1+1", "1", "1"),
        ("Légal", "1", "1"),
    ]
    assert list(rows((folder / "players.csv").read_text(), "player")) == ["'@Ann"]


def test_doubts_about_the_whole_are_told(folder):
    assert "warning" not in run("rated.csv --attempts both.csv").stderr
    assert "'Ann' and 'ann'" in run("rated.csv --attempts -", stdin=HEADER + "Ann,p0,1\nann,p0,1\n").stderr
    unclear = run("rated.csv --attempts -", stdin="player,puzzle,solved,Rating\nAnn,p0,1,900\n")
    assert "'Rating' is not used" in unclear.stderr
    log = "".join(f"pupil{i},p{j},1,600\n" for i in range(10) for j in range(12))
    assert (
        "game ratings"
        in run("rated.csv --attempts -", stdin=f"player,puzzle,solved,player_rating\n{log}").stderr
    )
    write_results([result(index, rescaled=True) for index in range(3)], output=folder / "rescaled.csv")
    done = run("rescaled.csv --attempts week1.csv --format csv")
    assert "rescaled" in done.stderr and rows(done.stdout)["p0"]["rescaled"] == "True"


@pytest.mark.parametrize("format", ["table", "pgn", "html"])
def test_pages_do_not_name_the_players(format):
    page = run(f"rated.csv --attempts week1.csv --format {format}").stdout
    assert "p0" in page and "Ann:" not in page


def test_next_puzzles(folder):
    write_results(
        [*map(result, range(20)), result(0, "again"), result(4, "twin")], output=folder / "pool.csv"
    )
    easy = rows(text("pool.csv --attempts week1.csv --next Ann --chance 0.6 --count 4"))
    hard = rows(text("pool.csv --attempts week1.csv --next Ann --chance 0.2 --count 4"))
    assert list(easy) == ["p3", "p4", "p5", "p6"]
    assert min(int(row["rating"]) for row in hard.values()) > 1200
    done = run("pool.csv --attempts week1.csv --next Ann --theme fork --format csv")
    assert list(rows(done.stdout)) == [f"p{index}" for index in range(3, 20, 2)]
    assert "only 9 are left" in done.stderr and "needs easier puzzles" in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rated.csv --attempts week1.csv --next ANN", "did you mean 'Ann'?"),
        ("rated.csv --attempts week1.csv --next Ann --chance 70", "between 0 and 1"),
        ("rated.csv --attempts week1.csv --next Ann --theme frok", "fork"),
        ("rated.csv --attempts week1.csv --count 3", "give --next"),
        ("rated.csv --attempts week1.csv missing.csv", "missing.csv: there is no such file"),
        ("rated.csv --attempts rated.csv -o out.csv", "no column is named player or solved"),
        ("week1.csv --attempts rated.csv", "that rate, mine or generate wrote"),
        ("rated.csv --attempts week1.csv -o rated.csv", "overwrite the input"),
        ("rated.csv --attempts week1.csv --players week1.csv", "overwrite the input"),
        ("rated.csv --attempts week1.csv --players out.csv -o ./out.csv", "one place"),
        ("rated.csv --attempts week1.csv --players out.xlsx", "CSV or JSON Lines"),
        ("rated.csv --attempts week1.csv --players no/players.csv -o out.csv", "no/players.csv"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(folder, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in run(line, code=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
