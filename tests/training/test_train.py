import os
import re
import subprocess
import sys

import pytest
import torch
import zstandard
from hydra.utils import instantiate
from omegaconf import OmegaConf

from chessdiff._runtime.files import shipped
from chessdiff.bundle import Bundle
from chessdiff.data.leakage import split_of
from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.reading import read_records
from chessdiff.model.lc0 import Lc0Net
from chessdiff.puzzle import SUCCESS_COLUMNS
from chessdiff.training.module import RatingModule
from chessdiff.training.run import member_config
from tests.fake_nets import write_random_net
from tests.support import ROOT, shared
from tests.training.runs import (
    SMALL,
    assert_rates_as_trained,
    configure,
    lichess_rows,
    read_rows,
    run,
    write_rows,
)

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=2"]
TRUNKS = ["maia1100", "maia1500", "maia1700", "leela"]


def options(group):
    return [f"{group}={path.stem}" for path in sorted((shipped("conf") / group).glob("*.yaml"))]


@pytest.mark.parametrize(
    "variant",
    [
        *options("sequence"),
        *options("optimizer"),
        "loss=piecewise",
        "loss=stratified",
        *options("schedule"),
        "data.max_boards=2",
    ],
)
def test_each_variant_rates_as_it_trained(tmp_path, files, data, variant):
    assert_rates_as_trained(run(tmp_path, *QUICK, *data, variant), files[1])


@pytest.mark.parametrize(
    "experiment",
    [one for one in options("experiment") if not re.search("boosting|diffusion|finetune|best", one)],
)
def test_each_experiment_builds_its_model(tmp_path, experiment):
    nets = shared("nets") if experiment.endswith("paper_full") else None
    config = configure(tmp_path, experiment, *[f"data.nets={nets}"] * bool(nets))
    assert instantiate(config.model, _convert_="all").inputs


def test_the_members_of_best_need_no_teacher_but_a_shipped_one_and_show_the_same_boards(tmp_path):
    config = configure(tmp_path, "experiment=best")
    for number, member in enumerate(config.members, 1):
        own = member_config(config, member, number)
        stages = [OmegaConf.merge(own, stage) for stage in own.stages[: own.last_stage]]
        assert {stage.data.teacher for stage in stages} <= {None, "best"}
        assert stages[-1].data.play_on and stages[-1].schedule.end == 0


def test_training_learns_ratings_ranges_and_themes(tmp_path, files, data):
    bundle = run(
        tmp_path, *QUICK, *data, "trainer.max_epochs=20", "optimizer.lr=0.01", "model.themes=[fork,pin]"
    )
    assert bundle.manifest.scores["validation"]["mse"] < 20_000  # the ratings' variance is 200,000
    ratings, rows = assert_rates_as_trained(bundle, files[1]), read_rows(files[1])
    covered = [one.low <= float(row["Rating"]) <= one.high for one, row in zip(ratings, rows, strict=True)]
    assert sum(covered) == 48
    assert sum(one.themes == (row["Themes"].split()[0],) for one, row in zip(ratings, rows, strict=True)) > 55
    assert {"train/mse", "validation/mse"} <= set(read_rows(tmp_path / "logs/version_0/metrics.csv")[0])


def test_a_mix_of_frozen_trunks(tmp_path, files, data, net):
    wider = write_random_net(tmp_path / "wider.pb.gz", channels=16, wdl=False)
    mix = [
        "+embedder@model.embedders.a=flat",
        "+embedder@model.embedders.b=squares",
        f"model.embedders.a.net={net}",
        f"model.embedders.b.net={wider}",
        f"model.success=[{net}]",
        "data.final_position=true",
    ]
    assert_rates_as_trained(run(tmp_path, *QUICK, *data, *mix), files[1])


@pytest.mark.parametrize("experiment", ["paper", "best", "lite"])
def test_experiments_on_the_real_nets(tmp_path, files, data, experiment):
    nets = shared("nets")
    limits = ["data.limit=40", "data.validation_limit=20", f"data.nets={nets}", "trainer.max_epochs=2"]
    bundle = run(tmp_path, f"experiment={experiment}", *SMALL, *data, *limits)
    [first, *_] = assert_rates_as_trained(bundle, files[1], nets=nets)
    assert len(first.chances) == (len(first.puzzle.moves) + 1) // 2
    assert first.temptations
    assert bool(bundle.manifest.model["recipe"]["nets"]) == (experiment != "lite")


def test_paper_full_trains_its_trunks_into_the_bundle(tmp_path):
    net = write_random_net(tmp_path / "net.pb.gz")
    rows = [row | dict.fromkeys(SUCCESS_COLUMNS, row["Rating"] / 3000) for row in lichess_rows(120)]
    file = write_rows(tmp_path / "competition.csv", rows)
    nets = [f"model.embedders.{name}.net={net}" for name in TRUNKS]
    data = [f"data.train={file}", "data.holdout=0.3", f"data.cache={tmp_path / 'cache'}"]
    bundle = run(tmp_path, "experiment=paper_full", *SMALL, *data, *nets, "trainer.max_epochs=2")

    trained = torch.load(tmp_path / "last.ckpt")["state_dict"]
    name, before = next(Lc0Net.from_file(find_net(str(net))).named_parameters())
    assert not torch.equal(before, trained[f"model.embedders.0.net.{name}"])
    assert not list((tmp_path / "cache").rglob("planes*"))
    assert bundle.manifest.model["recipe"]["view"] == {
        "use_setup_move": True,
        "final_position": True,
        "max_boards": 10,
        "play_on": False,
        "free_pieces": True,
    }
    net.unlink()
    assert_rates_as_trained(bundle, file)


