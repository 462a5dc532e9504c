"""Kill -9, a full disk and a second job: nothing half-written is taken as whole, and a rerun ends alike."""

import errno
import os
import shutil
from functools import partial
from itertools import count

import pytest

from chessdiff._runtime.files import atomic_path
from chessdiff.bundle import Bundle
from tests.faults.jobs import build, contents, write_bundle
from tests.faults.victims import PROCESSES, full_disk, killed, leftovers, train_command
from tests.fixtures.make import TRAINING
from tests.training.runs import run

FULL = os.strerror(errno.EFBIG)


def settings(folder):
    return [*TRAINING, "trainer.max_epochs=3", f"data.cache={folder / 'cache'}"]


def train(folder):
    return run(folder / "out", *settings(folder))


def command(folder, *more, **limits):
    places = [f"output={folder / 'out'}", f"hydra.run.dir={folder / 'hydra'}"]
    quiet = ["name=mine", "threads=1", "trainer.enable_progress_bar=false"]
    return train_command(*settings(folder), *places, *quiet, *more, **limits)


def failure(outcome):
    """The one line with which a command failed."""
    code, printed = outcome
    assert code == 2
    assert "Traceback" not in printed
    [line] = [line for line in printed.splitlines() if line.startswith("error: ")]
    assert printed.endswith(f"{line}\n")
    return line


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unbroken"))


def test_caching_killed_before_any_file_appears(tmp_path):
    build(tmp_path / "whole", limit=8)
    whole = contents(tmp_path / "whole")
    for step in range(1, len(whole) + 1):
        folder = tmp_path / str(step)
        assert killed(partial(build, limit=8), folder, at="os.rename", count=step)
        assert len(contents(folder).items() & whole.items()) == step - 1
        build(folder, limit=8)
        assert contents(folder) == whole


@pytest.mark.parametrize(
    ("at", "nth"),
    [("last.ckpt', -1", 1), ("last.ckpt', -1", 3), ("validation.csv', -1", 1), ("manifest.json", 1)],
    ids=["first checkpoint", "last checkpoint", "predictions", "export"],
)
def test_a_killed_run_ends_as_an_unbroken_one(tmp_path, unbroken, at, nth):
    assert killed(train, tmp_path, at=at, count=nth)
    assert leftovers(tmp_path)
    assert not (tmp_path / "out/bundle").exists()
    assert train(tmp_path).label == unbroken.label
    predictions = [folder / "validation.csv" for folder in (tmp_path / "out", unbroken.folder.parent)]
    assert predictions[0].read_bytes() == predictions[1].read_bytes()
    assert not leftovers(tmp_path)


def test_replacing_a_bundle_killed_at_every_step_keeps_the_old_or_the_new(tmp_path):
    seen = []
    for step in count(1):
        folder = tmp_path / str(step) / "bundle"
        write_bundle(folder, b"old")
        if not killed(write_bundle, folder, b"new", count=step):
            break
        bundle = Bundle.open(folder if folder.exists() else folder.with_name(".bundle.old"))
        [content] = {bundle.read("a.txt"), bundle.read("b.txt")}
        seen.append((bundle.folder.name, content))
        with full_disk(0), pytest.raises(OSError, match=FULL):  # even a failed write puts the old one back
            write_bundle(folder, b"newer")
        assert Bundle.open(folder).read("a.txt") == content
        assert not leftovers(folder.parent)
    assert list(dict.fromkeys(seen)) == [("bundle", b"old"), (".bundle.old", b"old"), ("bundle", b"new")]
    assert seen.count((".bundle.old", b"old")) == 1


def test_a_bundle_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, folder.exists())))
    folder = tmp_path / "bundle"
    write_bundle(folder, b"new")
    before = {(path.stat().st_ino, False) for path in [folder, *folder.iterdir()]}
    assert set(synced) == before | {(tmp_path.stat().st_ino, True)}


def test_a_file_is_on_the_disk_before_it_has_its_name_and_its_name_after(tmp_path, monkeypatch):
    synced, target = [], tmp_path / "file"
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, target.exists())))
    with atomic_path(target) as scratch:
        scratch.write_text("new")
        assert not synced
    assert synced == [(target.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_writer_at_work_is_not_taken_for_a_killed_one(tmp_path):
    with atomic_path(tmp_path / "a[1]") as first:
        first.write_text("first")
        with atomic_path(tmp_path / "a[1]") as second:
            second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize(
    ("room", "named"), [(0, FULL), (6000, ".npy"), (50_000, FULL)], ids=["start", "cache", "checkpoint"]
)
def test_a_full_disk_is_one_line_and_the_rerun_ends_the_same(tmp_path, unbroken, room, named):
    line = failure(command(tmp_path, room=room))
    assert named in line
    assert line.endswith(FULL)
    assert not leftovers(tmp_path)
    assert train(tmp_path).label == unbroken.label


def test_a_full_disk_at_export_leaves_the_old_bundle(tmp_path, unbroken):
    shutil.copytree(unbroken.folder.parents[1], tmp_path, dirs_exist_ok=True)
    assert failure(command(tmp_path, room=15_000)) == f"error: {tmp_path / 'out/bundle'}: {FULL}"
    assert Bundle.open(tmp_path / "out/bundle").read("model.onnx") == unbroken.read("model.onnx")
    assert not leftovers(tmp_path)


@pytest.mark.parametrize("key", ["output", "hydra.run.dir", "data.cache"])
def test_a_place_that_cannot_be_written_is_one_line(tmp_path, key):
    (tmp_path / "file").touch()
    line = failure(command(tmp_path, f"{key}={tmp_path / 'file/inside'}"))
    assert line == f"error: {tmp_path / 'file/inside'}: {os.strerror(errno.ENOTDIR)}"


def test_jobs_that_share_a_cache_leave_what_one_alone_would(tmp_path):
    start = PROCESSES.Barrier(3)
    options = {"limit": 80, "start": start}
    jobs = [PROCESSES.Process(target=build, args=[tmp_path / "shared"], kwargs=options) for _ in range(3)]
    for job in jobs:
        job.start()
    build(tmp_path / "alone", limit=80)
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0, 0, 0]
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
    assert len({path.parent for path in contents(tmp_path / "shared")}) == 10
