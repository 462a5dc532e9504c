"""Inputs and embedders from outside the package."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from chessdiff import Puzzle, PuzzleError, Rater
from chessdiff.errors import BundleError, SettingError
from chessdiff.features import declaration_of, declarations, register
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer
from chessdiff.model import RatingModel
from chessdiff.training.module import RatingModule
from tests import own_inputs
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, random_puzzles
from tests.training.runs import SMALL, assert_rates_as_trained, lichess_rows, run, write_rows

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=2"]
OWN = ["model.metadata=[mobility/1]", "model.embedders.facts.columns=[pieces_left/1]"]


def embedder(name, flaw="null"):
    flaw = f", flaw: {flaw}" * (name == "Unmarked")
    return f"+model.embedders.own={{_target_: {own_inputs.__name__}.{name}, width: 16{flaw}}}"


def test_they_are_cached_by_workers_trained_on_and_rated(tmp_path, files, data, monkeypatch):
    monkeypatch.setattr("chessdiff.data.cache.SHARD_SIZE", 100)
    bundle = run(tmp_path, *QUICK, *data, *OWN, "data.workers=2", f"data.cache={tmp_path / 'cache'}")
    assert [len(list(tmp_path.rglob(f"{name}-*.npy"))) for name in ("mobility", "pieces_left")] == [3, 3]
    assert_rates_as_trained(bundle, files[1])

    def python(*arguments, **options):
        return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, **options)

    rate = ["-m", "chessdiff", "rate", "--model", bundle.folder, "--fen", LEGAL_FEN, "--moves", LEGAL_MOVES]
    without = python(*rate, text=True)
    assert without.returncode == 2
    assert "unknown input 'pieces_left/1'" in without.stderr
    assert python(*rate, env=os.environ | {"CHESSDIFF_INPUTS": own_inputs.__name__}).returncode == 0
    unpickle = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    assert python("-c", unpickle, input=pickle.dumps(Rater.load(bundle.folder))).returncode == 0


def test_a_context_has_each_board_as_its_mover_sees_it():
    puzzles = random_puzzles(20)
    [inputs] = Featurizer(make_recipe(["mobility/1"]))(puzzles)
    assert inputs["mobility/1"][:, 0].tolist() == [puzzle.board().legal_moves.count() for puzzle in puzzles]


def test_every_input_has_its_declared_shape(net):
    names = [f"{one.name}:{net}" if one.argument == "net" else one.name for one in declarations()]
    names = [name for name in names if name not in ("column/1", "stockfish/1", "maia2/1")]
    [inputs] = Featurizer(make_recipe(names))(random_puzzles(5))  # which checks the shapes
    assert all(
        inputs[name].dtype == declaration_of(name).dtype and inputs[name].any()
        for name in names
        if name != "key_move/1"
    )


def test_a_declaration_is_checked():
    good = declaration_of("mobility/1")
    for changes, message in ({"name": "a b"}, "a word and a version"), ({"name": "planes/1"}, "own inputs"):
        with pytest.raises(SettingError, match=message):
            register(replace(good, **changes))
    register(replace(good, name="misshapen/1", scope="board"))
    try:
        with pytest.raises(SettingError, match=r"misshapen/1 gave .* \(3, 1\).* a row for each board"):
            Featurizer(make_recipe(["misshapen/1"]))(random_puzzles(3))
    finally:
        register(replace(good, name="misshapen/1"))


def test_the_head_takes_a_column_of_the_table(tmp_path, caplog):
    rng = np.random.default_rng(0)
    rows = [row | {"Hint": (hint := rng.normal()), "Rating": 1500 + 300 * hint} for row in lichess_rows(300)]
    rows[4]["Hint"] = "lots"
    file = write_rows(tmp_path / "hinted.csv", rows)
    learn = ["trainer.max_epochs=15", "optimizer.lr=0.01", "model.metadata=[column/1:Hint]"]
    bundle = run(tmp_path, *QUICK, f"data.train={file}", *learn)
    assert "line 6: the model needs a number in the column Hint, not 'lots'" in caplog.text
    assert bundle.manifest.scores["validation"]["mse"] < 15_000  # the ratings' variance is 90,000
    assert_rates_as_trained(bundle, file)
    with pytest.raises(PuzzleError, match="needs a number in the column Hint"):
        Rater.load(bundle.folder).rate([Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)])


def test_a_marked_embedder_trains_again_and_another_says_why_not(tmp_path, files, data):
    assert (
        "pieces/1"
        in RatingModel.from_bundle(run(tmp_path / "a", *QUICK, *data, embedder("Marked")).folder).inputs
    )
    bundle = run(tmp_path / "b", *QUICK, *data, embedder("Unmarked"))
    assert_rates_as_trained(bundle, files[1])
    with pytest.raises(BundleError, match="Unmarked is not marked with"):
        RatingModel.from_bundle(bundle.folder)


@pytest.mark.parametrize("flaw", ["len", "number", "encoder"])
def test_a_model_that_does_not_export_is_refused_before_training(tmp_path, data, monkeypatch, flaw):
    monkeypatch.setattr(RatingModule, "training_step", lambda *_: pytest.fail("it trained"))
    with pytest.raises(SettingError, match="export"):
        run(tmp_path, *QUICK, *data, embedder("Unmarked", flaw))
    assert not (tmp_path / "bundle").exists()
