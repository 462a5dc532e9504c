"""`chessdiff-train`, and `train.py` in a checkout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chessdiff.cli.hydra_app import launch

if TYPE_CHECKING:
    from omegaconf import DictConfig


def main() -> None:
    """Train the model that the command line's overrides describe."""
    launch("train", _train)


def _train(config: DictConfig) -> None:
    if "boosting" in config:
        from chessdiff.boosting.model import require_lightgbm

        require_lightgbm()
        from chessdiff.boosting.run import train_boosting as train
    elif "diffusion" in config:
        from chessdiff.compose.generator.training import train_diffusion as train
    else:
        from chessdiff.training.run import train

    train(config)
