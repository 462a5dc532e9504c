"""Start a model from one that is already trained."""

import numpy as np
import torch

from chessdiff.data.batches import TARGETS
from chessdiff.model.embedders import Batch
from chessdiff.model.rater import RatingModel


@torch.no_grad()
def adapt(model: RatingModel, sample: Batch, refit_scale: bool) -> None:
    """Size any new layers, and start from the best straight line through the old ratings to the new."""
    predicted, targets = model.eval()(sample).rating, sample[TARGETS]
    model.train()
    if refit_scale:
        slope, intercept = np.polyfit(predicted.numpy(), targets.numpy(), 1)
        model.mean.fill_(float(intercept))
        model.spread.fill_(max(float(slope), 0.25 * float(targets.std()), 1e-3))


@torch.no_grad()
def inherit(model: RatingModel, trained: RatingModel) -> None:
    """Copy each tensor that both models have. Of one whose size differs, the leading part is copied."""
    known = trained.state_dict()
    for name, tensor in model.state_dict().items():
        if name in known and known[name].ndim == tensor.ndim:
            shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, known[name].shape, strict=True))
            tensor[shared] = known[name][shared]
