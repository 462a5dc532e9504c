import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pytest

from chessdiff._runtime.files import shipped
from chessdiff.bundle import Bundle
from chessdiff.cli.evaluate import main
from chessdiff.data.leakage import TrainingPositions, position_hashes, split_of
from chessdiff.encoding.lines import Packed
from chessdiff.evaluation import predicting
from chessdiff.rating.rater import Rater
from chessdiff.rating.rescaler import Rescaler
from tests.fake_nets import write_random_net
from tests.support import LEGAL_FEN, ROOT, colour_mirror, random_puzzles

FIXTURES = ROOT / "tests/fixtures"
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


def test_a_split_is_taken_before_the_limit(evaluate):
    puzzles = random_puzzles(500, seed=1)
    write_table("all.csv", [[i, p.fen, p.uci, 1000 + i] for i, p in enumerate(puzzles)], HEADER[:4])
    write_rated("rated.csv", range(500), puzzles)
    tests = [str(index) for index, puzzle in enumerate(puzzles) if split_of(puzzle) == "test"]
    assert len(tests) > 2
    whole = evaluate("predictions=rated.csv", "data.test=all.csv")
    assert "no check for leaks: rated" in whole.err
    assert (whole.metrics["warnings"], whole.metrics["leaks_unchecked"]) == ([], ["rated"])
    assert list(whole.metrics["scores"]) == ["all"]
    part = evaluate("predictions=rated.csv", "data.test=all.csv", "data.split=test", "data.limit=2")
    assert part.cells("id") == part.cells("rating") == tests[:2]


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
        ("weights=[1,2]", "1 in all"),
        ("models=lite weights=[0,0]", "not only 0"),
        ("models=lite weights=[2,-1]", "weights[1]: Expected `float` >= 0"),
        ("format=ints skip_missing=true", "no filter"),
        ("rescaler.percentiles=[1,2]", "rescaler.percentiles: Expected `array` of length 3"),
        ("rescaler.percentiles=[3,2,1]", "must rise"),
        ("rescaler.plays=5 rescaler.players.spread=-1", "rescaler.players: "),
        ("weighting.target=absent.csv", "no such file: absent.csv"),
        ("weighting.target=puzzles.csv download=false nets=.", "maia-1100"),
        ("format=ints data.min_plays=500", "no filter"),
        ("rescaler.mean=1650", "go together"),
        ("rescaler.load=a.json rescaler.labels=b.csv", "only one of"),
        ("predictions=absent.csv", "no such file: absent.csv"),
    ],
)
def test_a_mistake_is_one_line_and_no_results(evaluate, settings, message):
    run = evaluate("predictions=low.jsonl", *settings.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert not Path("out/metrics.json").exists()


@pytest.mark.parametrize("key", ["predictions", "baselines", "weighting.target"])
def test_an_input_is_not_overwritten(evaluate, key):
    evaluate("predictions=low.jsonl")
    run = evaluate("predictions=low.jsonl", f"{key}=out/predictions.csv")
    assert run.code == 2 and "overwrite the input" in run.err


def test_each_pair_has_a_paired_interval(evaluate):
    run = evaluate("predictions=[high.csv,low.jsonl]")
    assert run.metrics["differences"]["settled"] == {
        "low": {"high": {"mse": -6400, "interval": [-6400, -6400]}},
        "ensemble": {
            "high": {"mse": -9600, "interval": [-9600, -9600]},
            "low": {"mse": -3200, "interval": [-3200, -3200]},
        },
    }
    assert re.search(r"low minus high +-6,400 +-6,400 to -6,400 +better", run.out)
    assert re.search(r"ensemble minus low +-200 .* unclear", run.out)


def test_the_ensemble_takes_weights_and_leaves_out_baselines(evaluate):
    write_table("flat.csv", [[row[0], 1500] for row in ROWS], ["id", "rating"])
    run = evaluate("predictions=[high.csv,low.jsonl]", "weights=[3,5]", "baselines=flat.csv", "plots=true")
    assert run.overall("ensemble", "settled")["mse"] == 0
    assert run.metrics["models"]["ensemble"] == "0.375*high@0+0.625*low@0"
    assert run.overall("flat")["mse"] == np.mean((np.array(LABELS) - 1500) ** 2)
    assert (run.overall("flat")["coverage"], run.overall("ensemble")["coverage"]) == (None, 1)
    assert set(run.metrics["differences"]["all"]["ensemble"]) == {"flat", "high", "low"}
    assert evaluate("predictions=[flat.csv,low.jsonl]", "weights=[0,1]").cells("low")[0] == "690"


@pytest.mark.parametrize(
    ("header", "row", "encoding"),
    [
        ("id,actual,rating,expected_error\r\n", "{},0,{}.5,99\r\n", "utf-8"),
        ("Rating;PuzzleId\r\n", "{1},5;{0}\r\n", "utf-8-sig"),
        ("ID\trating\n", "{}\t{}.5\n\n", "utf-16"),
        ("id, rating\n", "{}, {}.5,\n", "utf-8"),
        ("", '{{"id": "{}", "rating": {}.5}}\n', "utf-8"),
    ],
)
def test_any_table_of_ids_and_ratings_is_scored(evaluate, header, row, encoding):
    lines = [row.format(f"p{index}", label + 9) for index, label in enumerate(LABELS)]
    Path("theirs.txt").write_bytes((header + "".join(lines[::-1])).encode(encoding))
    run = evaluate("predictions=theirs.txt")
    assert (run.code, run.overall("theirs")["mse"], run.cells("low")[0]) == (0, 9.5**2, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p0,900\np1,925\n", "line 2: a file of ratings needs the columns id and rating"),
        ("name,rating\np0,900\n", "line 2: the rating has no id"),
        ("id,rating\np0,900\n\np1,hard\n", "line 4: rating is 'hard', not a number"),
        ("id,rating\np0,nan\n", "line 2: rating is 'nan', not a number"),
        ("id,rating\np0,1,500\n", "line 2: it has more cells than the header"),
        ('id,rating\np0,"1,500"\n', "line 2: rating is '1,500', not a number"),
        ("id,rating\np0,900\np0,901\n", "line 3: the id 'p0' has two different ratings"),
        ("id,rating\np0,\n", "has no ratings"),
        ('{"id": "p0", "rating": 900}\n[1]\n', "line 2: not a JSON object"),
    ],
)
def test_a_bad_table_of_ratings_is_named_with_its_line(evaluate, text, message):
    Path("theirs.csv").write_text(text)
    run = evaluate("predictions=theirs.csv")
    assert run.code == 2 and "theirs.csv" in run.err and message in run.err