def test_with_no_path_the_official_file_is_fetched_filtered_and_split_by_position(tmp_path, monkeypatch):
    plain = write_rows(tmp_path / "db.csv", lichess_rows(500))
    (official := tmp_path / "db.csv.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    monkeypatch.setattr("chessdiff.data.dataset.fetch_puzzle_database", lambda: official)
    bundle = run(tmp_path, *QUICK, "data.train=null", "data.min_plays=500", "data.max_deviation=90")

    kept = {
        record.id: split_of(record.puzzle)
        for record, row in zip(read_records(plain), read_rows(plain), strict=True)
        if row["NbPlays"] != "100" and row["RatingDeviation"] != "120"
    }
    validation = {row["id"] for row in read_rows(tmp_path / "validation.csv")}
    usable = {name for name, split in kept.items() if split in ("train", "validation")}
    assert validation < usable < set(kept)
    assert bundle.manifest.training["puzzles"] == len(usable - validation)
    assert bundle.manifest.training["splits"] == ["train"]


def test_the_seed_decides_the_result(tmp_path, data):
    labels = [run(tmp_path / str(n), *QUICK, *data, f"seed={seed}").label for n, seed in enumerate([1, 1, 2])]
    assert labels[0] == labels[1] != labels[2]


@pytest.mark.parametrize("stop", [3, 7, 10, 14])  # an epoch has seven steps
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, data, monkeypatch, stop):
    settings = [*QUICK, *data, "trainer.max_epochs=3", "checkpoint_minutes=0", "width=32"]
    unbroken = run(tmp_path / "unbroken", *settings)
    steps, original = [], RatingModule.training_step

    def step(self, batch):
        steps.append(self.global_step)
        if len(steps) == stop + 1:
            raise MemoryError
        return original(self, batch)

    monkeypatch.setattr(RatingModule, "training_step", step)
    with pytest.raises(MemoryError):
        run(tmp_path / "broken", *settings)
    assert run(tmp_path / "broken", *settings).label == unbroken.label
    assert steps == [*range(stop + 1), *range(stop, 21)]
    assert run(tmp_path / "broken", *settings).label == unbroken.label  # and a finished run only exports
    assert len(steps) == 22


def test_steps_after_the_last_whole_epoch_are_kept(tmp_path, data):
    labels = [
        run(tmp_path / str(steps), *QUICK, *data, "schedule=inverse_sqrt", f"trainer.max_steps={steps}").label
        for steps in (7, 12)
    ]
    assert labels[0] != labels[1]


def test_a_checkpoint_with_a_flipped_bit_is_refused(tmp_path, data):
    run(tmp_path, *QUICK, *data)
    weight = torch.load(tmp_path / "last.ckpt")["state_dict"]["model.output.weight"].numpy().tobytes()
    content = (tmp_path / "last.ckpt").read_bytes()
    (tmp_path / "last.ckpt").write_bytes(content.replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    with pytest.raises(SettingError, match=r"last\.ckpt is damaged"):
        run(tmp_path, *QUICK, *data)


def test_a_run_is_not_resumed_with_other_settings(tmp_path, data):
    run(tmp_path, *QUICK, *data)
    with pytest.raises(SettingError, match=r"other settings \(optimizer.lr, data\)"):
        run(tmp_path, *QUICK, *data, "optimizer.lr=0.1", "data.limit=50")


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        ("data.train=nowhere.csv", FormatError, "no such file: nowhere.csv"),
        ("data.min_plays=9000", FormatError, "no puzzles pass"),
        ("data.validation_limit=3", SettingError, "3 validation puzzles"),
        ("data.batch_size=0", SettingError, "data.batch_size"),
        ("model.success=[maia2]", FormatError, "line 2: no Maia-2 columns"),
        ("trainer.devices=0", SettingError, "trainer.devices"),
    ],
)
def test_mistakes_are_named(tmp_path, data, override, error, message):
    with pytest.raises(error, match=message):
        run(tmp_path, *QUICK, *data, override)


def test_no_gpu_is_said_plainly(tmp_path, data, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SettingError, match="no CUDA device"):
        run(tmp_path, *QUICK, *data, "trainer=gpu")


def test_a_sweep_with_wandb_offline_and_an_embedder_from_outside(tmp_path, files, data):
    own = "+model.embedders.own={_target_: own_embedder.SmallConvolutions, width: 16}"
    sweep = ["--multirun", *QUICK, *data, own, "seed=1,2", "logger=wandb", "logger.offline=true"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "examples")}
    subprocess.run([sys.executable, ROOT / "train.py", *sweep], cwd=tmp_path, env=environment, check=True)
    bundles = [Bundle.open(folder) for folder in tmp_path.glob("multirun/*/*/*/bundle")]
    assert len({bundle.label.partition("@")[2] for bundle in bundles}) == 2
    assert {bundle.name for bundle in bundles} == {"small-0", "small-1"}
    for bundle in bundles:
        assert "planes/1" in bundle.manifest.model["recipe"]["inputs"]
        assert_rates_as_trained(bundle, files[1])
        [log] = bundle.folder.parent.glob("wandb/offline-run-*/*.wandb")
        assert b"validation/mse" in log.read_bytes()
        assert bundle.name.encode() in log.read_bytes()


def test_the_example_trains_in_a_plain_loop(tmp_path, files):
    subprocess.run(
        [sys.executable, ROOT / "examples/own_embedder.py", files[0], tmp_path / "own"], check=True
    )
    assert Bundle.open(tmp_path / "own").manifest.scores["validation"]["mse"] < 50_000
