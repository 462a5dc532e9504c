"""Torch modules that work in any training loop, without Hydra or Lightning."""

from chessdiff.model.denoiser import Denoiser, PositionModel
from chessdiff.model.diffusion import D3PM
from chessdiff.model.embedders import Batch, Embedder, FlatTrunk, MoveFacts, SquaresTrunk, TrainedTrunk
from chessdiff.model.layers import Standardise
from chessdiff.model.lessons import Lessons
from chessdiff.model.losses import piecewise_loss
from chessdiff.model.pieces import PieceTrunk
from chessdiff.model.rater import Prediction, RatingModel
from chessdiff.model.sequence import Recurrent, Transformer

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
