"""From a trained model to a bundle that rates without torch, and that loads into torch again."""

import io
import logging
import warnings
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from chessdiff.bundle import Bundle
from chessdiff.errors import SettingError
from chessdiff.features.inputs import BOARDS, PLIES, Inputs, Recipe, is_per_board, select
from chessdiff.features.manifest import GRAPH, KIND, WEIGHTS
from chessdiff.model.config import config_of
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import RatingModel, stored_weights
from chessdiff.rating.neural import Graph, GraphError
from chessdiff.training.int8 import quantised
from chessdiff.training.predictions import Predictions

log = logging.getLogger(__name__)

_TRACED, _CHECKED = [0, 1], ([2], [0, 1, 2, 3, 4])  # the example's puzzles to export with, and to check on
_DOUBTED_KEY_MOVES = 0.01  # the share of true ones
_FIXED_SIZE = (
    "A module has probably fixed a size while it was traced: write x.shape[0] for len(x), and see "
    "docs/model.md on what exports"
)


@torch.no_grad()
def round_weights(model: nn.Module) -> None:
    """Round the weight matrices to float16's precision, which halves the size of their bundle."""
    for parameter in model.parameters():
        if parameter.ndim == 2:
            parameter.copy_(parameter.half())


def export(
    model: RatingModel,
    recipe: Recipe,
    example: Batch,
    validation: Predictions,
    folder: Path,
    *,
    name: str,
    chances: bool = False,
    training: Mapping[str, Any] | None = None,
    heads: Collection[str] | None = None,
    key_moves: Predictions | None = None,
    files: Mapping[str, bytes] | None = None,
    int8: bool = False,
) -> Bundle:
    """Write a bundle, its 80% range calibrated on puzzles that the model did not train on.

    `example` is any batch. `heads` names those that were trained; by default they are the themes, and with
    `chances` each move's chance. `key_moves` calibrates the range of those, and `files` are put in too.
    With `int8`, the graph's products for each board are in bytes, scaled to fit `example`.
    Raises `SettingError` if the model does not export faithfully.
    """
    heads = ["themes"] * bool(model.themes) + ["chances"] * chances if heads is None else sorted(heads)
    files = {GRAPH: checked_graph(model, heads, example, int8=int8), **(files or {})}
    manifest = {
        "recipe": asdict(recipe),
        "normalisation": {"mean": float(model.mean), "spread": float(model.spread)},
        "themes": model.themes if "themes" in heads else [],
        "heads": heads,
        **calibrations(validation, key_moves),
    }
    try:
        manifest["config"], files[WEIGHTS] = config_of(model), stored_weights(model)
    except SettingError as error:
        manifest["why_no_config"] = str(error)
        log.warning("The bundle will rate, but cannot be trained further: %s", error)
    return Bundle.write(
        folder,
        files,
        kind=KIND,
        name=name,
        model=manifest,
        training=training or {},
        scores=scores(validation, key_moves),
    )


def calibrations(validation: Predictions, key_moves: Predictions | None) -> dict[str, Any]:
    """The parts of a manifest that set the ranges."""
    return {
        "calibration": validation.calibration(),
        "key_move_calibration": key_moves and key_moves.calibration(_DOUBTED_KEY_MOVES),
    }


def scores(validation: Predictions, key_moves: Predictions | None) -> dict[str, Any]:
    """A manifest's `scores`."""
    sets = {"validation": validation, "validation_key_moves": key_moves}
    return {name: {"puzzles": len(one.ratings), "mse": round(one.mse)} for name, one in sets.items() if one}


def checked_graph(model: RatingModel, heads: Collection[str], example: Batch, *, int8: bool = False) -> bytes:
    """The model as ONNX, after comparing that with torch at other batch sizes. Raises `SettingError`."""
    module, was_training = _Outputs(model, heads), model.training
    arrays = {name: example[name].numpy() for name in module.inputs}
    axes = {name: {0: "all_boards" if is_per_board(name) else "puzzles"} for name in module.inputs}
    axes |= {
        name: {0: "all_boards" if name in ("chances", "choices") else "puzzles"} for name in module.outputs
    }
    try:
        content = traced(module.eval(), _tensors(_some(arrays, _TRACED)), module.outputs, axes)
        graph = Graph(content, threads=1)
        for puzzles in _CHECKED:
            _compare(module, graph, _some(arrays, puzzles))
    except torch.onnx.OnnxExporterError as error:
        raise SettingError(f"the model cannot be exported to ONNX: {error} See docs/model.md") from error
    except GraphError as error:
        raise SettingError(f"the exported model fails on another batch. {_FIXED_SIZE}. ({error})") from error
    model.train(was_training)
    return compacted(quantised(content, arrays) if int8 else content)


@torch.no_grad()
def _compare(module: "_Outputs", graph: Graph, inputs: Inputs) -> None:
    exported = graph(inputs)
    for name, expected in zip(module.outputs, module(*_tensors(inputs).values()), strict=True):
        tolerance = 2e-3 * max(float(expected.abs().max()), 1)
        found = exported[name]
        if found.shape != expected.shape or not np.allclose(found, expected.numpy(), 0, tolerance, True):
            raise SettingError(f"the exported model's {name} is not torch's on another batch. {_FIXED_SIZE}")


def _some(inputs: Inputs, puzzles: list[int]) -> Inputs:
    return select(inputs, np.array(puzzles) % len(inputs[BOARDS]))


def _tensors(inputs: Inputs) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in inputs.items()}


class _Outputs(nn.Module):
    """The model with positional inputs, and only the outputs that it has learnt."""

    def __init__(self, model: RatingModel, heads: Collection[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = [BOARDS, PLIES, *model.inputs]
        self.outputs = ["rating", "error", "embedding", *heads]

    def forward(self, *arrays: Tensor) -> tuple[Tensor, ...]:
        predicted = self.model(dict(zip(self.inputs, arrays, strict=True)))
        outputs = {
            "rating": predicted.rating,
            "error": predicted.log_error.exp(),
            "embedding": predicted.embedding,
            "themes": predicted.themes.sigmoid(),
            "chances": predicted.chances.sigmoid(),
            "choices": None if predicted.choices is None else predicted.choices.exp(),
            "doubt": predicted.doubt,
        }
        return tuple(outputs[name] for name in self.outputs)


def traced(
    module: nn.Module, example: Batch, outputs: list[str], axes: Mapping[str, Mapping[int, str]]
) -> bytes:
    """A module as ONNX. It takes `example`'s tensors in order, and `axes` names the sizes that may vary."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but alone in exporting `nn.RNN`
        torch.onnx.export(
            module,
            tuple(example.values()),
            file,
            input_names=list(example),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return bytes(file.getvalue())


def compacted(content: bytes) -> bytes:
    """The same graph, with each large tensor stored in float16 if that changes none of its numbers."""
    model = onnx.load_from_string(content)
    casts = []
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size > 1000 and np.abs(values).max() < 1000:
            half = values.astype(np.float16)
            if np.array_equal(half, values):
                tensor.CopyFrom(numpy_helper.from_array(half, f"{name}/half"))
                casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())
