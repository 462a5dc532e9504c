"""Train a generator of positions, from a config to a bundle."""

import logging
import math
from pathlib import Path
from typing import Any

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig
from torch import Tensor

from chessdiff.bundle import Bundle
from chessdiff.compose.generator.sampling import GRAPH, KIND
from chessdiff.data.batches import RATINGS
from chessdiff.data.dataset import Data, DataSettings, StoredInputs
from chessdiff.encoding.position_code import LENGTH
from chessdiff.errors import SettingError
from chessdiff.features.inputs import POSITION_CODE
from chessdiff.model.diffusion import PositionModel
from chessdiff.model.embedders import Batch
from chessdiff.training.export import compacted, round_weights, traced
from chessdiff.training.fitting import TrainingModule, fit, plain, start

log = logging.getLogger(__name__)


class DiffusionModule(TrainingModule):
    """Trains a `PositionModel` on the variational bound plus `cross_entropy` times the auxiliary loss."""

    monitor = "validation/bound"

    def __init__(self, model: PositionModel, cross_entropy: float, unrated_share: float, *rest: Any) -> None:
        """`unrated_share` of the positions are shown without their rating, to sample without one too."""
        super().__init__(*rest)
        self.model, self.cross_entropy, self.unrated_share = model, cross_entropy, unrated_share

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Compare the weights' shapes, since a checkpoint's config may not name the two switches."""
        saved, own = checkpoint["state_dict"], self.state_dict()
        if saved.keys() != own.keys() or any(saved[name].shape != own[name].shape for name in own):
            raise SettingError("last.ckpt has other token_counts or square_biases; give a new output")

    def training_step(self, batch: Batch) -> Tensor:
        ratings = batch[RATINGS] * (torch.rand_like(batch[RATINGS]) >= self.unrated_share)
        bound, auxiliary = _losses(self.model, batch[POSITION_CODE], ratings)
        self.log("train/bound", bound.mean(), prog_bar=True, sync_dist=True)
        return (bound + self.cross_entropy * auxiliary).mean() / LENGTH

    def errors(self, batch: Batch, index: int) -> Tensor:
        generator = torch.Generator().manual_seed(index)  # the same noise for every set of weights
        return _losses(self.model, batch[POSITION_CODE], batch[RATINGS], generator)[0]


def _losses(
    model: PositionModel, codes: Tensor, ratings: Tensor, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Each position's bound and auxiliary loss. A batch's steps are evenly spaced, which lowers the noise."""
    clean, process = codes.long(), model.process
    shares = (torch.rand(1, generator=generator) + torch.arange(len(clean)) / len(clean)) % 1
    step = (1 + (shares * process.steps).long()).clamp(max=process.steps).to(clean.device)
    noisy = process.corrupt(clean, step, generator)
    logits = model.guess(noisy, step, ratings)
    return process.bound(logits, clean, noisy, step), process.cross_entropy(logits, clean, noisy)


def train_diffusion(config: DictConfig) -> Bundle | None:
    """Build the cache, train, and write a `generator` bundle. Training goes on from a checkpoint."""
    output, settings = Path(config.output), config.diffusion
    output.mkdir(parents=True, exist_ok=True)
    start(config)
    model: PositionModel = instantiate(settings.model, _convert_="all")
    data = Data(DataSettings(**plain(config.data)), StoredInputs([POSITION_CODE]))
    if config.cache_only:
        return None

    optimizer, schedule = instantiate(config.optimizer, _convert_="all"), instantiate(config.schedule)
    module = DiffusionModule(
        model, settings.cross_entropy, settings.unrated_share, optimizer, schedule, config.seed
    )
    trainer = fit(config, module, data, ["diffusion"])
    if not trainer.is_global_zero:
        return None

    round_weights(model.eval())
    with torch.no_grad():
        bounds = torch.cat([module.errors(batch, n) for n, batch in enumerate(data.batches(data.validation))])
    if not math.isfinite(bound := float(bounds.mean())):
        raise SettingError("training diverged: lower optimizer.lr")
    bundle = Bundle.write(
        output / "bundle",
        {GRAPH: _to_onnx(model)},
        kind=KIND,
        name=config.name,
        model={"transition": model.process.transition, "steps": model.process.steps, "rated": model.rated},
        training=data.summary() | {"steps": trainer.global_step, "seed": config.seed},
        scores={"validation": {"puzzles": len(bounds), "bound": round(bound, 2)}},
    )
    log.info(
        "Validation bound %.2f nats. Use it with: chessdiff generate --generator %s", bound, bundle.folder
    )
    return bundle


def _to_onnx(model: PositionModel) -> bytes:
    example = {"tokens": torch.zeros(2, LENGTH).long(), "step": torch.ones(2).long(), "rating": torch.ones(2)}
    axes = {name: {0: "positions"} for name in [*example, "earlier"]}
    return compacted(traced(model, example, ["earlier"], axes))
