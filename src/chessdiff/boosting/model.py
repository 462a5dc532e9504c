"""Run a bundle of the `boosting` kind: LightGBM's trees over named columns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.boosting.tabular import (
    ENGINE,
    HAND_MADE,
    NET,
    THEMES,
    Columns,
    engine_columns,
    hand_made_columns,
    matrix,
)
from chessdiff.bundle import Bundle
from chessdiff.cautions import cautions_for
from chessdiff.encoding.packed import starts_of
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.inputs import BOARDS, Inputs
from chessdiff.features.motifs import MOTIFS
from chessdiff.features.recipe import HUMAN_MOVES, HUMAN_NET, HUMAN_OPINION, Recipe
from chessdiff.puzzle import Puzzle
from chessdiff.rating.graph import Graph
from chessdiff.rating.neural import temptations_of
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


class Base:
    """The neural model under a stack, from its graph and the `model` of its manifest."""

    def __init__(self, graph: bytes, model: Mapping[str, Any], threads: int, device: str = "cpu") -> None:
        self.recipe = Recipe.from_json(model["recipe"])
        self._mean, self._spread = (float(model["normalisation"][key]) for key in ("mean", "spread"))
        self._graph = Graph(graph, threads, device)

    def columns(self, inputs: Inputs) -> Columns:
        outputs = self._graph(inputs)
        return {
            BASE_RATING: self._mean + self._spread * outputs["rating"],
            BASE_ERROR: self._spread * outputs["error"],
        }


@dataclass(frozen=True)
class Trees:
    """Trees that find their columns by name."""

    booster: Booster
    threads: int
    _owner: int = field(default_factory=os.getpid)

    def __call__(self, columns: Columns) -> NDArray[np.float64]:
        table = matrix(columns, self.booster.feature_name())
        threads = self.threads if os.getpid() == self._owner else 1  # OpenMP's threads hang after a fork
        return np.asarray(self.booster.predict(table, num_threads=threads), float)


def ratings_of(trees: Trees, columns: Columns) -> NDArray[np.float64]:
    """In a stack, the trees only correct the base model's rating."""
    return trees(columns) + columns[BASE_RATING] if BASE_RATING in columns else trees(columns)


def net_rating(folds: Sequence[Graph], inputs: Inputs) -> NDArray[np.float32]:
    """The mean of the fold nets' ratings."""
    mean: NDArray[np.float32] = np.mean([fold(inputs)["rating"] for fold in folds], axis=0)
    return mean


class BoostingModel:
    """Turns the inputs of its `recipes` into ratings. A stack has a second recipe, its base model's."""

    def __init__(self, bundle: Bundle, threads: int, device: str = "cpu") -> None:
        require_lightgbm()
        from lightgbm import Booster

        self.label, self._folder = bundle.label, bundle.folder
        files = {file: bundle.read(file) for file in bundle.manifest.files}
        try:
            model = bundle.manifest.model
            recipe = Recipe.from_json(model["recipe"])
            self._groups, self._nets = list(model["groups"]), list(model["nets"])
            self._low, self._high = (float(model["calibration"][key]) for key in ("low", "high"))
            self._folds = [Graph(files[file], threads, device) for file in model["folds"]]
            self._base = Base(files[BASE_GRAPH], model["base"], threads, device) if model["base"] else None
            self._rating, self._error = (
                Trees(Booster(model_str=files[file].decode()), threads)
                for file in (RATING_TREES, ERROR_TREES)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise BundleError(f"the manifest in {bundle.folder} is damaged: {error!r}") from None
        if HUMAN_NET in recipe.nets:
            recipe = recipe.with_inputs([*recipe.inputs, HUMAN_MOVES])
        self.recipes = (recipe, self._base.recipe) if self._base else (recipe,)

    def rate(self, puzzles: Sequence[Puzzle], inputs: Inputs, *base_inputs: Inputs) -> list[Rating]:
        """One rating for each puzzle."""
        columns = self._columns(inputs, *base_inputs)
        try:
            columns[RATING] = ratings_of(self._rating, columns)
            errors = self._error(columns).tolist()
        except KeyError as error:
            raise BundleError(
                f"{self._folder} needs the column {error}, which this chessdiff lacks: upgrade it"
            ) from None
        starts, results = starts_of(inputs[BOARDS]), []
        for n, (puzzle, rating) in enumerate(zip(puzzles, columns[RATING].tolist(), strict=True)):
            rows = starts[n] + self.recipes[0].view.use_setup_move + np.arange(0, len(puzzle.moves), 2)
            explained = HUMAN_MOVES in inputs and rows[-1] < starts[n] + inputs[BOARDS][n]
            results.append(
                Rating(
                    rating=rating,
                    low=rating + self._low * errors[n],
                    high=rating + self._high * errors[n],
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
        if ENGINE in self._groups:
            columns |= engine_columns(inputs, view, self._nets)
        if HAND_MADE in self._groups:
            columns |= hand_made_columns(inputs, view)
        if NET in self._groups:
            columns[NET_RATING] = net_rating(self._folds, inputs)
        return columns
