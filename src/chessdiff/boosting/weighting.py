"""Weight the validation puzzles so that they resemble those of a target file."""

import logging
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from chessdiff.boosting.tabular import FACTS, by_ply, fact_names
from chessdiff.data.labels import Paths, expand
from chessdiff.encoding.bitboards import Ints
from chessdiff.errors import FormatError
from chessdiff.features.inputs import PLIES, Featurizer, Inputs
from chessdiff.features.readout import OPINION
from chessdiff.features.recipe import Recipe, View
from chessdiff.formats.reading import read_records

log = logging.getLogger(__name__)

_CHANCE_EDGES = [0.05, 0.2, 0.5, 0.8]
_KINDS = 6  # no trait has more values
_ROUNDS, _HEAVIEST = 50, 20.0
_BATCH = 256


def trait_inputs(nets: Sequence[str]) -> list[str]:
    """What `traits` needs. Of the nets it asks the first and the last: in the paper, Maia and Leela."""
    return [FACTS, *dict.fromkeys(f"opinion/1:{net}" for net in [*nets[:1], *nets[-1:]])]


def traits(inputs: Inputs, view: View, nets: Sequence[str]) -> Ints:
    """[puzzles, traits] The length, a mate, checks on the first two moves, and the second's chances."""
    facts, *opinions = trait_inputs(nets)
    fact = dict(zip(fact_names(), by_ply(inputs, facts, view, 0).transpose(1, 0, 2), strict=True))
    chances = [by_ply(inputs, name, view, 1)[2, OPINION.index("chance")] for name in opinions]
    length = np.minimum(inputs[PLIES] // 2, _KINDS - 1)
    binned = [np.digitize(chance, _CHANCE_EDGES) for chance in chances]
    return np.column_stack([length, fact["ends_in_mate"][0], *fact["check"][[0, 2]], *binned]).astype(np.intp)


def read_traits(paths: Paths, recipe: Recipe, nets: Sequence[str], folder: str | None) -> Ints:
    """The traits of the good records in some files. Raises `FormatError` if there is none."""
    featurizer = Featurizer(recipe.with_inputs(trait_inputs(nets)), nets=folder)
    records = (record for file in expand(paths) for record in read_records(file))
    found, left_out = [], 0
    while batch := list(islice(records, _BATCH)):
        puzzles = [one.puzzle for one in batch if one.puzzle and not recipe.refusal(one.puzzle)]
        left_out += len(batch) - len(puzzles)
        if puzzles:
            found.append(traits(featurizer(puzzles)[0], recipe.view, nets))
    if not found:
        raise FormatError(f"boosting.target: no usable puzzles in {paths}")
    if left_out:
        log.warning("Left out %d records of %s; `chessdiff rate` lists every bad one", left_out, paths)
    return np.concatenate(found)


def matching_weights(ours: Ints, target: Ints) -> NDArray[np.float64]:
    """Weights of mean 1, under which each trait is spread as in the target, as far as our puzzles allow.

    This is raking: the traits are matched in turn, many times over.
    """
    weights = np.ones(len(ours))
    for _ in range(_ROUNDS):
        for own, wanted in zip(ours.T, target.T, strict=True):
            shares = (np.bincount(wanted, minlength=_KINDS) + 1e-3) / len(wanted)  # no weight becomes 0
            weights *= shares[own] / np.bincount(own, weights)[own]
            weights = np.clip(weights / weights.mean(), 1e-6, _HEAVIEST)
    return weights / float(weights.mean())
