"""Torch modules that work in any training loop, without Hydra or Lightning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chessdiff.model.auxiliary import AuxiliaryHeads, Lessons
from chessdiff.model.branches import BranchTrunk
from chessdiff.model.config import configurable
from chessdiff.model.embedders import (
    Batch,
    Embedder,
    FlatTrunk,
    MoveFacts,
    Reading,
    SquaresTrunk,
    TrainedTrunk,
)
from chessdiff.model.ensemble import Ensemble
from chessdiff.model.layers import Standardise
from chessdiff.model.losses import piecewise_loss, stratified_loss
from chessdiff.model.maia2 import Maia2Trunk
from chessdiff.model.pieces import PieceTrunk
from chessdiff.model.rater import Prediction, RatingModel
from chessdiff.model.sequence import Recurrent, Transformer

if TYPE_CHECKING:
    from chessdiff.compose.generator.denoiser import Denoiser, PositionModel
    from chessdiff.compose.generator.diffusion import D3PM

__all__ = [
    "D3PM",
    "AuxiliaryHeads",
    "Batch",
    "BranchTrunk",
    "Denoiser",
    "Embedder",
    "Ensemble",
    "FlatTrunk",
    "Lessons",
    "Maia2Trunk",
    "MoveFacts",
    "PieceTrunk",
    "PositionModel",
    "Prediction",
    "RatingModel",
    "Reading",
    "Recurrent",
    "SquaresTrunk",
    "Standardise",
    "TrainedTrunk",
    "Transformer",
    "configurable",
    "piecewise_loss",
    "stratified_loss",
]

_GENERATOR = {"D3PM": "diffusion", "Denoiser": "denoiser", "PositionModel": "denoiser"}


def __getattr__(name: str) -> Any:
    """The generator's modules live with the rest of the generator, and are imported on first use."""
    if name not in _GENERATOR:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"chessdiff.compose.generator.{_GENERATOR[name]}"), name)
