"""Bundles that load into torch again, and training that goes on from them."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch

from chessdiff import Rater
from chessdiff.bundle import MANIFEST, Bundle
from chessdiff.cli import train as command
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import Featurizer
from chessdiff.model import RatingModel
from chessdiff.training.module import RatingModule
from tests.fixtures.make import FIXTURES
from tests.support import random_puzzles, shared
from tests.training.runs import (
    SMALL,
    assert_rates_as_trained,
    is_int8,
    lichess_rows,
    read_rows,
    run,
    write_rows,
)

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=2"]
PUZZLES = random_puzzles(12, 3)


def predict(model, nets=None):
    [inputs] = Featurizer(model.recipe, nets=nets)(PUZZLES)
    with torch.no_grad():
        return model({name: torch.from_numpy(array) for name, array in inputs.items()})


def assert_loads_as_it_rates(bundle, nets=None):
    model, rater = RatingModel.from_bundle(bundle), Rater.load(bundle, nets=nets)
    predicted = predict(model, nets)
    points, units = (40, 0.05 * float(predicted.embedding.max())) if is_int8(rater.bundles[0]) else (1, 1e-3)
    np.testing.assert_allclose(
        model.points(predicted.rating), [one.rating for one in rater.rate(PUZZLES)], atol=points
    )
    np.testing.assert_allclose(predicted.embedding, rater.embed(PUZZLES), atol=units)
    return model


@pytest.fixture(scope="module")
def base(tmp_path_factory, data):
    learnt = ["trainer.max_epochs=12", "optimizer.lr=0.01", "model.themes=[fork,pin]"]
    return run(tmp_path_factory.mktemp("base"), *QUICK, *data, *learnt)


@pytest.mark.parametrize("name", ["lite", "best"])
def test_a_shipped_model_loads_into_torch(name):
    assert_loads_as_it_rates(name, shared("nets") if name == "best" else None)


def test_a_merged_bundle_gives_its_members_and_trains_on(tmp_path, files, data, base):
    other = run(tmp_path / "other", *QUICK, *data, "seed=1", "trainer.max_epochs=12", "optimizer.lr=0.01")
    merged = run(tmp_path / "both", f"members=[{base.folder.parent},{other.folder.parent}]")
    members = assert_loads_as_it_rates(merged.folder).members
    for member, own in zip(members, (base, other), strict=True):
        torch.testing.assert_close(
            predict(member).rating, predict(RatingModel.from_bundle(own.folder)).rating
        )
    tuned = run(tmp_path / "tuned", "experiment=finetune", f"init={merged.folder}", *data)
    assert_rates_as_trained(tuned, files[1])
    assert len(assert_loads_as_it_rates(tuned.folder).members) == 2


def test_members_may_be_shipped_models(tmp_path, files, data, base):
    with pytest.raises(SettingError, match=r"differ in data\.play_on"):
        run(tmp_path, f"members=[lite,{base.folder}]", *data)
    own = run(tmp_path / "own", *QUICK, *data, "data.play_on=true")
    members = f"members=[lite,{own.folder}]"
    with pytest.raises(SettingError, match=r"need data\.validation"):
        run(tmp_path, members)
    merged = run(tmp_path, members, *data, "data.min_plays=null")
    assert merged.manifest.scores["validation"]["mse"] <= own.manifest.scores["validation"]["mse"] + 1
    assert_rates_as_trained(merged, files[1])
    assert_loads_as_it_rates(merged.folder)


def test_a_bundle_of_the_first_release_says_why_it_cannot_be_trained():
    folder = FIXTURES / "neural/1/bundle"
    with pytest.raises(BundleError, match="cannot be trained: it is from chessdiff 0"):
        RatingModel.from_bundle(folder)
    with pytest.raises(BundleError, match="gives no vectors: it is from chessdiff 0"):
        Rater.load(folder, nets=FIXTURES).embed(PUZZLES)


def test_nothing_is_imported_on_a_bundles_word(tmp_path, base, monkeypatch):
    (tmp_path / "tempting.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    folder = shutil.copytree(base.folder, tmp_path / "bundle")
    manifest = json.loads((folder / MANIFEST).read_text()) | {"checksums": {}}
    manifest["model"]["config"]["arguments"]["sequence"]["class"] = "tempting.Thing"
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=r"needs the class tempting\.Thing"):
        RatingModel.from_bundle(folder)
    assert "tempting" not in sys.modules


def test_init_moves_to_another_scale_and_keeps_heads_that_have_no_labels(tmp_path, base, monkeypatch):
    rows = [row | {"Rating": row["Rating"] / 100 + 40, "Themes": ""} for row in lichess_rows(300, 7)]
    file = write_rows(tmp_path / "own.csv", rows)
    overrides = [f"init={base.folder}", f"data.train={file}", "data.holdout=0.2", "data.workers=1"]
    monkeypatch.setattr(sys, "argv", ["train.py", *overrides, f"hydra.run.dir={tmp_path}"])
    command.main()
    tuned = Bundle.open(tmp_path / "bundle")
    assert tuned.manifest.scores["validation"]["mse"] < 4  # the ratings' variance is 20
    assert tuned.manifest.training["init"]["label"] == base.label
    ratings = assert_rates_as_trained(tuned, file)
    actual = {row["id"]: float(row["actual"]) for row in read_rows(tmp_path / "validation.csv")}
    truths = [actual[row["PuzzleId"]] for row in rows if row["PuzzleId"] in actual]
    assert np.mean(
        [one.low <= truth <= one.high for one, truth in zip(ratings, truths, strict=True)]
    ) == pytest.approx(0.8, abs=0.04)
    before = Rater.load(base.folder).rate(one.puzzle for one in ratings)
    assert any("fork" in one.themes for one in before)
    assert np.mean([one.themes == other.themes for one, other in zip(ratings, before, strict=True)]) > 0.9


def test_stages_go_on_from_the_last_bundle_alone(tmp_path, data, monkeypatch):
    stages = "stages=[{trainer: {max_epochs: 1}}, {optimizer: {lr: 0.001}}, {trainer: {max_epochs: 3}}]"
    unbroken = run(tmp_path / "unbroken", *QUICK, *data, stages)
    second = run(tmp_path / "first", *QUICK, *data, stages, "last_stage=2")
    assert second.manifest.training["init"]["steps"] == 7
    shutil.copytree(second.folder, tmp_path / "moved/stage-2/bundle")
    steps, original = [], RatingModule.training_step
    monkeypatch.setattr(
        RatingModule, "training_step", lambda self, batch: steps.append(1) or original(self, batch)
    )
    assert run(tmp_path / "moved", *QUICK, *data, stages).label == unbroken.label
    assert len(steps) == 21


def test_any_choice_of_parts_finds_the_same_shards(tmp_path, files):
    for n in range(3):
        write_rows(tmp_path / f"part-{n}.csv", lichess_rows(20, seed=n))
    settings = [f"data.train={tmp_path}/part-*.csv", f"data.validation={files[1]}", "cache_only=true"]
    settings += ["experiment=small", f"data.cache={tmp_path}/cache"]
    for parts in "[0,1]", "[1,3]":
        run(tmp_path / "run", *settings, f"data.parts={parts}")
    shards = set(tmp_path.glob("cache/v1/*"))
    run(tmp_path / "run", *settings, "data.parts=[0,3]")
    assert set(tmp_path.glob("cache/v1/*")) == shards
    assert len(shards) == 4


def test_a_model_grows_from_a_smaller_one(tmp_path, data):
    small = run(tmp_path / "small", *QUICK, *data, "model.mixer=32")
    larger = ["model.mixer=48", "+embedder@model.embedders.more=facts", "optimizer.lr=1e-9"]
    grown = run(tmp_path / "grown", *QUICK, *data, *larger, f"init={small.folder}", "grow=true", "seed=1")
    before, after = (RatingModel.from_bundle(bundle.folder) for bundle in (small, grown))
    assert len(after.embedders) == len(before.embedders) + 1
    assert after.mixer[1].weight.shape[0] == 48
    torch.testing.assert_close(after.mixer[1].weight[:32], before.mixer[1].weight)
    torch.testing.assert_close(after.sequence.state_dict(), before.sequence.state_dict())
    assert grown.manifest.training["init"]["label"] == small.label


def test_the_bundle_holds_the_averaged_weights(tmp_path, data):
    bundle = run(tmp_path, *QUICK, *data, "trainer.max_epochs=1", "data.batch_size=16", "average=4")
    saved = torch.load(tmp_path / "last.ckpt", weights_only=True)
    kept = RatingModel.from_bundle(bundle.folder).output.weight
    averaged, last = (saved[key]["model.output.weight"] for key in ("state_dict", "current_model_state"))
    assert torch.equal(kept, averaged.half().float())
    assert not torch.equal(kept, last.half().float())
