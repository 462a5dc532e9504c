import json
import subprocess
import sys
from itertools import compress

import numpy as np
import pytest
import torch

from chessdiff.boosting import folds
from chessdiff.boosting.folds import fit_folds
from chessdiff.boosting.run import train_boosting
from chessdiff.boosting.settings import NetSettings
from chessdiff.bundle import MANIFEST, Bundle
from chessdiff.data.leakage import TrainingPositions
from chessdiff.errors import BundleError, EngineError, FormatError, SettingError
from chessdiff.evaluation.weighting import matching_weights
from chessdiff.rating.boosting import fold_ratings
from chessdiff.rating.neural import Graph
from chessdiff.rating.rater import Rater
from tests.rating.test_serving import assert_serves_across_a_fork
from tests.stockfishes import real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, random_puzzles, shared
from tests.training.runs import (
    SMALL,
    assert_rates_as_trained,
    configure,
    lichess_rows,
    read_rows,
    run,
    write_rows,
)

QUICK = [
    "experiment=boosting",
    "data.min_plays=null",
    "boosting.rounds=40",
    "boosting.lightgbm.min_data_in_leaf=5",
    "boosting.net.width=8",
    "boosting.net.batch_size=32",
]
NO_ENGINE = "boosting.groups=[hand_made]"


def boost(output, *overrides):
    return train_boosting(configure(output, *QUICK, *overrides))


@pytest.fixture(scope="module")
def whole(tmp_path_factory, data, net):
    real_stockfish().close()
    return boost(
        tmp_path_factory.mktemp("boosting"), *data, f"boosting.nets=[{net}]", "boosting.ablation=true"
    )


def test_it_learns_and_rates_as_it_trained(whole, files):
    assert whole.manifest.kind == "boosting"
    assert whole.manifest.scores["validation"]["mse"] < 20_000  # the ratings' variance is 200,000
    assert whole.manifest.model["recipe"]["engine"].startswith("Stockfish")
    assert sorted(whole.manifest.files) == [
        "error.txt",
        *(f"fold-{n}.onnx" for n in range(1, 6)),
        "positions.msgpack",
        "rating.txt",
    ]
    ratings, rows = assert_rates_as_trained(whole, files[1]), read_rows(files[1])
    covered = [one.low <= float(row["Rating"]) <= one.high for one, row in zip(ratings, rows, strict=True)]
    assert 23 <= sum(covered[1::2]) <= 26  # of the 30 that it was calibrated on


def test_a_forking_server_may_share_its_trees_and_engine(whole):
    assert_serves_across_a_fork(whole.folder)


def test_the_engine_may_be_named(whole, tmp_path):
    with pytest.raises(EngineError, match="elsewhere"):
        Rater.load(whole.folder, stockfish=tmp_path / "elsewhere")


def test_each_row_of_the_ablation_is_a_bundle_that_needs_only_its_groups(whole, files):
    rows = {
        folder.name: Bundle.open(folder / "bundle") for folder in (whole.folder.parent / "ablation").iterdir()
    }
    assert set(rows) == {"engine-hand_made", "engine-net", "hand_made-net", "engine", "hand_made", "net"}
    assert rows["net"].manifest.model["recipe"]["inputs"] == ["layout/1"]
    assert rows["hand_made"].manifest.model["recipe"]["engine"] is None
    assert rows["net"].manifest.files["fold-1.onnx"] == whole.manifest.files["fold-1.onnx"]
    for bundle in rows.values():
        assert_rates_as_trained(bundle, files[1])


def test_one_evaluation_scores_every_row(whole, tmp_path, files):
    folders = [whole.folder, *whole.folder.parent.glob("ablation/*/bundle")]
    settings = [f"models=[{','.join(map(str, folders))}]", f"data.test={files[1]}", "plots=false"]
    subprocess.run([sys.executable, ROOT / "evaluate.py", *settings, f"output={tmp_path}"], check=True)
    scores = json.loads((tmp_path / "metrics.json").read_text())["scores"]["all"]
    for bundle in map(Bundle.open, folders):
        trained = bundle.manifest.scores["validation"]["mse"]
        assert scores[bundle.name]["overall"]["mse"] == pytest.approx(trained, rel=0.01)


def test_the_command_rates_without_torch(whole):
    program = (
        "import sys; sys.modules['torch'] = None; from chessdiff.cli.main import main; "
        f"sys.argv[1:] = ['rate', '--model', {str(whole.folder)!r}, '--format', 'jsonl', "
        f"'--fen', {LEGAL_FEN!r}, '--moves', {LEGAL_MOVES!r}]; main()"
    )
    row = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert row["model"] == whole.label
    assert row["low"] < row["rating"] < row["high"]