def test_ids_are_matched_as_written_and_must_tell_puzzles_apart(evaluate):
    write_table("puzzles.csv", [["=1+1", *ROWS[0][1:]], ["007", *ROWS[1][1:]], ["7", *ROWS[2][1:]]])
    evaluate("predictions=low.jsonl", "output=first")
    assert evaluate("predictions=first/predictions.csv").cells("rating") == ["840", "865", "890"]
    write_table("puzzles.csv", [["7", *row[1:]] for row in ROWS[:2]])
    assert "two puzzles have the id '7'" in evaluate("predictions=first/predictions.csv").err


def test_runs_that_validated_on_a_part_are_compared_on_it_or_joined(evaluate):
    for folder, rows, error in ("a", ROWS[:20], 10), ("b", ROWS[:30], 20), ("c", ROWS[30:], 40):
        Path(folder).mkdir()
        write_table(f"{folder}/validation.csv", [[row[0], row[3] + error] for row in rows], ["id", "rating"])
    run = evaluate("predictions=a/validation.csv", "baselines=b/validation.csv", "skip_missing=true")
    assert (run.code, run.metrics["records"]) == (0, 20)
    assert run.metrics["differences"]["all"]["a/validation"]["b/validation"]["mse"] == -300
    assert evaluate("predictions='[bc]/validation.csv'").overall("validation")["mse"] == 1000


