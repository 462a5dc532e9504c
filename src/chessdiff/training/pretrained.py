"""Train an engine net more gently than the layers around it, and unfreeze it in stages."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from chessdiff._runtime.settings import Positive, Share

log = logging.getLogger(__name__)

_HIGHEST_SAFE_LR = 5e-4


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings:
    """The `pretrained` group of the config."""

    lr: Positive
    unfreeze: Sequence[Share]


class Pretrained(pl.Callback):
    """Scales each step of the embedders' `pretrained_layers`, which suits any optimiser."""

    def __init__(self, model: nn.Module, settings: PretrainedSettings, peak_lr: float) -> None:
        self.scale = settings.lr / peak_lr
        self._layers: list[tuple[nn.Module, float]] = []
        self._before: list[tuple[Tensor, Tensor]] = []
        starts = settings.unfreeze or [0.0]
        for module in model.modules():
            layers = getattr(module, "pretrained_layers", [])[::-1]
            self._layers += [(one, starts[n * len(starts) // len(layers)]) for n, one in enumerate(layers)]
        if self._layers and settings.lr > _HIGHEST_SAFE_LR:
            log.warning("pretrained.lr=%g may wreck the net in a few steps; 1e-4 is safe", settings.lr)

    def __bool__(self) -> bool:
        return bool(self._layers)

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        progress = trainer.global_step / trainer.estimated_stepping_batches
        for layer, start in self._layers:
            layer.requires_grad_(progress >= start)
        weights = [one for layer, _ in self._layers for one in layer.parameters() if one.requires_grad]
        self._before = [(weight, weight.detach().clone()) for weight in weights if self.scale != 1]

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        for weight, before in self._before:
            weight.lerp_(before, 1 - self.scale)