def test_a_missing_stockfish_or_lightgbm_says_how_to_get_it(whole, tmp_path, data, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", str(tmp_path / "absent"))
    for needs_it in lambda: Rater.load(whole.folder), lambda: boost(tmp_path, *data):
        with pytest.raises(EngineError, match="apt install stockfish"):
            needs_it()
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(SettingError, match=r"chessdiff\[boosting\]"):
        Rater.load(whole.folder)


def test_the_training_command_asks_for_lightgbm(tmp_path):
    program = "import sys; sys.modules['lightgbm'] = None; from chessdiff.cli.train import main; main()"
    command = [sys.executable, "-c", program, "experiment=boosting", f"hydra.run.dir={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert "chessdiff[boosting]" in done.stderr


def test_a_damaged_manifest(tmp_path, data):
    bundle = boost(tmp_path, *data, NO_ENGINE)
    manifest = json.loads((bundle.folder / MANIFEST).read_text())
    del manifest["model"]["calibration"]
    (bundle.folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=r"damaged.*calibration"):
        Rater.load(bundle.folder)


def test_with_maia_1500_it_explains(tmp_path, files, data):
    real_stockfish().close()
    nets = shared("nets")
    settings = [f"data.nets={nets}", "boosting.nets=[maia-1500]", "boosting.groups=[engine]", "data.limit=50"]
    first, *_ = assert_rates_as_trained(boost(tmp_path, *data, *settings), files[1], nets=nets)
    assert len(first.chances) == len(first.temptations) == len(first.puzzle.moves[::2])


def test_a_stack_corrects_its_base_and_carries_it(tmp_path, files, data, net, caplog):
    trunk = ["+embedder@model.embedders.trunk=squares", f"model.embedders.trunk.net={net}"]
    base = run(tmp_path / "base", "experiment=small", *SMALL, *data, *trunk, "trainer.max_epochs=1")
    stack = boost(tmp_path / "stack", *data, NO_ENGINE, f"stack={base.folder}")
    assert "trained on 200 of the 200 training puzzles" in caplog.text
    assert len(TrainingPositions.read(stack).sample) == 200
    assert stack.manifest.scores["validation"]["mse"] < base.manifest.scores["validation"]["mse"] / 2
    assert stack.manifest.training["base"]["model"] == base.label

    puzzles = random_puzzles(5)
    together = Rater.load([stack.folder, base.folder]).rate_each(puzzles)
    assert together == [Rater.load(one.folder).rate(puzzles) for one in (stack, base)]
    with pytest.raises(SettingError, match=r"data\.use_setup_move=False"):
        boost(tmp_path / "other", *data, NO_ENGINE, f"stack={base.folder}", "data.use_setup_move=true")
    with pytest.raises(SettingError, match="must be a neural bundle"):
        boost(tmp_path / "other", *data, NO_ENGINE, f"stack={stack.folder}")
    base.folder.rename(tmp_path / "gone")
    assert_rates_as_trained(stack, files[1])


def test_a_stack_on_a_released_bundle_goes_by_file_names(tmp_path, files, caplog):
    fixtures = ROOT / "tests/fixtures"
    settings = [f"data.train={fixtures}/puzzles.csv", f"data.validation={files[1]}", f"data.nets={fixtures}"]
    stack = boost(tmp_path, *settings, NO_ENGINE, f"stack={fixtures}/neural/1/bundle")
    assert "was trained on files named puzzles.csv" in caplog.text
    assert not TrainingPositions.read(stack).complete


@pytest.mark.parametrize("base", ["best", "one that plays key moves on"])
def test_a_stack_rates_as_it_trained_even_key_moves(tmp_path, data, net, base):
    nets = shared("nets") if base == "best" else net.parent
    if base != "best":
        own = [
            "+embedder@model.embedders.wrong=branches",
            f"model.embedders.wrong.net={net}",
            "data.play_on=true",
        ]
        base = run(tmp_path / "base", "experiment=small", *SMALL, *data, *own, "trainer.max_epochs=1").folder
    rows = lichess_rows(80)
    rows[::2] = [row | {"Moves": " ".join(row["Moves"].split()[:2])} for row in rows[::2]]
    train, validation = write_rows(tmp_path / "a.csv", rows[:50]), write_rows(tmp_path / "b.csv", rows[50:])
    settings = [f"data.train={train}", f"data.validation={validation}", f"data.nets={nets}", f"stack={base}"]
    assert_rates_as_trained(boost(tmp_path, *settings, NO_ENGINE), validation, nets=nets)


def test_the_validation_set_is_weighted_towards_the_target(tmp_path, files, data):
    rows = read_rows(files[1])
    short = [len(row["Moves"].split()) == 2 for row in rows]
    unrated = [{key: row[key] for key in ("FEN", "Moves")} for row in compress(rows, short)]
    target = write_rows(tmp_path / "target.csv", unrated)
    settings = [NO_ENGINE, "boosting.nets=[]", "boosting.rounds=2", f"boosting.target={target}"]
    scores = boost(tmp_path, *data, *settings).manifest.scores["validation"]
    squares = [
        (float(row["rating"]) - float(row["actual"])) ** 2 for row in read_rows(tmp_path / "validation.csv")
    ]
    assert scores["weighted_mse"] == pytest.approx(np.mean(list(compress(squares, short))), rel=0.01)
    assert scores["weighted_mse"] > 1.2 * scores["mse"]


def test_weights_match_every_trait_at_once():
    rng = np.random.default_rng(0)
    ours, target = rng.integers(0, 3, (500, 4)), rng.choice(3, (400, 4), p=[0.5, 0.3, 0.2])
    weights = matching_weights(ours, target)
    for own, wanted in zip(ours.T, target.T, strict=True):
        assert np.bincount(own, weights) / 500 == pytest.approx(np.bincount(wanted) / 400, abs=1e-3)


def test_out_of_fold_ratings_do_not_know_their_puzzles():
    """The nets learn random ratings by heart, even those of puzzles that come twice, yet none leaks."""
    rng = np.random.default_rng(0)
    layouts = np.tile(rng.integers(0, 13, (150, 82), np.uint8), (2, 1))
    ratings = np.tile(rng.normal(1500, 400, 150).astype(np.float32), 2)
    settings = NetSettings(folds=3, width=16, blocks=1, epochs=10, batch_size=50, lr=0.01, weight_decay=0)
    graphs, out_of_fold = fit_folds(layouts, ratings, settings, seed=0)
    assert np.corrcoef(fold_ratings([Graph(graph, 1) for graph in graphs], layouts), ratings)[0, 1] > 0.7
    assert np.corrcoef(out_of_fold, ratings)[0, 1] < 0.3


def test_the_papers_preset_halves_the_rate_on_each_plateau_and_then_stops(tmp_path, data, monkeypatch):
    rates, step = [], torch.optim.AdamW.step

    def watched(optimizer):
        rates.append(optimizer.param_groups[0]["lr"])
        return step(optimizer)

    monkeypatch.setattr(torch.optim.AdamW, "step", watched)
    monkeypatch.setattr(folds, "_mse", lambda *both, real=folds._mse: min(real(*both), 1.0))  # never a gain
    small = ["boosting.groups=[net]", "boosting.net.folds=2", "boosting.net.plateau.every=2"]
    bundle = train_boosting(configure(tmp_path, "experiment=boosting_paper", *QUICK[1:], *data, *small))
    assert rates == 2 * ([0.01] * 2 + [0.01 / 2**halvings for halvings in range(5) for _ in range(6)])
    assert b"[learning_rate: 0.1]" in bundle.read("rating.txt")
    assert b"[feature_fraction: 1]" in bundle.read("rating.txt")


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        ("boosting.groups=[]", SettingError, "boosting.groups: .* length >= 1"),
        ("boosting.groups=[themes]", SettingError, r"boosting.groups\[0\]: Invalid .* 'themes'"),
        ("boosting.nets=maia-1500", SettingError, "boosting.nets: Expected `array`"),
        ("boosting.net.folds=1", SettingError, "boosting.net.folds: Expected `int` >= 2"),
        ("+boosting.leaves=3", SettingError, "boosting: .*unknown field `leaves`"),
        ("boosting.lightgbm.num_leaves=1", SettingError, "boosting.lightgbm: .*num_leaves"),
        ("boosting.target=absent.csv", FormatError, "no such file: absent.csv"),
        ("stack=absent", BundleError, "no model 'absent'"),
    ],
)
def test_bad_settings(tmp_path, data, override, error, message):
    with pytest.raises(error, match=message):
        boost(tmp_path, *data, NO_ENGINE, override)
