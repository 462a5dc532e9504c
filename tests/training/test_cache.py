import logging
import shutil
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import torch

from chessdiff.data import batches, cache
from chessdiff.data.batches import CHANCES, RATINGS, Batches
from chessdiff.data.cache import Cache
from chessdiff.data.labels import read_labelled
from chessdiff.errors import CacheError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer, Recipe
from chessdiff.formats.reading import read_puzzles
from tests.training.runs import lichess_rows, write_rows

FACTS = Recipe(inputs=("move_facts/1",))


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(cache, "SHARD_SIZE", 32)


def build(folder, file, recipe=FACTS, workers=1, **filters):
    return Cache(folder=folder, workers=workers).build(
        partial(read_labelled, file, **filters), lambda _: recipe, []
    )


def stored(parts, name="move_facts/1"):
    return np.concatenate([part.shard.input(part.recipe, name) for part in parts])


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.npy")}


@pytest.mark.parametrize("workers", [1, 2])
def test_the_cache_holds_what_a_rater_computes(tmp_path, files, net, workers):
    recipe = make_recipe([f"trunk_flat/1:{net}", f"success/1:{net}"])
    parts = build(tmp_path, files[0], recipe, workers)
    [expected] = Featurizer(recipe)(list(read_puzzles(files[0])))
    assert len(parts) == 7
    for name in recipe.inputs:
        np.testing.assert_array_equal(stored(parts, name), expected[name])


def test_runs_share_whole_shards_and_inputs(tmp_path, files):
    build(tmp_path, files[0], limit=64)
    before = written(tmp_path)
    build(tmp_path, files[0], Recipe(inputs=("move_facts/1", "relations/1")), limit=96)
    assert before.items() < written(tmp_path).items()
    assert len(list(tmp_path.glob("v1/*"))) == 3


def test_changed_moves_and_ratings_are_never_stale(tmp_path):
    rows = lichess_rows(40)
    build(tmp_path, write_rows(tmp_path / "a.csv", rows))
    rows[0]["Rating"], rows[35] = 3210, lichess_rows(1, seed=9)[0]
    parts = build(tmp_path, write_rows(tmp_path / "a.csv", rows))
    assert parts[0].ratings[0] == 3210
    [expected] = Featurizer(FACTS)(list(read_puzzles(tmp_path / "a.csv")))
    np.testing.assert_array_equal(stored(parts), expected["move_facts/1"])


def test_a_killed_job_keeps_its_work_and_ends_the_same(tmp_path, files):
    program = f"""
import time
from functools import partial
from pathlib import Path
from chessdiff.features.inputs import Recipe
from chessdiff.data.labels import read_labelled
from chessdiff.data import cache, shards
checksum, cache.SHARD_SIZE, folder = shards._checksum, 32, Path({str(tmp_path)!r})
def stall_in_the_third_shard(path, content):
    if "move_facts" in path.name and len(list(folder.rglob("move_facts*"))) == 2:
        (folder / "stalled").touch(), time.sleep(600)
    return checksum(path, content)
shards._checksum, recipe = stall_in_the_third_shard, Recipe(inputs={FACTS.inputs})
cache.Cache(folder=folder).build(partial(read_labelled, {str(files[0])!r}), lambda _: recipe, [])
"""
    with subprocess.Popen([sys.executable, "-c", program]) as job:
        while job.poll() is None and not (tmp_path / "stalled").exists():
            time.sleep(0.05)
        job.kill()
    assert len(list(tmp_path.rglob("*.part"))) == 1
    before = written(tmp_path)
    resumed = build(tmp_path, files[0])
    assert before.items() < written(tmp_path).items()
    assert not list(tmp_path.rglob("*.part"))
    np.testing.assert_array_equal(stored(resumed), stored(build(tmp_path / "fresh", files[0])))


def test_the_size_is_stated_first_and_a_small_disk_is_refused(tmp_path, files, monkeypatch, caplog):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=5_000_000))
    monkeypatch.setattr(cache, "_SPARE_BYTES", 0)
    with caplog.at_level(logging.INFO), pytest.raises(CacheError, match=r"needs about 0.01 GB.*data\.cache"):
        build(tmp_path, files[0], Recipe(inputs=("planes/1",)))
    assert "7 of 7 shards to build" in caplog.text
    assert not written(tmp_path)
    assert build(tmp_path, files[0])


def test_a_cut_off_file_is_named(tmp_path, files):
    parts = build(tmp_path, files[1])
    path = next(parts[0].shard.folder.glob("move_facts*"))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(CacheError, match=path.name):
        stored(build(tmp_path, files[1]))


def test_bad_records_are_named_on_every_run_and_labels_stay_with_their_puzzles(tmp_path, caplog):
    rows = lichess_rows(40)
    rows[3]["Moves"], rows[5]["Rating"] = "a1a1 b1b1", ""
    file = write_rows(tmp_path / "a.csv", rows)
    good = [row for n, row in enumerate(rows) if n not in (3, 5)]
    for _ in range(2):
        caplog.clear()
        loader = Batches(build(tmp_path, file), FACTS.inputs, Featurizer(Recipe(inputs=())), 100)
        assert "a.csv, line 5: " in caplog.text
        assert "a.csv, line 7: no Rating" in caplog.text
        [batch] = loader
        assert batch[RATINGS].tolist() == [row["Rating"] for row in good]
        assert batch["boards"].tolist() == [len(row["Moves"].split()) - 1 for row in good]


def test_small_shards_share_a_window(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_WINDOW_SHARDS", 2)
    full, *others = build(tmp_path, write_rows(tmp_path / "a.csv", lichess_rows(64)))
    small = [others[0].keeping(np.arange(4))] * 8
    assert len(Batches([full, *small], FACTS.inputs, Featurizer(FACTS.with_inputs([])), 16).windows) == 1


def test_each_epoch_has_every_puzzle_once_in_a_new_order(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_WINDOW_SHARDS", 2)
    rows = [row | {"Rating": n} for n, row in enumerate(lichess_rows(150))]
    parts = build(tmp_path, write_rows(tmp_path / "a.csv", rows))

    def order(step):
        loader = Batches(
            parts, FACTS.inputs, Featurizer(FACTS.with_inputs([])), 16, seed=0, step=lambda: step
        )
        assert len(loader) == 10
        return list(loader)

    first, second, resumed = (
        torch.cat([batch[RATINGS] for batch in order(step)]).tolist() for step in (0, 10, 15)
    )
    assert sorted(first) == sorted(second) == list(range(150))
    assert first != second
    assert 0 < len(resumed) < 100
    assert resumed == second[-len(resumed) :]
    assert (order(0)[0][CHANCES] == -1).all()
