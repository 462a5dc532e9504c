"""Torch modules that work in any training loop, without Hydra or Lightning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chessdiff.model.embedders import Batch, Embedder, FlatTrunk, MoveFacts, SquaresTrunk, TrainedTrunk
from chessdiff.model.layers import Standardise
from chessdiff.model.lessons import Lessons
from chessdiff.model.losses import piecewise_loss
from chessdiff.model.pieces import PieceTrunk
from chessdiff.model.rater import Prediction, RatingModel
from chessdiff.model.sequence import Recurrent, Transformer

if TYPE_CHECKING:
    from chessdiff.compose.generator.denoiser import Denoiser, PositionModel
    from chessdiff.compose.generator.diffusion import D3PM

__all__ = [
    "D3PM",
    "Batch",
    "Denoiser",
    "Embedder",
    "FlatTrunk",
    "Lessons",
    "MoveFacts",
    "PieceTrunk",
    "PositionModel",
    "Prediction",
    "RatingModel",
    "Recurrent",
    "SquaresTrunk",
    "Standardise",
    "TrainedTrunk",
    "Transformer",
    "piecewise_loss",
]

_GENERATOR = {"D3PM": "diffusion", "Denoiser": "denoiser", "PositionModel": "denoiser"}


def __getattr__(name: str) -> Any:
    """The generator's modules live with the rest of the generator, and are imported on first use."""
    if name not in _GENERATOR:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"chessdiff.compose.generator.{_GENERATOR[name]}"), name)
