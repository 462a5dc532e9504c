"""Small jobs, in a module that another process can import."""

import os
from functools import partial
from unittest.mock import patch

from chessdiff.bundle import Bundle
from chessdiff.data import cache
from chessdiff.data.labels import fetch_puzzle_database, read_labelled
from chessdiff.features.inputs import Recipe
from tests.fixtures.make import PUZZLES

FACTS = Recipe(inputs=("move_facts/1",))


def write_bundle(folder, content):
    files = {"a.txt": content, "b.txt": content}
    return Bundle.write(folder, files, kind="boosting", name="mine", model={}, training={}, scores={})


def build(folder, recipe=FACTS, file=PUZZLES, limit=16, start=None):
    """Build a cache in shards of eight."""
    if start:
        start.wait()
    with patch.object(cache, "SHARD_SIZE", 8):
        read = partial(read_labelled, file, limit=limit)
        return cache.Cache(folder=folder).build(read, lambda _: recipe, [])


def contents(folder):
    """The files of a cache's shards."""
    files = (path for path in folder.glob("*/*/*") if path.name != "lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def download(url, folder):
    with patch.dict(os.environ, CHESSDIFF_CACHE=str(folder), no_proxy="127.0.0.1"):
        return fetch_puzzle_database(url)
