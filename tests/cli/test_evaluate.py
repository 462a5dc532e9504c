import csv
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from chessdiff._runtime.files import shipped
from chessdiff.cli.evaluate import main
from chessdiff.data.splits import split_of
from chessdiff.evaluation import predicting
from chessdiff.rating.rater import Rater
from chessdiff.rating.rescaler import Rescaler
from tests.support import LEGAL_FEN, ROOT, random_puzzles

PUZZLES = random_puzzles(60)
LABELS = [900 + 25 * index for index in range(60)]
HEADER = ["PuzzleId", "FEN", "Moves", "Rating", "NbPlays", "RatingDeviation", "Themes"]
# The first 20 are settled.
ROWS = [
    [f"p{i}", puzzle.fen, puzzle.uci, LABELS[i], 519 - i, 70 + i, "fork short" if i % 3 else "short"]
    for i, puzzle in enumerate(PUZZLES)
]
BAD_ROW = ["wrong", LEGAL_FEN, "c4f7 e8e6 c3d5", 1500, 600, 70, "mate"]


def write_table(name, rows, header=HEADER):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def read_table(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def write_rated(name, ratings, puzzles=PUZZLES):
    """What `chessdiff rate` writes, backwards."""
    rows = [
        {"fen": puzzle.fen, "moves": puzzle.uci, "rating": rating, "low": rating - 150, "high": rating + 150}
        | {"model": f"{Path(name).stem}@0"}
        for puzzle, rating in zip(puzzles, ratings, strict=True)
    ][::-1]
    if name.endswith(".jsonl"):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        write_table(name, [row.values() for row in rows], rows[0])


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def metrics(self):
        return json.loads(Path("out/metrics.json").read_text())

    def overall(self, column, subset="all"):
        return self.metrics["scores"][subset][column]["overall"]

    def cells(self, column):
        return [row[column] for row in read_table("out/predictions.csv")]


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Run in a folder with labelled puzzles, and two files of ratings whose errors are known."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predicting, "CHUNK", 16)
    write_table("puzzles.csv", ROWS)
    write_rated("high.csv", [label + (100 if index < 20 else 200) for index, label in enumerate(LABELS)])
    write_rated("low.jsonl", [label - 60 for label in LABELS])

    def run(*arguments):
        usual = ["data.test=puzzles.csv", "output=out", "plots=false", "bootstrap.resamples=20"]
        monkeypatch.setattr(sys, "argv", ["evaluate.py", *usual, *arguments])
        try:
            main()
        except SystemExit as stop:
            return Run(stop.code, *capsys.readouterr())
        return Run(0, *capsys.readouterr())

    return run


def test_each_file_and_their_mean_are_scored_on_settled_and_all(evaluate):
    run = evaluate("predictions=[high.csv,low.jsonl]", "plots=true")
    assert run.code == 0
    assert [run.overall(name, "settled")["mse"] for name in ("high", "low", "ensemble")] == [
        10_000,
        3600,
        400,
    ]
    assert [run.overall(name)["mse"] for name in ("high", "low", "ensemble")] == [30_000, 3600, 3400]
    assert run.overall("high")["coverage"] == pytest.approx(1 / 3)
    assert run.metrics["scores"]["all"]["low"]["by_theme"]["fork"]["count"] == 40
    assert run.metrics["models"]["ensemble"] == "high@0+low@0"
    assert "Settled puzzles" in run.out and "30,000" in run.out
    assert read_table("out/predictions.csv")[0] == {
        **{"id": "p0", "true_rating": "900", "rating": "920", "low": "770", "high": "1070", "error": ""},
        **{"rating:high": "1000", "rating:low": "840", "rating:ensemble": "920"},
    }
    plots = {path.stem for path in Path("out").glob("*.png") if path.read_bytes().startswith(b"\x89PNG")}
    assert plots == {"coverage", "distribution", "errors", "predicted", "themes"}


@pytest.mark.parametrize(
    ("setting", "count"), [("data.min_plays=490", 30), ("data.max_deviation=90", 21), ("data.limit=17", 17)]
)
def test_filters(evaluate, setting, count):
    assert evaluate("predictions=low.jsonl", setting).cells("id") == [f"p{index}" for index in range(count)]


def test_a_split_is_taken_before_the_limit_and_ends_the_warning(evaluate):
    puzzles = random_puzzles(500, seed=1)
    write_table("all.csv", [[i, p.fen, p.uci, 1000 + i] for i, p in enumerate(puzzles)], HEADER[:4])
    write_rated("rated.csv", range(500), puzzles)
    tests = [str(index) for index, puzzle in enumerate(puzzles) if split_of(puzzle) == "test"]
    assert len(tests) > 2
    whole = evaluate("predictions=rated.csv", "data.test=all.csv")
    assert "rated may have trained on them" in whole.err
    assert "rated may have trained on them" in whole.metrics["warnings"][0]
    assert list(whole.metrics["scores"]) == ["all"]
    part = evaluate("predictions=rated.csv", "data.test=all.csv", "data.split=test", "data.limit=2")
    assert part.cells("id") == part.cells("rating") == tests[:2]
    assert "warning" not in part.err


def test_an_unlabelled_file_gives_integers(evaluate):
    write_table("bare.csv", [row[:3] for row in ROWS], HEADER[:3])
    run = evaluate("predictions=low.jsonl", "data.test=bare.csv", "format=ints", "plots=true")
    assert (run.code, run.out, run.metrics["scores"]) == (0, "", {})
    assert Path("out/predictions.txt").read_text() == "".join(f"{label - 60}\n" for label in LABELS)
    assert [path.name for path in Path("out").glob("*.png")] == ["distribution.png"]


def test_a_bad_record_is_named_keeps_its_row_and_stops_the_integers(evaluate):
    evaluate("predictions=low.jsonl", "format=ints")
    write_table("puzzles.csv", [ROWS[0], BAD_ROW, *ROWS[1:]])
    run = evaluate("predictions=low.jsonl", "format=ints")
    assert run.code == 1
    assert "puzzles.csv: line 3: illegal move 'e8e6'" in run.err
    assert not Path("out/predictions.txt").exists()
    assert run.cells("rating")[:3] == ["840", "", "865"]
    assert (run.overall("low")["count"], run.overall("low")["mse"], run.metrics["failed"]) == (60, 3600, 1)


def test_a_puzzle_that_one_file_lacks_is_scored_for_none(evaluate):
    write_rated("short.csv", LABELS[1:], PUZZLES[1:])
    run = evaluate("predictions=[low.jsonl,short.csv]")
    assert run.code == 1
    assert "line 2: no rating in short.csv" in run.err
    assert run.overall("low")["count"] == run.overall("short")["count"] == 59


def test_a_puzzle_without_a_label_is_rated_but_not_scored(evaluate):
    write_table("puzzles.csv", [[*ROWS[0][:3], "", *ROWS[0][4:]], *ROWS[1:]])
    run = evaluate("predictions=low.jsonl")
    assert (run.code, run.cells("rating")[0], run.overall("low")["count"]) == (0, "840", 59)
    assert "1 of the puzzles have no rating" in run.err


def test_a_rescaler_scored_on_its_own_puzzles_says_so_even_when_loaded_later(evaluate):
    fitted = evaluate("predictions=low.jsonl", "rescaler.labels=puzzles.csv")
    assert fitted.overall("low rescaled (in-sample)")["mse"] < 1
    assert "rescaler was fitted to some of these" in fitted.err
    shutil.copy("puzzles.csv", "copy.csv")
    loaded = evaluate("predictions=high.csv", "data.test=copy.csv", "rescaler.load=out/rescaler.json")
    assert "high rescaled (in-sample)" in loaded.out
    assert "fitted for low@0, not high@0" in loaded.err


def test_a_rescaler_fitted_on_other_puzzles_is_scored_plainly(evaluate):
    write_table("fit.csv", ROWS[::2])
    write_table("puzzles.csv", ROWS[1::2])
    run = evaluate("predictions=low.jsonl", "rescaler.labels=fit.csv")
    assert run.overall("low rescaled")["mse"] < 1
    assert "in-sample" not in run.out + run.err
    assert [int(run.cells(name)[0]) for name in ("rating", "low", "high")] == pytest.approx(
        [925, 775, 1075], abs=1
    )


def test_a_rescaler_fitted_to_a_target(evaluate):
    run = evaluate("predictions=low.jsonl", "rescaler.mean=1650", "rescaler.spread=200")
    ratings = np.array(run.cells("rating"), dtype=float)
    assert (ratings.mean(), ratings.std()) == pytest.approx((1650, 200), abs=0.5)
    assert Rescaler.load("out/rescaler.json")(np.array(LABELS) - 60) == pytest.approx(ratings, abs=0.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("data.test=null", "data.test=PATH"),
        ("data.test=absent.csv", "absent.csv"),
        ("data.split=testing", "data.split: Invalid enum value 'testing'"),
        ("data.limit=0", "data.limit: Expected `int` >= 1"),
        ("+data.splt=test", "data: Object contains unknown field `splt`"),
        ("bootstrap.resamples=0", "at least one resample"),
        ("data.min_plays=9999", "passes the filters"),
        ("workers=many", "workers"),
        ("models=lite", "not both"),
        ("format=ints data.min_plays=500", "no filter"),
        ("rescaler.mean=1650", "go together"),
        ("rescaler.load=a.json rescaler.labels=b.csv", "only one of"),
        ("predictions=puzzles.csv", "not the output of chessdiff rate"),
        ("predictions=absent.csv", "cannot read absent.csv"),
        ("predictions=out/predictions.csv", "overwrite the input"),
    ],
)
def test_a_mistake_is_one_line_and_no_results(evaluate, settings, message):
    run = evaluate("predictions=low.jsonl", *settings.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert not Path("out/metrics.json").exists()


def test_models_are_scored_on_what_the_rater_says(evaluate):
    expected = [rating.rating for rating in Rater.load("lite").rate(PUZZLES)]
    run = evaluate(f"models=[lite,'{shipped('weights') / 'lite'}']")
    assert list(run.metrics["models"]) == ["lite", "lite-2", "ensemble"]
    assert list(map(int, run.cells("rating"))) == pytest.approx(expected, abs=1)
    assert run.overall("lite")["mse"] == pytest.approx(np.mean((np.array(expected) - LABELS) ** 2), rel=1e-3)
    assert "lite may have trained on them" in run.err


def test_the_script_on_two_workers_agrees_with_the_rate_command(evaluate):
    write_table("puzzles.csv", [ROWS[0], BAD_ROW, *ROWS[1:]])
    rate = [sys.executable, "-m", "chessdiff", "rate", "puzzles.csv", "-o", "rated.csv"]
    script = [sys.executable, ROOT / "evaluate.py", "data.test=puzzles.csv", "output=direct", "plots=false"]
    for command in (rate, [*script, "workers=2"]):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    scored = [int(cell or 0) for cell in evaluate("predictions=rated.csv").cells("rating")]
    direct = [int(row["rating"] or 0) for row in read_table("direct/predictions.csv")]
    assert len(direct) == 61
    assert scored == pytest.approx(direct, abs=1)
