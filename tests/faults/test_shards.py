"""A shard that is not as it was written is refused by name, and a changed net is never stale."""

import json
import shutil

import numpy as np
import pytest

from chessdiff.data import shards
from chessdiff.errors import CacheError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer
from tests.fake_nets import net_bytes, random_layers
from tests.faults.jobs import FACTS, build
from tests.fixtures.make import FIXTURES, PUZZLES


def read_all(shard):
    return shard.errors(), shard.packed(), shard.buckets(), shard.input(FACTS, "move_facts/1")


def flipped(content, place):
    changed = bytearray(content)
    changed[place] ^= 1
    return bytes(changed)


DAMAGE = {
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "a bit of the header": lambda content: flipped(content, 22),
    "a bit of the numbers": lambda content: flipped(content, -17),
    "a bit of the mark": lambda content: flipped(content, -12),
    "added to": lambda content: content + b"\0",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_damaged_array_is_named(tmp_path, damage):
    [part] = build(tmp_path / "whole", limit=8)
    paths = list(part.shard.folder.glob("*.npy"))
    assert len(paths) == 8
    for path in paths:
        copy = shutil.copytree(path.parent, tmp_path / path.stem / path.parent.name)
        (copy / path.name).write_bytes(DAMAGE[damage](path.read_bytes()))
        with pytest.raises(CacheError, match=f"{path.name}.*Delete {copy}"):
            read_all(shards.Shard(copy))


def test_a_whole_file_in_the_wrong_place_is_refused(tmp_path):
    one, other = (part.shard for part in build(tmp_path))
    shutil.copy(other.folder / "roots.npy", one.folder)
    with pytest.raises(CacheError, match=r"roots\.npy \(it does not match its checksum"):
        one.packed()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"errors": {"3": "bad"}}, "checksum"), ({"format": 2}, "format 2"), ({"errors": None}, "")],
)
def test_an_altered_or_newer_index_is_named(tmp_path, change, cause):
    index = build(tmp_path)[0].shard.folder / "index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(CacheError, match=f"{index}.*{cause}"):
        build(tmp_path)


def test_a_shard_with_no_checksums_is_still_refused_if_cut_short(tmp_path):
    [folder] = shutil.copytree(FIXTURES / "cache/1/cache/v1", tmp_path / "v1").iterdir()
    (folder / "roots.npy").write_bytes((folder / "roots.npy").read_bytes()[:-1])
    with pytest.raises(CacheError, match=r"roots\.npy"):
        shards.Shard(folder).packed()


def test_a_file_is_checked_once_a_run(tmp_path, monkeypatch):
    [part] = build(tmp_path, limit=8)
    checked, checksum = [], shards._checksum
    monkeypatch.setattr(shards, "_checksum", lambda path, data: checked.append(path) or checksum(path, data))
    for _ in range(3):
        read_all(shards.Shard(part.shard.folder))
    assert len(checked) == len(set(checked)) > 0


def test_a_net_that_changes_under_the_same_name_is_never_stale(tmp_path):
    net, stored = tmp_path / "net.pb", []
    name = f"opinion/1:{net}"
    for seed in (0, 1):
        net.write_bytes(net_bytes(random_layers(seed=seed)))
        recipe = make_recipe([name], int8=False)
        [part] = build(tmp_path / "cache", recipe, PUZZLES, limit=8)
        stored.append(part.shard.input(recipe, name))
        np.testing.assert_array_equal(
            stored[-1], Featurizer(recipe).from_packed(part.shard.packed())[0][name]
        )
    assert not np.array_equal(*stored)