def test_the_weighted_mse_is_that_of_the_puzzles_like_the_target(evaluate):
    like = [len(puzzle.moves) == 3 for puzzle in PUZZLES]
    write_table("target.csv", [row[:3] for row in compress(ROWS, like)], HEADER[:3])
    write_rated("odd.csv", [label + (10 if alike else 50) for label, alike in zip(LABELS, like, strict=True)])
    net = write_random_net(Path("random.pb.gz"))
    settings = ["weighting.target=target.csv", f"weighting.nets={net}", "workers=2"]
    run = evaluate("predictions=odd.csv", "baselines=low.jsonl", *settings)
    weighted = run.metrics["weighted"]["all"]
    assert weighted["mse"] == pytest.approx({"odd": 100, "low": 3600}, abs=2)
    assert weighted["differences"]["odd"]["low"]["interval"] == pytest.approx([-3500, -3500], abs=5)
    assert weighted["effective_count"] == pytest.approx(sum(like), abs=0.1)
    assert run.overall("odd")["mse"] > 1000 and "Weighted MSE" in run.out


def copy_of_the_released_model(folder, **more_files):
    released = Bundle.open(FIXTURES / "neural/1/bundle")
    files = {name: released.read(name) for name in released.manifest.files} | more_files
    same = {key: getattr(released.manifest, key) for key in ("kind", "model", "training", "scores")}
    return Bundle.write(Path(folder), files, name="mine", **same)


def test_the_leak_warning_counts_real_positions(evaluate):
    trained = position_hashes(Packed.from_puzzles([*map(colour_mirror, PUZZLES[:7])]))
    copy_of_the_released_model("mine", **TrainingPositions.of(trained).file())
    run = evaluate("models=mine", f"nets={FIXTURES}")
    assert run.metrics["warnings"] == ["mine was trained on 7 of the 60 puzzles, so its score is too good."]
    assert "mine was trained on 7" in run.err
    write_table("puzzles.csv", ROWS[7:])  # in the same split, and even under the name of its training file
    run = evaluate("models=mine", f"nets={FIXTURES}")
    assert run.metrics["warnings"] == run.metrics["leaks_unchecked"] == []


def test_what_rate_wrote_with_a_shipped_model_is_checked_for_leaks_too(evaluate, monkeypatch):
    trained = position_hashes(Packed.from_puzzles(PUZZLES[:7]))
    bundle = copy_of_the_released_model("mine", **TrainingPositions.of(trained).file())
    monkeypatch.setattr("chessdiff.evaluation.predicting.shipped_names", lambda: ["mine"])
    Path("rated.jsonl").write_text(Path("low.jsonl").read_text().replace("low@0", bundle.label))
    assert "rated was trained on 7 of the 60 puzzles" in evaluate("predictions=rated.jsonl").err


def test_a_bundle_with_no_record_is_not_accused_of_an_outside_file(evaluate):
    copy_of_the_released_model("mine")
    write_table("outside.csv", ROWS)
    run = evaluate("models=mine", f"nets={FIXTURES}", "data.test=outside.csv")
    assert (run.metrics["warnings"], run.metrics["leaks_unchecked"]) == ([], ["mine"])
    assert "trained on a file named puzzles.csv" in evaluate("models=mine", f"nets={FIXTURES}").err


def test_rescalers_fitted_to_percentiles_and_to_simulated_plays(evaluate):
    run = evaluate("predictions=low.jsonl", "rescaler.percentiles=[1000,1600,1800]", "rescaler.knee=[9,1]")
    ratings = np.array(run.cells("rating"), dtype=float)
    assert np.percentile(ratings, [10, 50, 90]) == pytest.approx(
        [1000, 1600, 1800], abs=5
    )  # the median lies between two
    run = evaluate("predictions=low.jsonl", "rescaler.plays=2", "rescaler.players.spread=100")
    assert "2 simulated plays by players rated 1500 ± 100" in run.err
    assert np.array(run.cells("rating"), dtype=float).std() < 0.7 * np.std(LABELS)


def test_models_are_scored_on_what_the_rater_says(evaluate):
    expected = [rating.rating for rating in Rater.load("lite").rate(PUZZLES)]
    run = evaluate(f"models=[lite,'{shipped('weights') / 'lite'}']")
    assert list(run.metrics["models"]) == ["lite", "lite-2", "ensemble"]
    assert list(map(int, run.cells("rating"))) == pytest.approx(expected, abs=1)
    assert run.overall("lite")["mse"] == pytest.approx(np.mean((np.array(expected) - LABELS) ** 2), rel=1e-3)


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
