"""Checkpoints: the latest state, to resume from, and the best weights so far, to export."""

import time
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from chessdiff._runtime.files import atomic_path
from chessdiff.errors import SettingError

FORMAT = 1
CHECKPOINT = "last.ckpt"


class Checkpoints(pl.callbacks.Checkpoint):
    """Keeps one file, rewritten every few minutes and after each epoch, that also holds the best weights.

    `identity` is the settings that decide the result. A checkpoint with others is refused. The best weights
    are those with the lowest value of the metric `monitor`. `trainer` is the settings that may change
    between one sitting and the next, such as the number of epochs.
    """

    def __init__(
        self,
        path: Path,
        identity: Mapping[str, Any],
        minutes: float,
        monitor: str,
        trainer: Mapping[str, Any] | None = None,
    ) -> None:
        self.path, self.identity, self.minutes, self.monitor = path, dict(identity), minutes, monitor
        self.trainer = dict(trainer or {})
        self.earlier: dict[str, Any] = {}
        """What the checkpoint to resume from holds of this callback."""
        self.epochs_done = self.steps_done = 0
        self.stepped = False
        """Whether this process has trained at all."""
        self.best_score = float("inf")
        self.best_weights: dict[str, torch.Tensor] | None = None
        self.validated_at: int | None = None
        """The step of this process's latest validation."""
        self._saved_at = time.monotonic()

    def to_resume(self) -> Path | None:
        """The checkpoint, if there is one. Raises `SettingError` if this run cannot go on from it."""
        if not self.path.exists():
            return None
        saved, self.epochs_done, self.steps_done = _read(self.path)
        self.earlier = saved
        # A setting that is off may have come after the checkpoint. One of 0.1.0, which has no `trainer`,
        # lacks some that are on as well.
        keys = {
            **saved["identity"],
            **{key: on for key, on in self.identity.items() if on and "trainer" in saved},
        }
        if changed := [key for key in keys if self.identity.get(key) != saved["identity"].get(key)]:
            raise SettingError(
                f"{self.path} is from a run with other settings ({', '.join(changed)}); give a new output"
            )
        return self.path

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.stepped = True
        due = time.monotonic() - self._saved_at >= 60 * self.minutes or trainer.received_sigterm
        # All processes save together, by the first one's clock. An epoch's end saves by itself.
        if trainer.strategy.broadcast(due and not trainer.is_last_batch):
            self._save(trainer)

    def on_validation_batch_start(
        self, trainer: pl.Trainer, module: pl.LightningModule, batch: Any, index: int, *_: Any
    ) -> None:
        if index == 0:  # averaged weights are in the module only while it is validated
            self._validated = {name: tensor.cpu().clone() for name, tensor in module.state_dict().items()}

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.validated_at = trainer.global_step
        score = float(trainer.callback_metrics[self.monitor])
        if score < self.best_score and not trainer.sanity_checking:
            self.best_score, self.best_weights = score, self._validated

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.stepped:
            self._save(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "identity": self.identity,
            "trainer": self.trainer,
            "mse": self.best_score,
            "weights": self.best_weights,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score, self.best_weights = state_dict["mse"], state_dict["weights"]

    def _save(self, trainer: pl.Trainer) -> None:
        with atomic_path(self.path) if trainer.is_global_zero else nullcontext(self.path) as path:
            trainer.save_checkpoint(path, weights_only=False)
        self._saved_at = time.monotonic()


def treats_captures_as_whole(path: Path) -> bool:
    """False for a run that 0.2.0 began: that played every lone move on, and must go on so."""
    return not path.exists() or bool(_read(path)[0]["identity"].get("free_pieces"))


def _read(path: Path) -> tuple[dict[str, Any], int, int]:
    """What a checkpoint holds of `Checkpoints`, and its epochs and steps. Raises `SettingError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch itself loads a file with a flipped bit
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True)
        saved, epochs, steps = content["callbacks"]["Checkpoints"], content["epoch"], content["global_step"]
    except Exception as error:  # torch raises many kinds for a damaged file
        raise SettingError(f"{path} is damaged ({type(error).__name__}); delete it to start afresh") from None
    if saved["format"] != FORMAT:
        raise SettingError(f"{path} has format {saved['format']}, but this chessdiff reads {FORMAT}")
    return saved, epochs, steps
