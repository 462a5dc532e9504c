"""Two real processes, started by Lightning from the command line."""

import json
import subprocess
import sys

import pytest

from chessdiff.bundle import Bundle
from chessdiff.errors import SettingError
from tests.training.runs import SMALL, assert_rates_as_trained, lichess_rows, read_rows, run, write_rows

WATCHED = """
import functools, json, os
from chessdiff.cli.train import main
from chessdiff.training.module import RatingModule
from chessdiff.data.shards import Shard

def note(*event):
    with open(f"{os.environ.get('LOCAL_RANK', 0)}.jsonl", "a") as file:
        print(json.dumps(event), file=file)

def watch(owner, name, describe):
    original = getattr(owner, name)
    @functools.wraps(original)
    def watched(self, first, *more):
        note(name, describe(self, first))
        return original(self, first, *more)
    setattr(owner, name, watched)

watch(Shard, "store_puzzles", lambda shard, _: shard.folder.name)
watch(RatingModule, "training_step", lambda self, rows: [self.current_epoch, rows["target/rating"].tolist()])
RatingModule.on_train_end = lambda self: note("weights", [one.sum().item() for one in self.parameters()])
main()
"""


def test_two_processes_share_the_puzzles_the_cache_and_the_metrics(tmp_path):
    # Odd counts, and ratings that tell the puzzles apart.
    rows = [row | {"Rating": 600 + 9 * n} for n, row in enumerate(lichess_rows(151))]
    train, validation = write_rows(tmp_path / "train.csv", rows), write_rows(tmp_path / "val.csv", rows[:45])
    (tmp_path / "watched.py").write_text(WATCHED)
    settings = [
        *[
            "experiment=experts",
            *SMALL,
            "model.embedders.pieces.channels=8",
            "model.embedders.pieces.layers=2",
        ],
        *[
            "data.maia_limit=0",
            "data.auxiliary_nets=[]",
            "data.min_plays=null",
            "data.workers=1",
            "data.cache=cache",
        ],
        *[f"data.train={train}", f"data.validation={validation}", "output=out", "checkpoint_minutes=0"],
        *["trainer.devices=2", "trainer.max_epochs=2", "threads=1"],
    ]
    subprocess.run([sys.executable, "watched.py", *settings], cwd=tmp_path, check=True, timeout=300)

    logs = [list(map(json.loads, (tmp_path / f"{rank}.jsonl").read_text().splitlines())) for rank in (0, 1)]

    def events(name):
        return [[detail for kind, detail in log if kind == name] for log in logs]

    for epoch in 0, 1:
        first, second = (
            [r for at, batch in log if at == epoch for r in batch] for log in events("training_step")
        )
        assert sorted(first + second) == [row["Rating"] for row in rows]
        assert min(len(first), len(second)) >= 70
    built, built_again = events("store_puzzles")
    assert len(built) == len(set(built)) == 2 and not built_again
    assert events("weights")[0] == events("weights")[1] != []

    bundle = Bundle.open(tmp_path / "out/bundle")
    [metrics] = (tmp_path / "out/logs").glob("*/metrics.csv")
    logged = [float(row["validation/mse"]) for row in read_rows(metrics) if row["validation/mse"]]
    assert min(logged) == pytest.approx(bundle.manifest.scores["validation"]["mse"], rel=1e-3)
    assert_rates_as_trained(bundle, validation)


def test_two_processes_go_through_every_stage_and_member(tmp_path, data):
    members = "members=[{experiment: small, stages: [{}, {}]}, {experiment: small, seed: 5}]"
    settings = [
        members,
        *SMALL,
        *data,
        "output=out",
        "trainer.devices=2",
        "trainer.max_epochs=1",
        "threads=1",
    ]
    (tmp_path / "watched.py").write_text(WATCHED)
    subprocess.run([sys.executable, "watched.py", *settings], cwd=tmp_path, check=True, timeout=300)

    first, second = (
        [line for line in (tmp_path / f"{rank}.jsonl").read_text().splitlines() if "weights" in line]
        for rank in (0, 1)
    )
    assert first == second and len(set(first)) == 3
    trainings = Bundle.open(tmp_path / "out/bundle").manifest.training["members"]
    assert [training["seed"] for training in trainings] == [1, 5]


def test_a_batch_too_small_to_share_is_refused(tmp_path, data):
    with pytest.raises(SettingError, match="2 processes cannot share a batch of 1"):
        run(tmp_path, "experiment=small", *data, "trainer.devices=2", "data.batch_size=1")
