"""`chessdiff update`, as people use it week after week. The rated rows are made up, so no model runs."""

import csv
import io
import json
import math
import re
from datetime import UTC, datetime, timedelta

import chess
import pyarrow
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from chessdiff.attempts import Tracker, Update, read_rated
from chessdiff.attempts.estimate import deviation_of
from chessdiff.cli.output import write_results
from chessdiff.formats.records import Record
from chessdiff.rating.result import Rating, Temptation
from tests.attempts.weeks import HEADER, PUZZLES, WEEK_1, result, rows, run, text

pytestmark = pytest.mark.usefixtures("folder")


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


def test_a_row_that_lost_its_prediction_stays_as_it_is(folder):
    (folder / "bad.csv").write_text(text("rated.csv --attempts week1.csv").replace("predicted_", "old_"))
    assert "puzzle 'p0': predicted_rating is ''" in run("bad.csv --attempts week1.csv", code=2).stderr


def test_rows_rated_anew_start_from_the_new_prediction(folder):
    old = rows(text("rated.csv --attempts week1.csv"))["p0"]
    kept = {name: old[name] for name in list(old)[list(old).index("attempts") :]}
    write_results([result(0, extra=kept, rating=900, model="best@5678")], output=folder / "anew.csv")
    new = rows(text("anew.csv"))["p0"]
    assert (new["predicted_rating"], new["attempts"]) == ("900", "2")
    untried = kept | {"attempts": "0", "solved": "0", "history": None}
    write_results([result(0, extra=untried, rating=900, model="best@5678")], output=folder / "untried.csv")
    assert rows(text("untried.csv"))["p0"]["rating"] == "900"


def test_new_puzzles_can_be_appended(folder):
    write_results(map(result, range(3)), output=folder / "old.jsonl")
    write_results(map(result, range(3, 20)), output=folder / "new.jsonl")
    old = run("old.jsonl --attempts week1.csv --format jsonl").stdout
    (folder / "all.jsonl").write_text(old + (folder / "new.jsonl").read_text())
    assert text("all.jsonl --attempts week2.csv") == text("rated.csv --attempts both.csv")
    (folder / "all.jsonl").write_text(old + json.dumps(result(9, "p0").to_dict()))
    assert "2 different puzzles, so its earlier attempts are kept but do not count" in run("all.jsonl").stderr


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
        assert rows(text(f"rated.csv --attempts {log}"))["p0"]["history"].endswith(
            " 7:0:900:1772355600 7:1::1772384520 end"
        )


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
    expected = text("rated.csv --attempts earlier.csv later.csv")
    assert rows(expected)["p0"]["rating"] == rows(text("rated.csv --attempts earlier.csv"))["p0"]["rating"]
    assert text("rated.csv --attempts later.csv earlier.csv") == expected
    assert text("once.csv --attempts earlier.csv") == expected


