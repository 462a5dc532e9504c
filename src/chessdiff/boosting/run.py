"""One run of the boosting system, from a config to a bundle, or to one for each row of the ablation."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from omegaconf import DictConfig

from chessdiff._runtime.settings import checked
from chessdiff.boosting.folds import fit_folds
from chessdiff.boosting.settings import BoostingSettings
from chessdiff.boosting.trees import Table, fit_trees
from chessdiff.bundle import Bundle, training_sources
from chessdiff.data.cache import SHARD_SIZE, LabelledShard
from chessdiff.data.dataset import Data, DataSettings, StoredInputs
from chessdiff.data.labels import Paths, expand
from chessdiff.data.leakage import TrainingPositions, warn_if_trained_on
from chessdiff.encoding.bitboards import Bits
from chessdiff.errors import SettingError
from chessdiff.evaluation.weighting import Traits, effective_count, matching_weights, trait_inputs
from chessdiff.features.inputs import BOARDS, MAIA2, Featurizer, Inputs, Recipe, select
from chessdiff.features.manifest import GRAPH, NeuralManifest
from chessdiff.features.manifest import KIND as NEURAL
from chessdiff.rating.boosting import (
    BASE_GRAPH,
    BASE_RATING,
    ENGINE,
    ERROR_TREES,
    KIND,
    LAYOUT,
    NET,
    NET_RATING,
    RATING_TREES,
    Base,
    Columns,
    fold_ratings,
    group_columns,
    group_inputs,
)
from chessdiff.rating.neural import Graph
from chessdiff.training.fitting import plain
from chessdiff.training.predictions import VALIDATION

log = logging.getLogger(__name__)

_BASE = "base"  # a group of columns that every model of a stack has
_BASE_BATCH = 256


def train_boosting(config: DictConfig) -> Bundle | None:
    """Build the cache, fit the nets and trees, and write the bundles. Returns the one with every group."""
    run = _Run(config)
    if config.cache_only:
        return None
    run.prepare()
    whole, *smaller = run.settings.choices()
    output = Path(config.output)
    bundle = run.fit(whole, output, config.name)
    for groups in smaller:
        run.fit(groups, output / "ablation" / "-".join(groups), "-".join(groups))
    log.info("Use it with: chessdiff rate --model %s FILE", bundle.folder)
    return bundle


class _Run:
    """What the models of one run share: the puzzles, their columns by group, and the fold nets."""

    def __init__(self, config: DictConfig) -> None:
        self.settings = checked(BoostingSettings, plain(config.boosting), "boosting")
        data = DataSettings(**plain(config.data))
        self.seed, self.bf16 = config.seed, config.trainer.precision == "bf16-mixed"
        if config.threads:
            torch.set_num_threads(config.threads)
        self.threads = torch.get_num_threads()
        self.base = _open_base(config.stack, data.use_setup_move) if config.stack else None
        names = self._inputs(self.settings.groups)
        if self.settings.target:
            expand(self.settings.target)  # a mistyped name fails before the cache is built
            names += trait_inputs(self.settings.nets)
        if self.base and MAIA2 in self.base.model(NeuralManifest).recipe.inputs:
            names.append(MAIA2)  # so that records without the columns are left out
        names = list(dict.fromkeys(names))
        self.data = Data(data, StoredInputs(names))
        if self.base:
            _warn_if_seen(self.base, self.data.positions, self.data.files)
        self.positions = TrainingPositions.of(self.data.positions, [self.base] if self.base else [])

    def prepare(self) -> None:
        """Compute every column and weight."""
        data, settings = self.data, self.settings
        self.train = Table({}, _joined(data.train, "targets"), _joined(data.train, "weights"))
        ratings, target = _joined(data.validation, "ratings"), settings.target
        weights = _validation_weights(data, target, settings.nets) if target else np.ones(len(ratings))
        self.validation = Table({}, ratings, weights)
        self.columns: dict[str, tuple[Columns, Columns]] = {}
        self.folds: list[bytes] = []
        for group in settings.choices()[0]:
            self.columns[group] = self._net_columns() if group == NET else self._read(group)
        if self.base:
            self.columns[_BASE] = self._base_columns(self.base)

    def fit(self, groups: Sequence[str], output: Path, name: str) -> Bundle:
        """Fit trees on some groups' columns, and write their bundle and validation predictions."""
        chosen = [pair for group, pair in self.columns.items() if group in (*groups, _BASE)]
        train, validation = (
            replace(table, columns={name: column for pair in chosen for name, column in pair[side].items()})
            for side, table in enumerate([self.train, self.validation])
        )
        fit = fit_trees(train, validation, self.settings, self.seed, self.threads)
        scores = {"puzzles": len(validation.ratings), "mse": round(fit.validation.mse)}
        if self.settings.target:
            squares = (fit.validation.ratings - validation.ratings) ** 2
            scores["weighted_mse"] = round(np.average(squares, weights=validation.weights))
        weighted = f", weighted {scores['weighted_mse']}" if self.settings.target else ""
        trees = fit.rating.best_iteration
        log.info("%s: %d trees. Validation MSE %d%s", " + ".join(groups), trees, scores["mse"], weighted)

        folds = {f"fold-{n + 1}.onnx": graph for n, graph in enumerate(self.folds) if NET in groups}
        texts = {RATING_TREES: fit.rating.model_to_string(), ERROR_TREES: fit.error.model_to_string()}
        files = {file: text.encode() for file, text in texts.items()} | folds | self.positions.file()
        training: dict[str, Any] = self.data.summary() | {"trees": trees, "seed": self.seed}
        if base := self.base:
            files[BASE_GRAPH] = base.read(GRAPH)
            training["base"] = {"model": base.label, **base.manifest.training}
            training |= training_sources(training, base.manifest.training)
        model = {
            "recipe": asdict(self.data.recipe.with_inputs(self._inputs(groups))),
            "groups": list(groups),
            "nets": self.settings.nets if ENGINE in groups else [],
            "folds": list(folds),
            "base": base.manifest.model if base else None,
            "calibration": fit.calibration,
        }
        bundle = Bundle.write(
            output / "bundle",
            files,
            kind=KIND,
            name=name,
            model=model,
            training=training,
            scores={"validation": scores},
        )
        fit.validation.write(output / VALIDATION, _joined(self.data.validation, "ids").tolist())
        return bundle

    def _inputs(self, groups: Sequence[str]) -> list[str]:
        return [name for group in groups for name in group_inputs(group, self.settings.nets)]

    def _read(self, group: str) -> tuple[Columns, Columns]:
        recipe = self.data.recipe.with_inputs(self._inputs([group]))
        make = partial(group_columns, group, view=recipe.view, nets=self.settings.nets)
        return _read_columns(self.data.train, recipe, make), _read_columns(self.data.validation, recipe, make)

    def _net_columns(self) -> tuple[Columns, Columns]:
        train, validation = self._read(NET)
        watched = validation[LAYOUT], self.validation.ratings
        self.folds, out_of_fold = fit_folds(
            train[LAYOUT], self.train.ratings, self.settings.net, self.seed, self.bf16, watched
        )
        graphs = [Graph(graph, self.threads) for graph in self.folds]
        return {NET_RATING: out_of_fold}, {NET_RATING: fold_ratings(graphs, validation[LAYOUT])}

    def _base_columns(self, bundle: Bundle) -> tuple[Columns, Columns]:
        base = Base(bundle.read(GRAPH), bundle.model(NeuralManifest), self.threads)
        sides = self.data.train, self.data.validation
        train, validation = (
            _read_columns(parts, base.recipe, base.columns, self.data.settings.nets, _BASE_BATCH)
            for parts in sides
        )
        log.info(
            "The base model's MSE is %.0f on the training puzzles and %.0f on the validation ones",
            np.mean((train[BASE_RATING] - _joined(sides[0], "ratings")) ** 2),
            np.mean((validation[BASE_RATING] - self.validation.ratings) ** 2),
        )
        return train, validation


