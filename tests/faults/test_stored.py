"""What earlier code stored still opens. `tests/fixtures/make.py` adds today's formats."""

import json
import shutil

import numpy as np
import pytest

from chessdiff._runtime.settings import checked
from chessdiff.bundle import Bundle
from chessdiff.features.inputs import Featurizer, Recipe
from chessdiff.formats.reading import read_puzzles
from chessdiff.rating.rescaler import Rescaler
from chessdiff.training.module import RatingModule
from tests.faults.jobs import contents
from tests.fixtures.make import CACHED, FIXTURES, PUZZLES, RECORD, TRAINING, VERSIONS, build_cache, points
from tests.training.runs import run


def each(*kinds):
    folders = [folder for kind in kinds for folder in sorted((FIXTURES / kind).glob("[0-9]*"))]
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}/{path.name}")


def recorded(folder):
    return json.loads((folder / RECORD).read_text())


@pytest.mark.parametrize("kind", VERSIONS)
def test_every_format_version_has_a_fixture(kind):
    versions = range(1, VERSIONS[kind] + 1)
    missing = [version for version in versions if not (FIXTURES / kind / str(version) / RECORD).is_file()]
    assert not missing, "run `python -m tests.fixtures.make`, and commit what it adds"


@each("neural", "boosting")
def test_a_bundle_gives_its_recorded_ratings(folder):
    bundle = Bundle.open(folder / "bundle")
    assert all(map(bundle.read, bundle.manifest.files))
    assert bundle.label == recorded(folder)["label"]
    np.testing.assert_allclose(points(bundle.folder), recorded(folder)["points"], atol=1)


@each("cache")
def test_a_cache_is_hit_and_holds_what_is_computed_today(tmp_path, folder):
    cache = shutil.copytree(folder / "cache", tmp_path / "cache")
    recipe = checked(Recipe, recorded(folder)["recipe"])
    [part] = build_cache(cache, recipe)
    assert contents(cache) == contents(folder / "cache")
    assert not list(cache.rglob("lock"))  # no builder came near it

    featurizer = Featurizer(recipe, nets=FIXTURES)
    [expected] = featurizer(list(read_puzzles(PUZZLES))[:CACHED])
    [from_packed] = featurizer.from_packed(part.shard.packed())
    for name in recipe.inputs:
        np.testing.assert_allclose(part.shard.input(recipe, name), expected[name], atol=0.01)
        np.testing.assert_array_equal(from_packed[name], expected[name])
    assert len(part.shard.buckets()) == CACHED


@each("checkpoint")
def test_a_checkpoint_resumes_and_ends_as_its_run_would_have(tmp_path, folder, monkeypatch):
    record, steps, training_step = recorded(folder), [], RatingModule.training_step

    def counted(module, batch):
        steps.append(module.global_step)
        return training_step(module, batch)

    monkeypatch.setattr(RatingModule, "training_step", counted)
    shutil.copy(folder / "last.ckpt", tmp_path)
    bundle = run(tmp_path, *TRAINING)
    assert steps == list(range(record["step"], record["steps"]))
    np.testing.assert_allclose(
        points(bundle.folder), record["points"], atol=3
    )  # processors round differently


@each("rescaler")
def test_a_rescaler_gives_its_recorded_ratings(folder):
    rescaler, record = Rescaler.load(folder / "rescaler.json"), recorded(folder)
    np.testing.assert_allclose(rescaler(record["ratings"]), record["rescaled"])
