"""Merge finished models into one bundle, in which each net still runs once a board."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from scipy.optimize import nnls

from chessdiff.bundle import Bundle, training_sources
from chessdiff.data.leakage import TrainingPositions
from chessdiff.data.settings import DataSettings
from chessdiff.errors import SettingError
from chessdiff.features.manifest import GRAPH, KIND, WEIGHTS, NeuralManifest
from chessdiff.features.recipe import Recipe
from chessdiff.training.export import calibrations, scores
from chessdiff.training.graphs import summed
from chessdiff.training.members import rated_by, read_runs
from chessdiff.training.predictions import KEY_MOVES, VALIDATION

log = logging.getLogger(__name__)


def merge_runs(
    runs: Sequence[str | Path], output: Path, name: str, data: DataSettings | None = None
) -> Bundle:
    """Write the weighted mean of some runs' output folders, bundles or shipped models.

    Weights and range are fitted on the runs' own validation puzzles, which must be the same, or else on
    `data.validation`. Raises `SettingError` if there are none, or the members show different boards.
    """
    if isinstance(runs, str) or len(runs) < 2:
        raise SettingError("members must list two or more runs' output folders, bundles or shipped models")
    are_runs = [Path(run, "bundle").is_dir() for run in runs]
    bundles = [
        Bundle.open(Path(run, "bundle") if is_run else run)
        for run, is_run in zip(runs, are_runs, strict=True)
    ]
    if other := next((bundle for bundle in bundles if bundle.manifest.kind != KIND), None):
        raise SettingError(f"{other.folder} is of the kind {other.manifest.kind!r}; members must be {KIND!r}")
    models = [bundle.model(NeuralManifest) for bundle in bundles]
    recipe = _shared_recipe([model.recipe for model in models])

    each = read_runs([Path(run) for run in runs]) if all(are_runs) else rated_by(bundles, data)
    shares = _shares(each[VALIDATION].ratings - each[VALIDATION].actual[:, None])
    merged = {file: members.mean(shares) for file, members in each.items()}

    graphs = [bundle.read(GRAPH) for bundle in bundles]
    common = set.intersection(*({out.name for out in onnx.load_from_string(g).graph.output} for g in graphs))
    common -= {"embedding", *["themes"] * any(model.themes != models[0].themes for model in models)}
    spreads = np.array([model.normalisation.spread for model in models])
    spread = float(spreads @ shares)
    weights = [
        {key: share * (own / spread if key in ("rating", "error") else 1) for key in sorted(common)}
        for share, own in zip(shares, spreads, strict=True)
    ]
    scale = {"mean": float(shares @ [model.normalisation.mean for model in models]), "spread": spread}
    trainable, files = _trainable(bundles, models, shares.tolist(), scale)
    trainings = [bundle.manifest.training for bundle in bundles]
    bundle = Bundle.write(
        output / "bundle",
        {GRAPH: summed(graphs, weights), **files, **TrainingPositions.of(bases=bundles).file()},
        kind=KIND,
        name=name,
        model={
            "recipe": asdict(recipe),
            "normalisation": scale,
            "themes": models[0].themes if "themes" in common else [],
            "heads": sorted(common - {"rating", "error"}),
            **calibrations(merged[VALIDATION], merged.get(KEY_MOVES)),
            **trainable,
        },
        training={
            **training_sources(*trainings),
            "members": [
                {**one, "share": round(share, 4)} for one, share in zip(trainings, shares, strict=True)
            ],
        },
        scores=scores(merged[VALIDATION], merged.get(KEY_MOVES)),
    )
    for file, predictions in merged.items():
        predictions.write(output / file, each[file].ids)
    mse = merged[VALIDATION].mse
    log.info("Shares %s. Validation MSE %.0f. The bundle is %s", shares.round(2), mse, bundle.folder)
    return bundle


def _trainable(
    bundles: Sequence[Bundle], models: Sequence[NeuralManifest], shares: list[float], scale: dict[str, float]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The config and the weights of an `Ensemble`, or why there are none."""
    tensors = {name: np.array(value, np.float32) for name, value in scale.items()}
    for n, (bundle, model) in enumerate(zip(bundles, models, strict=True)):
        if model.config is None:
            return {"why_no_config": f"its member {bundle.label} cannot: {model.why_no_config}"}, {}
        own = safetensors.numpy.load(bundle.read(WEIGHTS))
        tensors |= {f"models.{n}.{name}": tensor for name, tensor in own.items()}
    arguments = {"models": [model.config for model in models], "shares": shares}
    return {"config": {"class": "Ensemble", "arguments": arguments}}, {
        WEIGHTS: safetensors.numpy.save(tensors)
    }


def _shared_recipe(recipes: Sequence[Recipe]) -> Recipe:
    nets = {name: spec for recipe in recipes for name, spec in recipe.nets.items()}
    for recipe in recipes:
        for setting, value in vars(recipe.view).items():
            if value != getattr(recipes[0].view, setting):
                raise SettingError(f"members must show the same boards, but differ in data.{setting}")
        if differing := [name for name, spec in recipe.nets.items() if spec.key != nets[name].key]:
            raise SettingError(f"members must run {differing[0]} alike; is data.int8 the same?")
    inputs = tuple(dict.fromkeys(name for recipe in recipes for name in recipe.inputs))
    engines = sorted({recipe.engine for recipe in recipes if recipe.engine})
    if len(engines) > 1:
        raise SettingError(f"members must have learnt from one Stockfish, not {' and '.join(engines)}")
    return Recipe(inputs=inputs, view=recipes[0].view, nets=nets, engine=next(iter(engines), None))


def _shares(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights, none negative and 1 in all, that give the least squared error."""
    scaled = residuals / (np.linalg.norm(residuals[:, 0]) + 1e-9)
    rows = np.vstack([scaled, np.ones(residuals.shape[1])])
    weights: NDArray[np.float64] = nnls(rows, np.append(np.zeros(len(scaled)), 1))[0]
    return weights / float(weights.sum())
