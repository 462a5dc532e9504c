"""What makes a run's result mean what it says: folds, leaks, reruns, signals, logs and gentle trunks."""

import logging
import signal
import subprocess
import sys
import time

import pytest
import torch

from chessdiff import Rater
from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import SettingError
from chessdiff.features.inputs import STOCKFISH, Recipe
from chessdiff.model import RatingModel, piecewise_loss, stratified_loss
from chessdiff.model.lc0 import Lc0Net
from chessdiff.training.ensemble import _shared_recipe
from chessdiff.training.optimizers import cosine_decay, ramp
from tests.fake_maia2 import write_random_maia2
from tests.support import ROOT, random_puzzles
from tests.training.runs import SMALL, assert_rates_as_trained, lichess_rows, read_rows, run, write_rows

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=2"]


def test_folds_share_no_position_and_cover_the_file(tmp_path):
    rows = lichess_rows(90)
    file = write_rows(
        tmp_path / "twice.csv", rows + [row | {"PuzzleId": row["PuzzleId"] + "+"} for row in rows]
    )
    bundles = [
        run(tmp_path / str(n), *QUICK, f"data.train={file}", "data.folds=3", f"data.fold={n}")
        for n in range(3)
    ]
    folds = [[row["id"] for row in read_rows(one.folder.parent / "validation.csv")] for one in bundles]
    ids = [id_ for fold in folds for id_ in fold]
    assert len(ids) == len(set(ids)) > 170  # all but the test and reserved positions
    for bundle, fold in zip(bundles, folds, strict=True):
        assert all(id_.rstrip("+") in fold and id_.rstrip("+") + "+" in fold for id_ in fold)
        assert bundle.manifest.training["puzzles"] == len(ids) - len(fold)


def test_validating_on_training_puzzles_is_warned_of(tmp_path, files, data, caplog):
    run(tmp_path / "apart", *QUICK, *data)
    assert "too good" not in caplog.text
    run(tmp_path / "subset", *QUICK, *data, f"data.validation={files[0]}", "data.validation_limit=20")
    assert "20 of the 20 validation puzzles" in caplog.text


