"""The `model` in a `neural` bundle's manifest: its inputs, its scale, and the config that rebuilds it."""

from dataclasses import dataclass
from typing import Any

from chessdiff.features.inputs import Recipe

KIND = "neural"
GRAPH, WEIGHTS = "model.onnx", "model.safetensors"


@dataclass(frozen=True)
class Normalisation:
    """The rating that the graph's 0 stands for, and the points that its 1 adds."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Calibration:
    """The multiples of the expected error that lead from a rating to the ends of its 80% range."""

    low: float
    high: float
    doubt: float | None = None
    """The output `doubt` above which a line is taken for no solution, if the model has that head."""


@dataclass(frozen=True, kw_only=True)
class NeuralManifest:
    """Format 1 has only the first four."""

    recipe: Recipe
    normalisation: Normalisation
    calibration: Calibration
    themes: list[str]
    key_move_calibration: Calibration | None = None
    heads: tuple[str, ...] = ()
    """The graph's outputs besides the rating, its error and the embedding."""
    config: dict[str, Any] | None = None
    why_no_config: str = (
        "it is from chessdiff 0.1.0, whose bundles hold only a graph that rates, with no config or torch "
        "weights. Run its training command again with the same output, and the checkpoint is exported anew"
    )
