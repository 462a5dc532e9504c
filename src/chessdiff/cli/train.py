"""`chessdiff-train`, and `train.py` in a checkout."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from chessdiff.cli.hydra_app import launch

if TYPE_CHECKING:
    from omegaconf import DictConfig


def main() -> None:
    """Train the model that the command line's overrides describe."""
    keys = {argument.partition("=")[0] for argument in sys.argv[1:] if argument != "init=null"}
    if "init" in keys and "experiment" not in keys:
        first = next(n for n, argument in enumerate(sys.argv) if argument.startswith("init="))
        sys.argv.insert(first, "experiment=finetune")
    launch("train", _train)


def _train(config: DictConfig) -> None:
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    hydra = HydraConfig.get()
    if hydra.mode == RunMode.MULTIRUN and not any(one.startswith("name=") and "," in one for one in sys.argv):
        config.name = f"{config.name}-{hydra.job.num}"
    config.overrides = list(hydra.overrides.task)
    if "boosting" in config:
        from chessdiff.rating.boosting import require_lightgbm

        require_lightgbm()
        from chessdiff.boosting.run import train_boosting as train
    elif "diffusion" in config:
        from chessdiff.compose.generator.training import train_diffusion as train
    else:
        from chessdiff.training.run import train

    train(config)
