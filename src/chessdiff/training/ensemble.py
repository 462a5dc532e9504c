"""Merge finished models into one bundle, in which each net still runs once a board."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import chess
import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from scipy.optimize import nnls

from chessdiff.bundle import Bundle, training_sources
from chessdiff.data.dataset import FEWEST, DataSettings
from chessdiff.data.labels import read_labelled
from chessdiff.data.leakage import TrainingPositions
from chessdiff.encoding.material import takes_free_piece
from chessdiff.errors import SettingError
from chessdiff.features.inputs import Recipe
from chessdiff.features.manifest import GRAPH, KIND, WEIGHTS, NeuralManifest
from chessdiff.formats.checking import check_entry
from chessdiff.formats.rated import read_column
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater
from chessdiff.training.export import calibrations, scores
from chessdiff.training.predictions import KEY_MOVES, TRAIN, VALIDATION, Predictions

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
            **_with_doubt(calibrations(merged[VALIDATION], merged.get(KEY_MOVES)), models, shares),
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


def _with_doubt(
    ranges: dict[str, Any], models: Sequence[NeuralManifest], shares: NDArray[np.float64]
) -> dict[str, Any]:
    """The merged model doubts a line where the mean of its members' logits passes that of their limits."""
    for name, calibration in ranges.items():
        limits = [getattr(getattr(model, name), "doubt", None) for model in models]
        if calibration and None not in limits:
            calibration["doubt"] = float(shares @ np.array(limits))
    return ranges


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
            if value != getattr(recipes[0].view, setting) and setting != "free_pieces":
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


@dataclass(frozen=True)
class MemberPredictions:
    """Ratings and expected errors have a column for each member."""

    ids: list[str]
    ratings: NDArray[np.float64]
    errors: NDArray[np.float64]
    actual: NDArray[np.float64]

    def mean(self, shares: NDArray[np.float64]) -> Predictions:
        return Predictions(self.ratings @ shares, self.errors @ shares, self.actual)


def read_runs(folders: Sequence[Path]) -> dict[str, MemberPredictions]:
    """By the name of each file of predictions that all the runs have. Raises `SettingError`."""
    optional = [file for file in (KEY_MOVES, TRAIN) if all((folder / file).exists() for folder in folders)]
    return {file: _read([folder / file for folder in folders]) for file in (VALIDATION, *optional)}


def _read(files: Sequence[Path]) -> MemberPredictions:
    def by_id(file: Path, column: str) -> tuple[list[str], NDArray[np.float64]]:
        ids, numbers = read_column(file, column)
        return sorted(ids), np.array(numbers)[np.argsort(ids, kind="stable")]

    ids, actual = by_id(files[0], "actual")
    ratings, errors = [], []
    for file in files:
        own_ids, own = by_id(file, "rating")
        if own_ids != ids:
            raise SettingError(f"{file} and {files[0]} must hold the same puzzles")
        ratings.append(own)
        errors.append(by_id(file, "expected_error")[1])
    return MemberPredictions(ids, np.column_stack(ratings), np.column_stack(errors), actual)


def rated_by(bundles: Sequence[Bundle], data: DataSettings | None) -> dict[str, MemberPredictions]:
    """The same as `read_runs`, from rating `data.validation`. Raises `SettingError`."""
    if data is None or not data.validation:
        raise SettingError("members that are not runs need data.validation, to fit their shares and range on")
    rater, models = Rater(bundles, nets=data.nets), [bundle.model(NeuralManifest) for bundle in bundles]
    min_plays = data.fewest_validation_plays
    records = read_labelled(
        data.validation, min_plays=min_plays, max_deviation=data.max_deviation, limit=data.validation_limit
    )
    checked = ((check_entry(one.entry), one.rating) for one in records)
    cases = [
        (record.id, record.puzzle, rating)
        for record, rating in checked
        if record.puzzle and rating and not rater.refusal(record.puzzle)
    ]
    if len(cases) < FEWEST:
        raise SettingError(f"data.validation has {len(cases)} usable puzzles, but needs {FEWEST}")
    sets = {VALIDATION: cases}
    key_moves = [(id_, _key_move(puzzle), rating) for id_, puzzle, rating in cases if len(puzzle.moves) > 1]
    key_moves = [case for case in key_moves if not takes_free_piece(case[1].board(), case[1].moves[0])]
    if models[0].recipe.view.play_on and len(key_moves) >= FEWEST:
        sets[KEY_MOVES] = key_moves

    found = {}
    for file, chosen in sets.items():
        ids, puzzles, actual = zip(*chosen, strict=True)
        each = rater.rate_each(puzzles)
        multiples = [(file == KEY_MOVES and one.key_move_calibration) or one.calibration for one in models]
        widths = np.array([[one.high - one.low for one in own] for own in each]).T
        errors = widths / [max(one.high - one.low, 1e-6) for one in multiples]
        ratings = np.array([[one.rating for one in own] for own in each]).T
        found[file] = MemberPredictions(list(ids), ratings, errors, np.array(actual))
    return found


def _key_move(puzzle: Puzzle) -> Puzzle:
    setup = puzzle.setup
    return Puzzle(
        chess.Board(setup.fen) if setup else puzzle.board(),
        puzzle.moves[:1],
        setup_move=setup.move if setup else None,
        success_probabilities=puzzle.success_probabilities,
        columns=puzzle.columns,
    )


def summed(contents: Sequence[bytes], weights: Sequence[dict[str, float]]) -> bytes:
    """One graph whose outputs are weighted sums of the given graphs'. Inputs of the same name are shared.

    `weights` has, for each graph, the weight of each output that is kept. Embeddings are put end to end.
    """
    models = [onnx.load_from_string(content) for content in contents]
    inputs = {value.name: value for model in models for value in model.graph.input}
    outputs = [value for value in models[0].graph.output if value.name in weights[0]]
    graph = helper.make_graph([], "ensemble", list(inputs.values()), outputs)
    for n, (model, weight_of) in enumerate(zip(models, weights, strict=True)):
        member = onnx.compose.add_prefix_graph(model.graph, f"{n}/")
        for value in model.graph.input:
            graph.node.append(helper.make_node("Identity", [value.name], [f"{n}/{value.name}"]))
        graph.initializer.extend(member.initializer)
        graph.node.extend(member.node)
        for name, weight in weight_of.items():
            factor = numpy_helper.from_array(np.array(weight, np.float32), f"{n}/{name}/weight")
            graph.initializer.append(factor)
            graph.node.append(helper.make_node("Mul", [f"{n}/{name}", factor.name], [f"{n}/{name}/share"]))
    for name in weights[0]:
        graph.node.append(helper.make_node("Sum", [f"{n}/{name}/share" for n in range(len(models))], [name]))
    if all("embedding" in [value.name for value in model.graph.output] for model in models):
        parts = [f"{n}/embedding" for n in range(len(models))]
        graph.node.append(helper.make_node("Concat", parts, ["embedding"], axis=1))
        graph.output.append(helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [None, None]))
    merged = helper.make_model(graph, opset_imports=models[0].opset_import, ir_version=models[0].ir_version)
    return bytes(merged.SerializeToString())
