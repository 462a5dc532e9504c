"""Weight puzzles so that they resemble those of a target file, as the boosting paper does."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import batched
from chessdiff.data.labels import Paths, expand
from chessdiff.encoding.bitboards import Ints
from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import FormatError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import FACTS, PLIES, Featurizer, Inputs, Recipe, by_ply, facts_by_ply
from chessdiff.features.names import OPINION
from chessdiff.formats.reading import read_records
from chessdiff.puzzle import Puzzle

log = logging.getLogger(__name__)

_CHANCE_EDGES = [0.05, 0.2, 0.5, 0.8]
_KINDS = 6  # no trait has more values
_ROUNDS, _HEAVIEST = 50, 20.0
_BATCH = 256


def trait_inputs(nets: Sequence[str]) -> list[str]:
    """What `Traits` needs. Of the nets it asks the first and the last: in the paper, Maia and Leela."""
    return [FACTS, *dict.fromkeys(f"opinion/1:{net}" for net in [*nets[:1], *nets[-1:]])]


@dataclass(frozen=True)
class Traits:
    """What puzzles are matched in: the length, a mate, checks on two moves, and the second move's chances."""

    recipe: Recipe
    """For `trait_inputs`."""
    folder: str | None = None
    """Of the nets."""

    @classmethod
    def under(cls, nets: Sequence[str], folder: str | None, download: bool) -> "Traits":
        """With the chances that these nets give. Raises `NetError`."""
        for net in nets:
            find_net(net, folder=folder, download=download)
        return cls(make_recipe(trait_inputs(nets), nets=folder), folder)

    @cached_property
    def _featurizer(self) -> Featurizer:
        return Featurizer(self.recipe, nets=self.folder)

    def __reduce__(self) -> tuple[object, ...]:
        return Traits, (self.recipe, self.folder)  # each process loads the nets for itself

    def of_inputs(self, inputs: Inputs) -> Ints:
        """[puzzles, traits] Each a small whole number."""
        view, opinions = self.recipe.view, self.recipe.inputs[1:]
        fact = facts_by_ply(inputs, view, missing=0)
        chances = [by_ply(inputs, name, view, 1)[2, OPINION.index("chance")] for name in opinions]
        length = np.minimum(inputs[PLIES] // 2, _KINDS - 1)
        binned = [np.digitize(chance, _CHANCE_EDGES) for chance in chances]
        return np.column_stack([length, fact["ends_in_mate"][0], *fact["check"][[0, 2]], *binned]).astype(
            np.intp
        )

    def of(self, puzzles: Sequence[Puzzle]) -> Ints:
        return self.of_inputs(self._featurizer(puzzles)[0])

    def of_files(self, paths: Paths) -> Ints:
        """The traits of the good records in some files. Raises `FormatError` if there is none."""
        files, found, left_out = expand(paths), [], 0
        records = (record for file in files for record in read_records(file))
        for batch in batched(records, _BATCH):
            puzzles = [one.puzzle for one in batch if one.puzzle and not self.recipe.refusal(one.puzzle)]
            left_out += len(batch) - len(puzzles)
            if puzzles:
                found.append(self.of(puzzles))
        names = ", ".join(map(str, files))
        if not found:
            raise FormatError(f"the target {names} has no usable puzzles")
        if left_out:
            log.warning("Left out %d records of %s; `chessdiff rate` lists every bad one", left_out, names)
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


def effective_count(weights: NDArray[np.float64]) -> float:
    """Kish's effective sample size: how many unweighted puzzles would give as steady a mean."""
    return float(weights.sum() ** 2 / (weights**2).sum())