def test_a_rerun_says_that_it_is_finished_or_goes_on_or_refuses(tmp_path, data, caplog):
    caplog.set_level(logging.INFO)
    first = run(tmp_path, *QUICK, *data)
    assert "already finished" not in caplog.text
    assert run(tmp_path, *QUICK, *data).label == first.label
    assert "already finished, after 14 steps" in caplog.text
    for other in "trainer.max_epochs=1", "trainer.gradient_clip_val=0.1", "trainer.max_steps=5":
        with pytest.raises(SettingError, match=f"other settings .{other.split('=')[0]}"):
            run(tmp_path, *QUICK, *data, other)
    assert run(tmp_path, *QUICK, *data, "trainer.max_epochs=3").manifest.training["steps"] == 21


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_gives_its_exit_code_and_the_run_goes_on(tmp_path, data, sent, code):
    settings = [*QUICK, *data, "schedule=inverse_sqrt"]
    arguments = [*settings, "trainer.max_epochs=100000", f"hydra.run.dir={tmp_path}", "threads=1"]
    with subprocess.Popen(
        [sys.executable, ROOT / "train.py", *arguments, "trainer.enable_progress_bar=false"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not (tmp_path / "last.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(sent)
        assert process.wait(120) == code
    assert not (tmp_path / "bundle").exists()
    steps = torch.load(tmp_path / "last.ckpt")["global_step"]
    bundle = run(tmp_path, *settings, "trainer.max_epochs=100000", f"trainer.max_steps={steps + 2}")
    assert bundle.manifest.training["steps"] == steps + 2


def test_logs_have_the_rate_each_loss_and_the_gradient(tmp_path, data):
    run(tmp_path, *QUICK, *data, "model.themes=[fork]")
    rows = [row for row in read_rows(tmp_path / "logs/version_0/metrics.csv") if row["train/loss"]]
    assert float(rows[0]["train/lr"]) > float(rows[-1]["train/lr"]) > 0
    for row in rows:
        values = {name.removeprefix("train/"): float(value) for name, value in row.items() if value}
        assert values["loss"] == pytest.approx(
            values["rating"] + 0.02 * values["error"] + values["themes"], abs=1e-5
        )
        assert values["gradient_norm"] > 0


@pytest.mark.parametrize("lacking", ["labels", "weight"])
def test_a_head_that_learnt_nothing_is_not_exported(tmp_path, data, lacking):
    own = (
        [*data, "objective.themes=0"]
        if lacking == "weight"
        else [f"data.train={ROOT}/examples/generated.csv"]
    )
    bundle = run(tmp_path, *QUICK, "model=themed", *own)
    assert bundle.manifest.model["themes"] == bundle.manifest.model["heads"] == []
    assert not any("fork" in one.themes for one in Rater.load(bundle.folder).rate(random_puzzles(20)))


def test_a_trunk_learns_at_its_own_rate_and_thaws_from_the_top(tmp_path, data, net):
    trunk = ["+embedder@model.embedders.a=trained", f"model.embedders.a.net={net}", "optimizer=adam"]
    original = Lc0Net.from_file(find_net(str(net))).state_dict()

    def moved(name, *overrides):
        run(tmp_path / name, *QUICK, *data, *trunk, "optimizer.lr=0.01", "trainer.max_steps=1", *overrides)
        weights = torch.load(tmp_path / name / "last.ckpt")["state_dict"]
        return {
            key: float((weights[f"model.embedders.1.net.{key}"] - value).abs().max())
            for key, value in original.items()
        }

    gentle, staged = moved("gentle"), moved("staged", "pretrained.unfreeze=[0,0.5]", "pretrained.lr=3e-4")
    top = [key for key in original if key.startswith("blocks") and key.endswith("conv2.weight")][-1]
    assert [gentle["stem.weight"], gentle[top]] == pytest.approx([1e-4, 1e-4], rel=0.01)  # Adam's first step
    assert [staged["stem.weight"], staged[top]] == pytest.approx([0, 3e-4], rel=0.01)


def test_merging_keeps_stockfishs_version():
    with_engine = Recipe(inputs=(STOCKFISH,), engine="Stockfish 15.1")
    assert _shared_recipe([Recipe(inputs=("move_facts/1",)), with_engine]).engine == "Stockfish 15.1"
    with pytest.raises(SettingError, match="one Stockfish"):
        _shared_recipe([with_engine, Recipe(inputs=(STOCKFISH,), engine="Stockfish 17")])


def test_pooling_after_the_rnn_is_another_model(tmp_path, files, data):
    two = [*QUICK, *data, "+embedder@model.embedders.more=facts"]
    before, after = (
        assert_rates_as_trained(run(tmp_path / pool, *two, f"model.pool={pool}"), files[1])
        for pool in ("before", "after")
    )
    assert before[0].rating != after[0].rating


def test_the_raw_rating_as_target(tmp_path, files, data):
    bundle = run(tmp_path, *QUICK, *data, "model.normalise=false", "optimizer.lr=0.02", "objective.error=0")
    assert bundle.manifest.model["normalisation"] == {"mean": 0, "spread": 1}
    assert_rates_as_trained(bundle, files[1])


def test_a_stratified_loss_has_each_power_in_its_stratum():
    def loss(error):
        return float(stratified_loss(torch.tensor([error]), torch.zeros(1), [1, 2], [3, 4]))

    assert [loss(error) for error in (0.5, -1.5, 2, 4)] == pytest.approx([0.25, 1.5**3, 8, 8 * 2**4])
    errors = torch.linspace(-2, 2, 9)
    torch.testing.assert_close(
        stratified_loss(errors, 0 * errors, [0.37], [4]), piecewise_loss(errors, 0 * errors)
    )
    with pytest.raises(SettingError, match="rising"):
        stratified_loss(errors, errors, [2, 1], [3, 4])


def test_schedules():
    assert [cosine_decay(step, 110, warmup=1 / 11) for step in (4, 10, 35, 60, 110)] == pytest.approx(
        [0.5, 1, 0.8536, 0.5, 0], abs=1e-4
    )
    assert [ramp(step, 100, warmup=0.02, start=0.8, end=0.4) for step in (0, 50, 100)] == pytest.approx(
        [0.4, 0.6, 0.4]
    )


def test_maia2_as_an_embedder_needs_no_checkpoint_afterwards(tmp_path, files, data):
    checkpoint, _ = write_random_maia2(tmp_path / "maia2")
    own = ["+embedder@model.embedders.m=maia2", f"model.embedders.m.checkpoint={checkpoint}"]
    bundle = run(tmp_path, *QUICK, *data, *own, "model.embedders.m.strengths=[1050,2050]")
    saved = torch.load(checkpoint)["model_state_dict"]["module.pos_embedding"]
    checkpoint.unlink()
    assert_rates_as_trained(bundle, files[1])
    assert torch.equal(RatingModel.from_bundle(bundle.folder).embedders[1].net.pos_embedding, saved)
