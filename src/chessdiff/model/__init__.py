"""Torch modules that work in any training loop, without Hydra or Lightning."""

# ruff: noqa: E402
from chessdiff._runtime.parallel import let_idle_threads_sleep

let_idle_threads_sleep()  # before torch loads

from chessdiff.model.config import configurable
from chessdiff.model.diffusion import D3PM, Denoiser, PositionModel
from chessdiff.model.embedders import (
    Batch,
    BranchTrunk,
    Embedder,
    FlatTrunk,
    Maia2Trunk,
    MoveFacts,
    Reading,
    SquaresTrunk,
    TrainedTrunk,
)
from chessdiff.model.ensemble import Ensemble
from chessdiff.model.heads import AuxiliaryHeads
from chessdiff.model.layers import Standardise
from chessdiff.model.lc0 import Lc0Net
from chessdiff.model.losses import piecewise_loss, stratified_loss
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