def _joined(parts: Sequence[LabelledShard], label: str) -> NDArray[Any]:
    """One label of all chosen puzzles."""
    return np.concatenate([getattr(part, label)[part.chosen] for part in parts])


def _read_columns(
    parts: Sequence[LabelledShard],
    recipe: Recipe,
    make: Callable[[Inputs], Columns],
    nets: str | None = None,
    size: int = SHARD_SIZE,
) -> Columns:
    """What `make` gives for the chosen puzzles, in order. What a shard lacks is computed, not stored."""
    view = recipe.view
    live = cache(lambda names: Featurizer(recipe.with_inputs(names), nets=nets))

    def batches() -> Iterator[Inputs]:
        for part in parts:
            packed, chosen = part.shard.packed(), np.flatnonzero(part.chosen)
            missing = recipe.inputs if view.play_on else tuple(part.shard.missing(recipe))  # other lines
            stored = {name: part.shard.input(recipe, name) for name in recipe.inputs if name not in missing}
            stored[BOARDS] = view.board_counts(packed)
            for rows in (chosen[start : start + size] for start in range(0, len(chosen), size)):
                yield select(stored, rows) | live(missing).from_packed(view.shown(packed[rows]))[0]

    # A copy lets go of the larger array that a column may be a view of.
    blocks = [{name: column.copy() for name, column in make(inputs).items()} for inputs in batches()]
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}


def _validation_weights(data: Data, target: Paths, nets: Sequence[str]) -> NDArray[np.float64]:
    """One weight for each validation puzzle. Raises `FormatError` if the target has no puzzles."""
    traits = Traits(data.recipe.with_inputs(trait_inputs(nets)), data.settings.nets)
    ours = _read_columns(data.validation, traits.recipe, lambda inputs: {"traits": traits.of_inputs(inputs)})
    weights = matching_weights(ours["traits"], traits.of_files(target))
    log.info("Weighted, the validation puzzles count as %.0f", effective_count(weights))
    return weights


def _open_base(model: str, use_setup_move: bool) -> Bundle:
    """Raises `BundleError`, or `SettingError` if trees cannot be stacked on it."""
    bundle = Bundle.open(str(model))
    if bundle.manifest.kind != NEURAL:
        raise SettingError(f"stack must be a {NEURAL} bundle, but {model} is {bundle.manifest.kind}")
    recipe = bundle.model(NeuralManifest).recipe
    if recipe.columns:
        raise SettingError(f"trees cannot be stacked on {model}, which reads the column {recipe.columns[0]}")
    if recipe.view.use_setup_move != use_setup_move:
        raise SettingError(f"to stack on {model}, set data.use_setup_move={not use_setup_move}")
    return bundle


def _warn_if_seen(base: Bundle, positions: Bits, files: Sequence[Path]) -> None:
    """Warn if the base was trained on these puzzles. Without its record, only file names can tell."""
    warn_if_trained_on(base, positions, "training puzzles", "the stack will trust it too much")
    seen = sorted({file.name for file in files} & set(base.manifest.training.get("files", ())))
    if seen and not TrainingPositions.of(bases=[base]).complete:
        log.warning(
            "%s was trained on files named %s. On puzzles that it has seen, a stack trusts it too much",
            base.name,
            ", ".join(seen),
        )