@pytest.mark.parametrize(
    ("first", "second", "told", "solved"),
    [("3/1/2026", "2/1/2026", "the rows' order is used", "0"), ("41.5", "8", "how long and not when", "0")],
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
    assert [row["attempts"] for row in out] == ["1", "", "0", "0", "1", "1", ""]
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
    assert sorted(easy) == ["p2", "p3", "p4", "p5"]
    assert min(int(row["rating"]) for name, row in hard.items() if name != "p2") > 1200
    done = run("pool.csv --attempts week1.csv --next Ann --theme fork --format csv")
    assert list(rows(done.stdout)) == [f"p{index}" for index in range(3, 20, 2)]
    assert "only 9 are left" in done.stderr and "needs easier puzzles" in done.stderr


def test_a_next_set_brings_back_a_miss_when_it_is_due_and_a_repeat_moves_nothing(folder):
    now, log = datetime.now(UTC), "player,puzzle,solved,time\nAnn,p0,1,{0}\nAnn,p1,0,{0}\n"
    assert "p1" not in rows(text("rated.csv --attempts - --next Ann", stdin=log.format(now)))
    run("rated.csv --attempts - -o once.csv", stdin=log.format(now - timedelta(days=7)))
    done = run("once.csv --next Ann --format csv")
    assert "p1" in rows(done.stdout) and "p0" not in rows(done.stdout) and "due again: 1" in done.stderr
    run(
        "once.csv --attempts - -o twice.csv",
        stdin=f"player,puzzle,solved,time,player_rating\nAnn,p1,1,{now},2000",
    )
    once, twice = (rows((folder / name).read_text()) for name in ("once.csv", "twice.csv"))
    assert once["p1"].pop("history") != twice["p1"].pop("history") and once == twice
    assert "p1" not in rows(text("twice.csv --next Ann"))


def test_a_new_player_gets_a_first_set():
    done = run("rated.csv --attempts week1.csv --next Anna --count 6 --format csv")
    assert "Anna has no attempts yet (or did you mean 'Ann'?)" in done.stderr and len(rows(done.stdout)) == 6
    ratings = [int(row["rating"]) for row in rows(text("rated.csv --next Cy --count 4")).values()]
    assert ratings == sorted(ratings) and ratings[-1] - ratings[0] >= 300 and ratings[1] < 1200


def test_a_doubted_line_is_in_no_set(folder):
    doubted = [result(index, warnings=("line_doubtful",)) for index in (2, 3)]
    write_results([result(0), result(1), *doubted, result(4)], output=folder / "pool.csv")
    done = run("pool.csv --attempts week1.csv --next Ann --format csv")
    assert list(rows(done.stdout)) == ["p4"] and "may be no solution: 2" in done.stderr


def test_each_of_several_pupils_gets_a_file(folder):
    run("rated.csv --attempts both.csv --next Ann --count 3 -o set.csv --next", "Bo Li")
    assert (folder / "set-Ann.csv").read_text() == text("rated.csv --attempts both.csv --next Ann --count 3")
    assert (folder / "set-Bo-Li.csv").read_text() != (folder / "set-Ann.csv").read_text()
    run("rated.csv --next Ann --next Cy --format play --title For-{player} -o {player}.html")
    page = (folder / "Cy.html").read_text(encoding="utf-8")
    assert "For-Cy" in page and "Ann" not in page


def test_players_have_ratings_by_theme_and_week(folder):
    log = "".join(f"Ann,p{index},{index % 2},2026-03-{3 + index:02}\n" for index in range(12))
    for name in ("players.csv", "players.jsonl"):
        run(f"rated.csv --attempts - --players {name}", stdin=f"player,puzzle,solved,date\n{log}")
    ann, flat = (
        json.loads((folder / "players.jsonl").read_text()),
        rows((folder / "players.csv").read_text(), "player"),
    )
    assert list(ann["themes"]) == ["skewer", "fork", "pin"] and list(ann["weeks"]) == [
        "2026-03-02",
        "2026-03-09",
    ]
    skewer = ann["themes"]["skewer"]
    assert skewer["low"] < skewer["rating"] < ann["rating"] - 50 and (
        skewer["attempts"],
        skewer["solved"],
    ) == (6, 0)
    assert flat["Ann"]["themes"].startswith(f"skewer:{skewer['rating']} fork:")
    assert flat["Ann"]["weeks"].endswith(f" 2026-03-09:{ann['rating']}")


def test_a_prior_replaces_the_prediction_and_lasts(folder):
    own = [("1700", "50"), ("1700", ""), ("", ""), ("1700", "50"), ("hard", "")]
    kept = [{"input_Rating": rating, "RatingDeviation": deviation} for rating, deviation in own]
    write_results([result(index, extra=extra) for index, extra in enumerate(kept)], output=folder / "own.csv")
    done = run("own.csv --prior rating --attempts week1.csv -o once.csv", code=1)
    assert "input_Rating is 'hard', not a number" in done.stderr
    once = rows((folder / "once.csv").read_text())
    starts = [(row["predicted_rating"], row["predicted_low"]) for row in once.values()]
    assert starts[:4] == [("1700", "1636"), ("1700", "1435"), ("900", "660"), ("1700", "1636")]
    assert 1660 < int(once["p0"]["rating"]) < 1700 and once["p3"]["rating"] == "1700"
    assert rows(text("once.csv")) == once


def test_each_attempt_is_judged_as_unseen_and_chance_is_allowed_for():
    log = HEADER + "".join(f"pupil{index},p5,{index % 2}\n" for index in range(40))
    loss = re.search(r"log loss ([\d.]+)", run("rated.csv --attempts -", stdin=log).stderr)[1]
    assert float(loss) == pytest.approx(math.log(2), abs=0.04)
    few = run(
        "rated.csv --attempts -",
        stdin=HEADER + "Ann,p0,0\nAnn,p1,1\nAnn,p2,1\nAnn,p14,1\nAnn,p19,0\nAnn,p3,0\n",
    ).stderr
    assert "worse, perhaps by chance" in few and "widened" not in few


def sheet(is_solved):
    return HEADER + "".join(f"pupil{i},p{j},{is_solved(j):d}\n" for i in range(6) for j in range(0, 20, 2))


def test_ranges_widen_when_the_predictions_did_worse_than_a_constant(folder):
    good = run("rated.csv --attempts - -o good.csv", stdin=sheet(lambda index: index < 10))
    assert "predicted the 60 first attempts better than a constant guess" in good.stderr
    bad = run("rated.csv --attempts - -o bad.csv", stdin=sheet(lambda index: index >= 10))
    assert "clearly worse than a constant guess" in bad.stderr and "widened" not in good.stderr
    widening = 1 + int(re.search(r"widened by (\d+)%", bad.stderr)[1]) / 100
    untried = rows((folder / "bad.csv").read_text())["p1"]
    assert widening > 1.5 and int(untried["high"]) - int(untried["low"]) == pytest.approx(
        530 * widening, abs=4
    )
    assert rows((folder / "good.csv").read_text())["p1"]["high"] == untried["predicted_high"] == "1140"
    update = Update(read_rated("bad.csv"))
    pupil, fitted = update.tracker.player("pupil0"), update.tracker.fit.players["pupil0"]
    assert deviation_of(pupil) == pytest.approx(widening * fitted.deviation, rel=0.01)
    assert text("bad.csv") == (folder / "bad.csv").read_text()
    later = run(
        "good.csv --attempts -", stdin=HEADER + "".join(f"Ann,p{j},{j >= 10:d}\n" for j in range(0, 20, 2))
    )
    assert "The last update's ratings predicted the 10 new first attempts clearly worse" in later.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rated.csv --attempts week1.csv --next ANN", "did you mean 'Ann'?"),
        ("rated.csv --attempts week1.csv --next Ann --chance 70", "between 0 and 1"),
        ("rated.csv --attempts week1.csv --next Ann --theme frok", "fork"),
        ("rated.csv --next Ann --next Bo --format csv", "its own file"),
        ("rated.csv --next A.B --next a-b -o set.csv", "the same name"),
        ("rated.csv --prior Elo", "--keep-columns"),
        ("rated.csv --attempts week1.csv --column moves=solved", "not 'moves'"),
        ("rated.csv --attempts week1.csv --column solved=OK", "no column is named 'OK'"),
        ("rated.csv --attempts week1.csv --count 3", "give --next"),
        ("rated.csv --attempts week1.csv missing.csv", "missing.csv: there is no such file"),
        ("rated.csv --attempts rated.csv -o out.csv", "no column is named solved"),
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
