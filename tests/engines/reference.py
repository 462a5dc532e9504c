"""lc0's own answers, and the planes that it computed them from."""

import json
from functools import cache

import numpy as np

from chessdiff.engines.lc0.nets import find_net
from tests.support import shared


@cache
def reference_cases():
    return json.loads(shared("nets/lc0-reference.json").read_text())["cases"]


@cache
def reference_planes():
    cases = reference_cases()
    masks = np.array([[int(mask, 16) for mask in case["plane_masks_hex"]] for case in cases], "<u8")
    planes = np.unpackbits(masks.view(np.uint8), bitorder="little").reshape(-1, 112, 8, 8)
    planes[:, 109] = np.array([case["plane_109_value"] for case in cases])[:, None, None]
    return planes


def real_net(name):
    return find_net(name, folder=shared("nets"))


def legal_probabilities(logits, case):
    """A softmax over the case's legal moves, in the order of its `policy_index`."""
    odds = np.exp(logits[list(case["policy_index"].values())].astype(np.float64))
    return odds / odds.sum()


def random_planes(count, seed=0, clock=100):
    """Planes about as sparse as a game's, with any clock below `clock`."""
    rng = np.random.default_rng(seed)
    planes = (rng.random((count, 112, 8, 8)) < 0.03).astype(np.uint8)
    planes[:, 104:109] = rng.integers(2, size=(count, 5, 1, 1))
    planes[:, 109] = rng.integers(clock, size=(count, 1, 1))
    planes[:, 110], planes[:, 111] = 0, 1
    return planes


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
