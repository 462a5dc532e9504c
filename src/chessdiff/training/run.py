"""One training run, from a config to a bundle."""

import logging
import math
from pathlib import Path

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig

from chessdiff.bundle import Bundle
from chessdiff.data.dataset import Data, DataSettings
from chessdiff.errors import SettingError
from chessdiff.model.embedders import Batch
from chessdiff.model.lessons import Lessons
from chessdiff.model.rater import RatingModel
from chessdiff.training.curriculum import Curriculum, CurriculumModule
from chessdiff.training.ensemble import merge_runs
from chessdiff.training.export import export, round_weights
from chessdiff.training.fitting import fit, plain, start
from chessdiff.training.module import RatingModule
from chessdiff.training.predictions import TRAIN, VALIDATION, Predictions

log = logging.getLogger(__name__)

_SAMPLE = 1024  # puzzles that the inputs' scales are fitted on


def train(config: DictConfig) -> Bundle | None:
    """Build the cache, train, and write a bundle. Training goes on from a checkpoint in `output`.

    Of several processes, only the first writes and returns the bundle.
    """
    output = Path(config.output)
    output.mkdir(parents=True, exist_ok=True)
    if config.members is not None:
        return merge_runs(plain(config)["members"], output, config.name)
    start(config)
    model: RatingModel = instantiate(config.model, _convert_="all")
    data = Data(DataSettings(**plain(config.data)), model)
    if config.cache_only:
        return None

    in_order, validation = data.batches(data.train), data.batches(data.validation)
    sample = next(iter(data.batches(data.train, _SAMPLE, seed=config.seed)))
    model.prepare(sample, torch.from_numpy(in_order.ratings))
    trainer = fit(config, _module(config, model, sample), data, ["model", "objective", "curriculum"])
    if not trainer.is_global_zero:
        return None

    round_weights(model)
    predictions = Predictions.of(model, validation, validation.ratings)
    if not math.isfinite(predictions.mse):
        raise SettingError("training diverged: lower optimizer.lr")
    predictions.write(output / VALIDATION, validation.ids)
    training = data.summary() | {"steps": trainer.global_step, "seed": config.seed}
    bundle = export(
        model,
        data.recipe,
        sample,
        predictions,
        output / "bundle",
        name=config.name,
        chances=data.taught,
        training=training,
    )
    log.info(
        "Validation MSE %.0f. Use it with: chessdiff rate --model %s FILE", predictions.mse, bundle.folder
    )
    if config.predict_train:
        with trainer.precision_plugin.forward_context():
            Predictions.of(model, in_order, in_order.ratings).write(output / TRAIN, in_order.ids)
    return bundle


def _module(config: DictConfig, model: RatingModel, sample: Batch) -> RatingModule:
    lessons = Lessons(config.data.lessons) if config.data.lessons else None
    if lessons is not None:
        with torch.no_grad():
            predicted = model(sample)
            lessons(sample, predicted.boards, predicted.tokens)  # sizes its layers
    optimizer, schedule = instantiate(config.optimizer, _convert_="all"), instantiate(config.schedule)
    arguments = model, lessons, instantiate(config.objective), optimizer, schedule, config.seed
    if config.curriculum is not None:
        return CurriculumModule(Curriculum(**plain(config.curriculum)), *arguments)
    if "routes/1" in model.inputs:
        raise SettingError("a trunk with experts needs a curriculum: start from experiment=experts")
    return RatingModule(*arguments)
