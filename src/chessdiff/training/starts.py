"""Learn from a model that is already trained: go on from it, grow it, or take it for a teacher."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from chessdiff.bundle import Bundle
from chessdiff.data.batches import TARGETS
from chessdiff.errors import SettingError
from chessdiff.features.inputs import Inputs
from chessdiff.features.manifest import KIND, NeuralManifest
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import RatingModel
from chessdiff.rating.neural import NeuralModel

_ENDS_A_RESIDUAL_LAYER = re.compile(r"(later_mixers\.\d+\.4|readers\.\d+\.(merge|feed\.2))\.")


@torch.no_grad()
def adapt(model: RatingModel, sample: Batch, refit_scale: bool) -> None:
    """Size any new layers, and start from the best straight line through the old ratings to the new."""
    predicted, targets = model.eval()(sample).rating, sample[TARGETS]
    predicted, targets = predicted[targets.isfinite()], targets[targets.isfinite()]
    model.train()
    if refit_scale:
        slope, intercept = np.polyfit(predicted.numpy(), targets.numpy(), 1)
        model.mean.fill_(float(intercept))
        model.spread.fill_(max(float(slope), 0.25 * float(targets.std()), 1e-3))


@torch.no_grad()
def inherit(model: RatingModel, trained: RatingModel) -> None:
    """Copy each tensor that both models have. Of one whose size differs, the leading part is copied.

    New hidden units and new residual layers start with no effect, so a model that is only wider or deeper
    starts with the ratings of the one that it grows from.
    """
    known, weights = trained.state_dict(), model.state_dict()
    for name, tensor in weights.items():
        if name not in known or known[name].ndim != tensor.ndim:
            if _ENDS_A_RESIDUAL_LAYER.search(name):
                tensor.zero_()
            continue
        old = known[name]
        if isinstance(rnn := getattr(model.sequence, "rnn", None), nn.RNNBase) and ".rnn." in name:
            gates = len(tensor) // rnn.hidden_size  # their rows lie end to end
            tensor, old = tensor.unflatten(0, (gates, -1)), old.unflatten(0, (gates, -1))
        if name == "hidden.0.weight":  # it reads the sequence's vector, and then other parts
            others = model.length.embedding_dim + (32 if model.success else 0)
            _copy(tensor[:, -others:], old[:, -others:])
            tensor, old = tensor[:, :-others], old[:, :-others]
        _copy(tensor, old)


@torch.no_grad()
def blend(model: RatingModel, base: RatingModel, share: float) -> None:
    """Move each weight that `base` has too, at the same size, a `share` of the way back to it."""
    known = dict(base.named_parameters())
    for name, weight in model.named_parameters():
        if name in known and known[name].shape == weight.shape:
            weight.lerp_(known[name], share)


def _copy(tensor: Tensor, old: Tensor) -> None:
    """Put `old` in the leading part of `tensor`. Of a matrix, the old rows ignore the new columns."""
    shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, old.shape, strict=True))
    if shared:
        tensor[shared[:-1]] = 0 if tensor.ndim > 1 else tensor
    tensor[shared] = old[shared]


class BundleTeacher:
    """It pickles as its bundle, so that each worker loads the graph for itself."""

    def __init__(self, model: str | Path, device: str) -> None:
        self._bundle, self._device = Bundle.open(model), device
        if self._bundle.manifest.kind != KIND:
            raise SettingError(f"data.teacher must be a {KIND} bundle, but {model} is not")
        self.label, self.recipe = self._bundle.label, self._bundle.model(NeuralManifest).recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return BundleTeacher, (self._bundle.folder.absolute(), self._device)

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        return self._model.points(inputs)

    @cached_property
    def _model(self) -> NeuralModel:
        return NeuralModel(self._bundle, 1, self._device)
