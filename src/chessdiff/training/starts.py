"""Start a model from one that is already trained."""

import re

import numpy as np
import torch
from torch import Tensor, nn

from chessdiff.data.batches import TARGETS
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import RatingModel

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


def _copy(tensor: Tensor, old: Tensor) -> None:
    """Put `old` in the leading part of `tensor`. Of a matrix, the old rows ignore the new columns."""
    shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, old.shape, strict=True))
    if shared:
        tensor[shared[:-1]] = 0 if tensor.ndim > 1 else tensor
    tensor[shared] = old[shared]
