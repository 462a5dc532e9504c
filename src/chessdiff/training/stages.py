"""A long run as stages, each of which starts from the bundle of the one before."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import cast

from omegaconf import DictConfig, OmegaConf
from torch import distributed

from chessdiff.bundle import MANIFEST, Bundle
from chessdiff.errors import SettingError

log = logging.getLogger(__name__)


def train_stages(config: DictConfig, train: Callable[[DictConfig], Bundle | None]) -> Bundle | None:
    """Train the stages after the last that has a bundle, up to `last_stage`, each in `output/stage-N`.

    A stage needs nothing from earlier ones but that bundle, so a run can move to another machine.
    """
    count = len(config.stages) if config.last_stage is None else config.last_stage
    if count not in range(1, len(config.stages) + 1):
        raise SettingError(f"last_stage must be from 1 to {len(config.stages)}, not {count!r}")
    folders = [Path(config.output, f"stage-{n + 1}") for n in range(count)]
    done = max((n + 1 for n in range(count) if (folders[n] / "bundle" / MANIFEST).exists()), default=0)
    bundle = Bundle.open(folders[done - 1] / "bundle") if done else None
    if bundle:
        log.info("Stage %d of %d is already finished: %s", done, len(config.stages), bundle.folder)
    for n in range(done, count):
        log.info("Stage %d of %d", n + 1, len(config.stages))
        own = {"stages": None, "output": str(folders[n]), "seed": config.seed + n}
        start = {"init": str(folders[n - 1] / "bundle"), "refit_scale": False} if n else {}
        stage = cast(DictConfig, OmegaConf.merge(config, own, start, config.stages[n]))
        if n > done and distributed.is_available() and distributed.is_initialized():
            distributed.barrier()  # until the first process has written that bundle
        bundle = train(stage)
        if stage.cache_only:
            break
    return bundle
