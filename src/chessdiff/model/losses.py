"""Losses on normalised ratings."""

from collections.abc import Sequence

import torch
from torch import Tensor

from chessdiff.errors import SettingError


def piecewise_loss(predicted: Tensor, actual: Tensor, threshold: float = 0.37) -> Tensor:
    """The squared error up to `threshold`, and its fourth power beyond.

    The fourth power is divided by `threshold` squared so that the pieces meet. Without that, a normalised
    error between the threshold and 1 would cost less than its square. The default is about 180 points.
    """
    squared = (predicted - actual).square()
    return torch.maximum(squared, squared.square() / threshold**2).mean()


def stratified_loss(
    predicted: Tensor, actual: Tensor, thresholds: Sequence[float], powers: Sequence[float]
) -> Tensor:
    """The squared error up to the first threshold, and then each threshold's power. The pieces meet."""
    if len(thresholds) != len(powers) or [0, *thresholds] != sorted({0, *thresholds}):
        raise SettingError("a stratified loss needs rising thresholds above 0, and one power for each")
    error = (predicted - actual).abs()
    loss = error.square()
    for threshold, before, power in zip(thresholds, [2, *powers], powers, strict=False):
        loss = loss * (error / threshold).clamp(min=1) ** (power - before)
    return loss.mean()
