"""Run a bundle of the `boosting` kind: LightGBM's trees over named columns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chessdiff.boosting import tabular
from chessdiff.boosting.tabular import LAYOUT, NET, THEMES, Columns, Group
from chessdiff.bundle import Bundle
from chessdiff.cautions import cautions_for
from chessdiff.encoding.packed import starts_of
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import BOARDS, Inputs
from chessdiff.features.manifest import Calibration, NeuralManifest
from chessdiff.features.motifs import MOTIFS
from chessdiff.features.recipe import HUMAN_MOVES, HUMAN_NET, HUMAN_OPINION, Recipe
from chessdiff.puzzle import Puzzle
from chessdiff.rating.neural import Graph, temptations_of
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from lightgbm import Booster

KIND = "boosting"
RATING_TREES, ERROR_TREES, BASE_GRAPH = "rating.txt", "error.txt", "base.onnx"
NET_RATING, BASE_RATING, BASE_ERROR, RATING = "net_rating", "base_rating", "base_error", "rating"
"""The columns that hold models' predictions, in rating points."""


def require_lightgbm() -> None:
    """Raise `SettingError`, which says how to install it, unless LightGBM can be imported."""
    try:
        import lightgbm  # noqa: F401
    except ImportError:
        raise SettingError(
            "lightgbm is not installed. Install the boosting extra: pip install 'chessdiff[boosting]'"
        ) from None
    except OSError as error:
        raise SettingError(
            f"lightgbm cannot load: {error}. "
            "It needs OpenMP: `sudo apt install libgomp1` or `brew install libomp`"
        ) from None


class _Manifest(Struct):
    recipe: Recipe
    groups: list[Group]
    nets: list[str]
    folds: list[str]
    base: NeuralManifest | None
    calibration: Calibration

    def __post_init__(self) -> None:
        needed = {name for group in self.groups for name in tabular.group_inputs(group, self.nets)}
        if not needed <= set(self.recipe.inputs) or (NET in self.groups and not self.folds):
            raise ValueError("its groups need inputs or folds that it lacks")


class Base:
    """The neural model under a stack."""

    def __init__(self, graph: bytes, model: NeuralManifest, threads: int, device: str = "cpu") -> None:
        self.recipe, self._scale = model.recipe, model.normalisation
        self._graph = Graph(graph, threads, device)

    def columns(self, inputs: Inputs) -> Columns:
        outputs = self._graph(inputs)
        return {
            BASE_RATING: self._scale.mean + self._scale.spread * outputs["rating"],
            BASE_ERROR: self._scale.spread * outputs["error"],
        }


@dataclass(frozen=True)
class Trees:
    """Trees that find their columns by name."""

    booster: Booster
    threads: int
    _owner: int = field(default_factory=os.getpid)

    def __call__(self, columns: Columns) -> NDArray[np.float64]:
        table = tabular.matrix(columns, self.booster.feature_name())
        threads = self.threads if os.getpid() == self._owner else 1  # OpenMP's threads hang after a fork
        return np.asarray(self.booster.predict(table, num_threads=threads), float)


def _load_trees(bundle: Bundle, file: str, threads: int) -> Trees:
    require_lightgbm()
    import lightgbm

    try:
        return Trees(lightgbm.Booster(model_str=bundle.read(file).decode()), threads)
    except (lightgbm.basic.LightGBMError, UnicodeError) as error:
        raise BundleError(f"{bundle.folder / file} holds no trees that LightGBM can read: {error}") from None


def ratings_of(trees: Trees, columns: Columns) -> NDArray[np.float64]:
    """In a stack, the trees only correct the base model's rating."""
    return trees(columns) + columns[BASE_RATING] if BASE_RATING in columns else trees(columns)


def fold_ratings(folds: Sequence[Graph], layouts: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The mean of the fold nets' ratings, for any number of puzzles."""
    chunks = np.split(layouts, range(4096, len(layouts), 4096))
    return np.concatenate([np.mean([net({LAYOUT: one})["rating"] for net in folds], 0) for one in chunks])


class BoostingModel:
    """Turns the inputs of its `recipes` into ratings. A stack has a second recipe, its base model's."""

    def __init__(self, bundle: Bundle, threads: int, device: str = "cpu") -> None:
        self.label, self._folder, self._model = bundle.label, bundle.folder, bundle.model(_Manifest)
        self._rating, self._error = (
            _load_trees(bundle, file, threads) for file in (RATING_TREES, ERROR_TREES)
        )
        self._folds = [Graph(bundle.read(file), threads, device) for file in self._model.folds]
        recipe, base = self._model.recipe, self._model.base
        self._base = Base(bundle.read(BASE_GRAPH), base, threads, device) if base else None
        if HUMAN_NET in recipe.nets:
            recipe = recipe.with_inputs([*recipe.inputs, HUMAN_MOVES])
        self.recipes = (recipe, self._base.recipe) if self._base else (recipe,)

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs, *base_inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        columns = self._columns(inputs, *base_inputs)
        needed = {*self._rating.booster.feature_name(), *self._error.booster.feature_name()}
        if missing := needed - {*columns, RATING}:
            raise BundleError(f"{self._folder} needs a column, {min(missing)}, that this chessdiff lacks")
        columns[RATING] = ratings_of(self._rating, columns)
        errors, multiples = self._error(columns).tolist(), self._model.calibration
        starts, results = starts_of(inputs[BOARDS]), []
        for n, (puzzle, rating) in enumerate(zip(puzzles, columns[RATING].tolist(), strict=True)):
            rows = starts[n] + self.recipes[0].view.use_setup_move + np.arange(0, len(puzzle.moves), 2)
            explained = HUMAN_MOVES in inputs and rows[-1] < starts[n] + inputs[BOARDS][n]
            results.append(
                Rating(
                    rating=rating,
                    low=rating + multiples.low * errors[n],
                    high=rating + multiples.high * errors[n],
                    puzzle=puzzle,
                    model=self.label,
                    themes=tuple(compress(MOTIFS, inputs[THEMES][n])) if THEMES in inputs else (),
                    chances=tuple(inputs[HUMAN_OPINION][rows, 0].tolist()) if explained else (),
                    temptations=temptations_of(puzzle, inputs[HUMAN_MOVES][rows]) if explained else (),
                    warnings=cautions_for(puzzle),
                )
            )
        return results

    def _columns(self, inputs: Inputs, *base_inputs: Inputs) -> Columns:
        view, columns = self.recipes[0].view, self._base.columns(*base_inputs) if self._base else {}
        for group in self._model.groups:
            columns |= tabular.group_columns(group, inputs, view, self._model.nets)
        if NET in self._model.groups:
            columns[NET_RATING] = fold_ratings(self._folds, columns.pop(LAYOUT))
        return columns
