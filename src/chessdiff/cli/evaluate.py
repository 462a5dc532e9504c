"""`evaluate.py` and `chessdiff-evaluate`: score models, and fit rescalers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from chessdiff.cli.hydra_app import launch

if TYPE_CHECKING:
    from omegaconf import DictConfig


def main() -> None:
    """Run on the command line's overrides. Exit 0: all rated. 1: some records failed. 2: nothing was done."""
    launch("evaluate", _job)


def _job(config: DictConfig) -> None:
    # These need the train extra, whose absence `launch` explains.
    from hydra.core.hydra_config import HydraConfig

    from chessdiff.evaluation.run import evaluate, read_settings

    scores = evaluate(read_settings(config), Path(HydraConfig.get().runtime.output_dir))
    if scores.failed:
        raise SystemExit(1)
