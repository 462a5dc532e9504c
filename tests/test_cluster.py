"""Rating and caching on a real scheduler with two workers."""

import logging
import os
import shutil
import sys
import threading
from functools import partial
from importlib import metadata
from itertools import count, islice
from pathlib import Path

import pytest
from typer.testing import CliRunner

from chessdiff._runtime import parallel
from chessdiff._runtime.parallel import ClusterError, ordered_map
from chessdiff.bundle import MANIFEST, Bundle
from chessdiff.cli import rate as command
from chessdiff.cli.main import app
from chessdiff.data import cache
from chessdiff.data.cache import Cache
from chessdiff.data.labels import read_labelled
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Recipe
from chessdiff.formats import reading
from chessdiff.rating import rater
from tests.clusters import Dask, Loader, closed_port, wait_until
from tests.fake_nets import write_random_net
from tests.support import ROOT, require

EXAMPLES = ROOT / "examples/generated.csv"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        yield dask


@pytest.fixture
def dask(running):
    running.workers(2)
    return running


def rate(*arguments):
    result = CliRunner().invoke(app, ["rate", "--format=csv", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


def build(folder, recipe, read=partial(read_labelled, EXAMPLES), **settings):  # noqa: B008
    Cache(folder=folder, **settings).build(read, lambda _: recipe, [])
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def killing(worker, records, place):
    for number, record in enumerate(records):
        if number == place:
            worker.kill()
        yield record


def test_results_come_in_order_little_is_read_ahead_and_each_worker_loads_once(dask):
    tasks = count()
    results = ordered_map(Loader(), tasks, 1, dask.address)
    done = list(islice(results, 30))
    results.close()
    assert [task for task, _, _ in done] == list(range(30))
    assert next(tasks) <= 30 + 2 * 2
    assert sorted(pid for pid, _ in {one[1:] for one in done}) == sorted(one.pid for one in dask.workers(2))


def test_ratings_are_the_local_ones_though_a_worker_is_killed(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere
    shutil.copytree(Bundle.open("lite").folder, "mine")
    Path("in.csv").write_text(EXAMPLES.read_text() + "a bad record\n")
    monkeypatch.setattr(command, "CHUNK", 16)
    local = rate("in.csv", "--model=mine", "--workers=1")
    assert local[2].endswith("300 rated, 1 failed\n")

    victim, read = dask.workers(2)[0], reading.read_entries
    monkeypatch.setattr(reading, "read_entries", lambda name, **_: killing(victim, read(name), 160))
    code, rows, messages = rate("in.csv", "--model=mine", "--scheduler", dask.address)
    assert (code, rows) == local[:2]
    assert messages.endswith(local[2])  # Dask warns first if the worker died holding a result
    assert victim.wait(60)


def test_the_cache_is_the_local_one_though_a_worker_is_killed(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "SHARD_SIZE", 16)
    recipe = make_recipe(["move_facts/1", f"trunk_squares/1:{write_random_net(tmp_path / 'net.pb.gz')}"])
    local = build(Path("local"), recipe)
    assert len({path.parent for path in local}) == 19

    victim = dask.workers(2)[0]
    planning_then_building = [read_labelled(EXAMPLES), killing(victim, read_labelled(EXAMPLES), 160)]
    assert (
        build(Path("shared"), recipe, partial(planning_then_building.pop, 0), scheduler=dask.address) == local
    )
    assert victim.wait(60)


def test_a_worker_without_the_nets_is_named(running, tmp_path):
    running.workers(1)
    code, rows, said = rate(EXAMPLES, "--model=best", "--nets", tmp_path, "--scheduler", running.address)
    assert (code, rows) == (2, "")
    assert said.startswith("error: on the worker tcp://127.0.0.1:")
    assert f"is not in {tmp_path}" in said


@pytest.mark.parametrize(("theirs", "cause"), [(None, "no model"), ('"name": "old"', "the model is old@")])
def test_a_worker_without_the_very_model_is_named(running, tmp_path, monkeypatch, theirs, cause):
    running.workers(1)
    manifest = shutil.copytree(Bundle.open("lite").folder, tmp_path / "model") / MANIFEST
    name_of = rater.name_of

    def name_then_change(bundles):
        name, ours = name_of(bundles), manifest.read_text()
        manifest.write_text(ours.replace('"name": "lite"', theirs)) if theirs else manifest.unlink()
        return name

    monkeypatch.setattr(rater, "name_of", name_then_change)
    code, rows, said = rate(EXAMPLES, "--model", manifest.parent, "--scheduler", running.address)
    assert (code, rows) == (2, "")
    assert "on the worker" in said
    assert cause in said


def test_a_worker_without_the_cache_folder_writes_nothing(running, tmp_path, monkeypatch):
    own = Path("/proc/self/cwd")  # one path, and another folder for each process
    require(own.is_dir(), "needs /proc")
    [worker, *_] = running.workers(1)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ClusterError, match=r"on the worker .*data\.cache.*at the same path"):
        build(own / "cache", Recipe(inputs=("move_facts/1",)), scheduler=running.address)
    assert not os.listdir("cache")  # noqa: PTH208
    assert not Path(f"/proc/{worker.pid}/cwd/cache").exists()


def test_another_version_is_refused(running, monkeypatch):
    running.workers(1)
    monkeypatch.setattr(metadata, "version", lambda _: "99.0")
    with pytest.raises(
        ClusterError,
        match=f"has chessdiff {metadata.distribution('chessdiff').version}. Install chessdiff 99",
    ):
        list(ordered_map(abs, [1], 1, running.address))


def test_a_fault_in_the_job_reaches_the_caller_as_it_is(running):
    running.workers(1)
    with pytest.raises(ValueError, match="invalid literal"):
        list(ordered_map(int, ["1", "one"], 1, running.address))


def test_a_cluster_without_workers_says_so_and_a_lost_scheduler_is_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(parallel, "PATIENCE", 2)
    with Dask(tmp_path) as dask, caplog.at_level(logging.WARNING):

        def kill_when_warned():
            wait_until(lambda: f"dask worker {dask.address}" in caplog.text)
            dask.scheduler.kill()

        threading.Thread(target=kill_when_warned, daemon=True).start()
        with pytest.raises(ClusterError, match=f"lost the Dask scheduler at {dask.address}"):
            list(ordered_map(abs, [1], 1, dask.address))


def test_an_unreachable_scheduler_is_one_line_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "PATIENCE", 0.2)
    with closed_port() as address:
        code, _, said = rate(EXAMPLES, "--scheduler", address, "-o", tmp_path / "out.csv")
    assert code == 2
    assert said.startswith(f"error: cannot reach a Dask scheduler at {address}")
    assert said.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--scheduler="], "address is empty"),
        (["--scheduler=tcp://127.0.0.1:port"], "cannot reach"),
        (["--scheduler=", "--workers=2"], "either --workers or --scheduler"),
    ],
)
def test_senseless_options_are_refused(arguments, cause):
    code, _, said = rate(EXAMPLES, *arguments)
    assert code == 2
    assert cause in said


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with closed_port() as address:
        code, _, said = rate(EXAMPLES, "--scheduler", address)
    assert code == 2
    assert "pip install 'chessdiff[cluster]'" in said
