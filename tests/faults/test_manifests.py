"""A manifest with no checksums may hold anything, and still gives ratings or an error of ours."""

import json
import shutil

import pytest

from chessdiff.bundle import MANIFEST
from chessdiff.errors import ChessdiffError
from tests.fixtures.make import FIXTURES, points


def altered(part):
    """Every copy of some JSON with one value replaced, or one key left out."""
    yield from (None, "x", -1, [], {})
    if isinstance(part, dict):
        for key, value in part.items():
            yield {other: part[other] for other in part if other != key}
            yield from (part | {key: changed} for changed in altered(value))
    elif isinstance(part, list) and part:
        yield from ([changed, *part[1:]] for changed in altered(part[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["neural", "boosting"])
def test_no_alteration_gives_a_traceback(tmp_path, kind):
    folder = shutil.copytree(FIXTURES / kind / "1/bundle", tmp_path / "bundle")
    refused = 0
    for manifest in altered(json.loads((folder / MANIFEST).read_text())):
        (folder / MANIFEST).write_text(json.dumps(manifest))
        try:
            points(folder)
        except ChessdiffError:
            refused += 1
    assert refused > 100
