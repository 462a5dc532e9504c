"""Merge finished training runs into one bundle, in which each net still runs once a board."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.optimize import nnls

from chessdiff.bundle import Bundle
from chessdiff.data.predictions import read_column
from chessdiff.errors import SettingError
from chessdiff.features.recipe import Recipe
from chessdiff.rating.neural import GRAPH, KIND
from chessdiff.training.graphs import summed
from chessdiff.training.predictions import TRAIN, VALIDATION, Predictions

log = logging.getLogger(__name__)


def merge_runs(runs: Sequence[str | Path], output: Path, name: str) -> Bundle:
    """Write the runs' weighted mean. Weights and range are fitted on their validation puzzles.

    Raises `SettingError` unless the runs show the same boards and were validated on the same puzzles.
    """
    if isinstance(runs, str) or len(runs) < 2:
        raise SettingError("members must list the output folders of two or more training runs")
    folders = [Path(run) for run in runs]
    bundles = [Bundle.open(folder / "bundle") for folder in folders]
    if other := next((bundle for bundle in bundles if bundle.manifest.kind != KIND), None):
        raise SettingError(f"{other.folder} is of the kind {other.manifest.kind!r}; members must be {KIND!r}")
    models = [bundle.manifest.model for bundle in bundles]
    recipe = _shared_recipe([Recipe.from_json(model["recipe"]) for model in models])

    ids, ratings, errors, actual = _read(folders, VALIDATION)
    shares = _shares(ratings - actual[:, None])
    validation = Predictions(ratings @ shares, errors @ shares, actual)

    graphs = [bundle.read(GRAPH) for bundle in bundles]
    common = set.intersection(*({out.name for out in onnx.load_from_string(g).graph.output} for g in graphs))
    if any(model["themes"] != models[0]["themes"] for model in models):
        common -= {"themes"}
    means, spreads = (
        np.array([model["normalisation"][key] for model in models]) for key in ("mean", "spread")
    )
    spread = float(spreads @ shares)
    weights = [
        {key: share * (own / spread if key in ("rating", "error") else 1) for key in sorted(common)}
        for share, own in zip(shares, spreads, strict=True)
    ]
    trainings = [bundle.manifest.training for bundle in bundles]
    bundle = Bundle.write(
        output / "bundle",
        {GRAPH: summed(graphs, weights)},
        kind=KIND,
        name=name,
        model={
            "recipe": asdict(recipe),
            "normalisation": {"mean": float(means @ shares), "spread": spread},
            "calibration": validation.calibration(),
            "themes": models[0]["themes"] if "themes" in common else [],
        },
        training={
            "files": sorted({file for training in trainings for file in training.get("files", ())}),
            "splits": sorted({split for training in trainings for split in training.get("splits", ())}),
            "members": [
                {**one, "share": round(share, 4)} for one, share in zip(trainings, shares, strict=True)
            ],
        },
        scores={"validation": {"puzzles": len(ids), "mse": round(validation.mse)}},
    )
    validation.write(output / VALIDATION, ids)
    if all((folder / TRAIN).exists() for folder in folders):
        ids, ratings, errors, actual = _read(folders, TRAIN)
        Predictions(ratings @ shares, errors @ shares, actual).write(output / TRAIN, ids)
    log.info(
        "Shares %s. Validation MSE %.0f. The bundle is %s", shares.round(2), validation.mse, bundle.folder
    )
    return bundle


def _shared_recipe(recipes: Sequence[Recipe]) -> Recipe:
    nets = {name: spec for recipe in recipes for name, spec in recipe.nets.items()}
    for recipe in recipes:
        if recipe.view != recipes[0].view:
            raise SettingError(f"members must show the same boards, not {recipes[0].view} and {recipe.view}")
        if differing := [name for name, spec in recipe.nets.items() if spec.key != nets[name].key]:
            raise SettingError(f"members must run {differing[0]} alike; is data.int8 the same?")
    inputs = tuple(dict.fromkeys(name for recipe in recipes for name in recipe.inputs))
    return Recipe(inputs=inputs, view=recipes[0].view, nets=nets)


def _read(
    folders: Sequence[Path], file: str
) -> tuple[list[str], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """The puzzles' ids, each member's ratings and expected errors as columns, and the true ratings."""

    def by_id(folder: Path, column: str) -> tuple[list[str], NDArray[np.float64]]:
        ids, numbers = read_column(folder / file, column)
        return sorted(ids), numbers[np.argsort(ids, kind="stable")]

    ids, actual = by_id(folders[0], "actual")
    ratings, errors = [], []
    for folder in folders:
        own_ids, own = by_id(folder, "rating")
        if own_ids != ids:
            raise SettingError(f"{folder / file} and {folders[0] / file} must hold the same puzzles")
        ratings.append(own)
        errors.append(by_id(folder, "expected_error")[1])
    return ids, np.column_stack(ratings), np.column_stack(errors), actual


def _shares(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights, none negative and 1 in all, that give the least squared error."""
    scaled = residuals / (np.linalg.norm(residuals[:, 0]) + 1e-9)
    rows = np.vstack([scaled, np.ones(residuals.shape[1])])
    weights: NDArray[np.float64] = nnls(rows, np.append(np.zeros(len(scaled)), 1))[0]
    return weights / float(weights.sum())
