"""Runs in stages: on any table, scaled down, checked before they start, and growing a model."""

import pytest
import torch
from hydra.utils import instantiate

from chessdiff import ChessdiffError
from chessdiff.data.cache import Cache
from chessdiff.features import Featurizer
from chessdiff.model import RatingModel
from chessdiff.training.recipes import check_recipe, fitted_to_data, stages_of
from chessdiff.training.starts import inherit
from tests.support import ROOT, random_puzzles, shared
from tests.training.runs import SMALL, configure, lichess_rows, run, write_rows

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=1"]


@pytest.mark.parametrize(
    ("third", "cause"),
    [
        ("{data: {teacher: nobody}}", "nobody"),
        ("{data: {min_plays: 5000}}", "0 training"),
        ("{data: {portion: [0.5, 0.2]}}", "data.portion"),
        ("{data: {auxiliary_nets: [no-such-net], maia_limit: 5}}", "no-such-net"),
        ("{grow: true, model: {pool: never}}", "pool"),
        ("{blend: 4}", "blend"),
    ],
)
def test_a_stage_that_cannot_work_is_refused_before_the_first(tmp_path, data, third, cause):
    with pytest.raises(ChessdiffError, match=f"(?s)stage 3 of mine: .*{cause}"):
        run(tmp_path, *QUICK, *data, f"stages=[{{seed: 1}}, {{seed: 2}}, {third}]")
    assert not (tmp_path / "stage-1").exists()


@pytest.mark.parametrize("experiment", ["lite", "wide"])
def test_the_shipped_recipes_take_a_table_with_no_plays_and_scale_down(tmp_path, experiment):
    nets = shared("nets/maia-1100.pb.gz").parent
    table = [f"data.train={ROOT}/examples/generated.csv", "data.limit=250", f"data.nets={nets}"]
    with pytest.raises(ChessdiffError, match=r"stage 1 .*data\.holdout"):
        check_recipe(configure(tmp_path, f"experiment={experiment}", *table))
    config = configure(tmp_path, f"experiment={experiment}", *table, "data.holdout=0.2")
    check_recipe(config)
    stages = [fitted_to_data(stage) for stage in stages_of(config)]
    assert {(stage.data.min_plays, stage.data.batch_size) for stage in stages} == {(None, 32)}
    assert {stage.average for stage in stages} == {None, 2}


def test_portions_share_out_the_shards(tmp_path, monkeypatch):
    from chessdiff.data.labels import read_labelled
    from chessdiff.features import make_recipe

    monkeypatch.setattr("chessdiff.data.cache.SHARD_SIZE", 2)
    file, recipe = write_rows(tmp_path / "train.csv", lichess_rows(80)), make_recipe([])

    def ids(*portion):
        parts = Cache(folder=tmp_path, portion=portion).build(
            lambda: read_labelled(file), lambda _: recipe, ()
        )
        return [int(name.partition("-")[2]) for part in parts for name in part.ids]

    assert ids(0, 0.5) + ids(0.5, 1) == list(range(80))
    assert ids(0.9, 1) == list(range(48, 80))  # widened to sixteen shards


def test_a_wider_and_deeper_model_starts_with_the_ratings_of_its_base(tmp_path):
    base = RatingModel.from_bundle("lite")
    arguments = base.arguments
    larger = [
        f"model.sequence.hidden={arguments['sequence'].arguments['hidden'] + 32}",
        f"model.head={arguments['head'] + 32}",
        f"model.mixer={arguments['mixer'] + 32}",
        f"model.mixer_layers={arguments['mixer_layers'] + 3}",
        "model.embedders.pieces.readers=3",
    ]
    grown = instantiate(configure(tmp_path, "experiment=lite", *larger).model, _convert_="all").eval()
    [inputs] = Featurizer(base.recipe)(random_puzzles(8))
    batch = {name: torch.from_numpy(array) for name, array in inputs.items()}
    grown.prepare(batch, torch.tensor([1000.0, 2000.0]))
    inherit(grown, base)
    assert sum(map(torch.numel, grown.parameters())) > 1.3 * sum(map(torch.numel, base.parameters()))
    torch.testing.assert_close(grown(batch).rating, base(batch).rating, atol=1e-4, rtol=0)
    torch.testing.assert_close(grown.train()(batch).rating, base(batch).rating, atol=1e-4, rtol=0)


def test_a_blend_lies_between_the_trained_weights_and_their_start(tmp_path, data):
    def weights(bundle):
        return dict(RatingModel.from_bundle(bundle.folder).named_parameters())

    base = run(tmp_path / "base", *QUICK, *data)
    further = [*QUICK, *data, f"init={base.folder}", "grow=true", "model.mixer=8"]
    start, trained = weights(base), weights(run(tmp_path / "plain", *further))
    blended = weights(run(tmp_path / "blended", *further, "blend=0.25"))
    assert set(trained) - set(start)
    assert (trained["output.weight"] - start["output.weight"]).abs().max() > 0.01
    for name, weight in trained.items():
        expected = 0.75 * weight + 0.25 * start.get(name, weight)
        torch.testing.assert_close(blended[name], expected, atol=1e-4, rtol=2e-3)
    with pytest.raises(ChessdiffError, match="blend needs an init"):
        run(tmp_path / "alone", *QUICK, *data, "blend=0.25")
