"""Torch modules that work in any training loop, without Hydra or Lightning."""

from chessdiff.model.auxiliary import AuxiliaryHeads, Lessons
from chessdiff.model.branches import BranchTrunk
from chessdiff.model.config import configurable
from chessdiff.model.diffusion import D3PM, Denoiser, PositionModel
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
from chessdiff.model.lc0 import Lc0Net
from chessdiff.model.losses import piecewise_loss, stratified_loss
from chessdiff.model.maia2 import Maia2Trunk
from chessdiff.model.pieces import PieceTrunk
from chessdiff.model.rater import Prediction, RatingModel
from chessdiff.model.sequence import Recurrent, Transformer

__all__ = [
    "D3PM",
    "AuxiliaryHeads",
    "Batch",
    "BranchTrunk",
    "Denoiser",
    "Embedder",
    "Ensemble",
    "FlatTrunk",
    "Lc0Net",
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
