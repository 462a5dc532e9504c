"""What every run under Lightning shares: its trainer, optimiser, checkpoint and processes."""

import logging
import os
import warnings
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pytorch_lightning as pl
import torch
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor, nn

from chessdiff._runtime.settings import Positive, Share, checked
from chessdiff.data.dataset import Data
from chessdiff.errors import SettingError
from chessdiff.features.names import digest
from chessdiff.model.embedders import Batch
from chessdiff.training.checkpoints import CHECKPOINT, Checkpoints
from chessdiff.training.optimizers import Muon

log = logging.getLogger(__name__)

_DISPLAY_ONLY = ("enable_progress_bar", "enable_model_summary", "log_every_n_steps")


class TrainingModule(pl.LightningModule):
    """A module with an optimiser, a schedule, and randomness that a resumed run repeats."""

    monitor: str
    """The validation metric whose lowest value marks the best weights."""
    uses_every_weight = True
    """Whether each step gives each weight a gradient."""

    def __init__(
        self,
        optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer],
        schedule: Callable[[int, int], float],
        seed: int,
    ) -> None:
        super().__init__()
        self._optimizer, self.schedule, self.seed = optimizer, schedule, seed

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        torch.manual_seed(self.seed * 1_000_003 + self.global_step + (self.global_rank << 40))

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if (self.global_step + 1) % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            gradients = [weight.grad for weight in self.parameters() if weight.grad is not None]
            self.log("train/gradient_norm", torch.nn.utils.get_total_norm(gradients))  # before clipping
            self.log("train/lr", optimizer.param_groups[0]["lr"])

    @abstractmethod
    def errors(self, batch: Batch, index: int) -> Tensor:
        """[puzzles] The values whose mean over the validation set is `monitor`."""

    def on_validation_epoch_start(self) -> None:
        self._totals = torch.zeros(2, dtype=torch.float64, device=self.device)

    def validation_step(self, batch: Batch, index: int) -> None:
        errors = self.errors(batch, index)
        self._totals += torch.stack([errors, torch.ones_like(errors)]).double().sum(1)

    def on_validation_epoch_end(self) -> None:
        # Lightning's own mean over processes rounds their average count down.
        total, count = self.trainer.strategy.reduce(self._totals, reduce_op="sum")
        self.log(self.monitor, total / count, prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = self._optimizer(self.parameters())
        if isinstance(optimizer, Muon) and self.trainer.precision == "bf16-mixed":
            optimizer.dtype = torch.bfloat16
        self.steps = int(self.trainer.estimated_stepping_batches)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.schedule(step, self.steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def plain(config: DictConfig) -> dict[str, Any]:
    """A config as dictionaries and lists."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def check_devices(config: DictConfig) -> None:
    """Raise `SettingError` unless this machine has the trainer's devices."""
    devices = config.trainer.devices
    if not (isinstance(devices, int) and devices > 0):
        raise SettingError(f"trainer.devices must be a whole number above 0, not {devices!r}")
    if config.trainer.accelerator in ("gpu", "cuda"):
        if not torch.cuda.is_available():
            raise SettingError("trainer=gpu, but torch finds no CUDA device; use trainer=cpu")
        if devices > torch.cuda.device_count():
            raise SettingError(f"trainer.devices={devices}, but torch finds {torch.cuda.device_count()}")


def start(config: DictConfig) -> None:
    """Check the devices, and set the threads and the seed. Raises `SettingError`."""
    check_devices(config)
    if config.threads:
        torch.set_num_threads(config.threads)
    pl.seed_everything(config.seed, verbose=False)


def fit(
    config: DictConfig,
    module: TrainingModule,
    data: Data,
    decisive: Sequence[str],
    also: Mapping[str, Any] | None = None,
) -> pl.Trainer:
    """Train, going on from a checkpoint in `output`, and leave the module on the CPU with its best weights.

    `decisive` names the parts of the config that, with the data and the optimiser, decide the result, as does
    `also`. With several devices, Lightning here starts the whole command again for each, so the cache is
    already built. Raises `SystemExit` with 143 on SIGTERM, and `KeyboardInterrupt` on Ctrl-C.
    """
    identity = _identity(config, data, ["seed", *decisive, "optimizer", "schedule", "average"])
    identity |= also or {}
    settings = {key: value for key, value in plain(config.trainer).items() if key not in _DISPLAY_ONLY}
    path = Path(config.output) / CHECKPOINT
    checkpoints = Checkpoints(path, identity, config.checkpoint_minutes, module.monitor, settings)
    resumed = checkpoints.to_resume()
    pretrained = Pretrained(
        module, checked(PretrainedSettings, plain(config.pretrained), "pretrained"), config.optimizer.lr
    )
    if resumed and "trainer" not in checkpoints.earlier:  # 0.1.0 had one rate for all layers
        pretrained.scale = 1
    module.uses_every_weight &= not pretrained
    callbacks: list[pl.Callback] = [checkpoints, *[pretrained] * bool(pretrained)]
    if config.average:
        callbacks.append(pl.callbacks.EMAWeightAveraging(use_buffers=False, decay=1 - 1 / config.average))
    trainer = _trainer(config, callbacks, module)
    share = trainer.global_rank, trainer.world_size
    batches = data.batches(
        data.train + data.copies, seed=config.seed, step=lambda: trainer.global_step, share=share
    )
    validation = data.batches(data.validation, share=share)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(not resumable|LeafSpec|log_every_n_steps|is not empty).*")
            if checkpoints.epochs_done > (trainer.max_epochs or 0) > 0:  # which Lightning takes for a bug
                _report_finished(checkpoints)
            trainer.fit(module, batches, validation, ckpt_path=resumed, weights_only=True)
            if checkpoints.validated_at != trainer.global_step:  # `max_steps` ended it within an epoch
                trainer.validate(module, validation, verbose=False)
    except SIGTERMException:  # which would exit with 0
        log.info("Stopped. The same command, with output=%s, goes on from %s", config.output, path)
        raise SystemExit(143) from None
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns it into exit code 1
            log.info("Stopped. The same command, with output=%s, goes on from any checkpoint", config.output)
            raise KeyboardInterrupt from None
        raise
    finally:
        if isinstance(trainer.logger, pl.loggers.WandbLogger):
            trainer.logger.experiment.finish()  # or the jobs of a sweep would all log to the first one's run
    if resumed and not checkpoints.stepped:
        _report_finished(checkpoints)
    module.cpu()
    if checkpoints.best_weights is not None:
        module.load_state_dict(checkpoints.best_weights)
    return trainer


def _report_finished(checkpoints: Checkpoints) -> None:
    """A run that took no step must not pass for one with the new settings."""
    steps = checkpoints.steps_done
    earlier, now = checkpoints.earlier.get("trainer", checkpoints.trainer), checkpoints.trainer
    if changed := [f"trainer.{key}" for key in {**earlier, **now} if earlier.get(key) != now.get(key)]:
        raise SettingError(
            f"{checkpoints.path} has taken {steps} steps with other settings ({', '.join(changed)}), "
            "and these leave none to take; give a new output, or more epochs"
        )
    log.info(
        "This run is already finished, after %d steps. Nothing was trained: the score is its old one", steps
    )


def _trainer(config: DictConfig, callbacks: list[pl.Callback], module: TrainingModule) -> pl.Trainer:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # or wandb reports errors even when offline
    logging.getLogger("pytorch_lightning.utilities.rank_zero").setLevel(logging.WARNING)
    logger = instantiate(config.logger)
    logger.log_hyperparams(plain(config))
    settings: dict[str, Any] = {"logger": logger, "callbacks": callbacks}
    several = config.trainer.devices * config.trainer.get("num_nodes", 1) > 1
    if several and not module.uses_every_weight and "strategy" not in config.trainer:
        settings["strategy"] = "ddp_find_unused_parameters_true"
    trainer: pl.Trainer = instantiate(config.trainer, **settings, _convert_="all")
    return trainer


def _identity(config: DictConfig, data: Data, keys: Sequence[str]) -> dict[str, Any]:
    """The settings that decide the result. The data counts by its content, so files may move."""
    settings = plain(config)
    content = [
        [
            part.shard.folder.name,
            zlib.crc32(
                np.stack([part.ratings, part.targets, part.weights, *part.columns.T])[
                    :, part.chosen
                ].tobytes()
            ),
            *map(part.recipe.key, part.recipe.inputs),
        ]
        for part in data.train + data.copies
    ]
    decisive = dict(_flatten({key: settings[key] for key in keys}))
    return decisive | {"data": digest(content), "data.batch_size": config.data.batch_size}


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif key != "nets":
            yield prefix + key, value


_HIGHEST_SAFE_LR = 5e-4


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings:
    """The `pretrained` group of the config."""

    lr: Positive
    unfreeze: Sequence[Share]


class Pretrained(pl.Callback):
    """Trains an engine net more gently than the layers around it, and unfreezes it in stages.

    It scales each step of the embedders' `pretrained_layers`, which suits any optimiser.
    """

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
