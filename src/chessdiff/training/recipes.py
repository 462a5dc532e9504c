"""A recipe is a config with stages or members. Work out its runs, and check them all before the first."""

from pathlib import Path
from typing import Any, cast

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from chessdiff._runtime.settings import Share, checked
from chessdiff.bundle import MANIFEST
from chessdiff.data.copies import NEED_MAIA
from chessdiff.data.dataset import DataSettings, check_enough
from chessdiff.data.labels import read_labelled
from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import ChessdiffError, SettingError
from chessdiff.features.inputs import HUMAN_NET, nets_of
from chessdiff.training.fitting import check_devices, plain
from chessdiff.training.starts import BundleTeacher

_FEWEST_STEPS, _SMALLEST_BATCH = 200, 32
_RECORDS_LOOKED_AT = 20


def stages_of(config: DictConfig) -> list[DictConfig]:
    """The config of each stage up to `last_stage`. Each trains in `output/stage-N`, from the one before."""
    count = len(config.stages) if config.last_stage is None else config.last_stage
    if count not in range(1, len(config.stages) + 1):
        raise SettingError(f"last_stage must be from 1 to {len(config.stages)}, not {count!r}")
    stages: list[DictConfig] = []
    for n in range(count):
        own = {"stages": None, "output": str(Path(config.output, f"stage-{n + 1}")), "seed": config.seed + n}
        start = {"init": str(Path(stages[-1].output, "bundle")), "refit_scale": False} if n else {}
        stages.append(cast(DictConfig, OmegaConf.merge(config, own, start, config.stages[n])))
    return stages


def finished(stages: list[DictConfig]) -> int:
    """The number of the last stage that has a bundle, or 0. Those before it need not be there."""
    done = (n for n, stage in enumerate(stages, 1) if Path(stage.output, "bundle", MANIFEST).exists())
    return max(done, default=0)


def fitted_to_data(stage: DictConfig) -> DictConfig:
    """A stage as it runs on this data: with no filter on plays that it lacks, and scaled to `data.limit`.

    With a limit, batches shrink so that a pass still has some hundred steps, and so does a moving average.
    """
    data = checked(DataSettings, plain(stage.data), "data")
    changes: dict[str, Any] = {"data": {}}
    if not _has_plays(data.training_files()):
        changes["data"]["min_plays"] = None
    if not _has_plays(data.validation or data.training_files()):
        changes["data"]["validation_min_plays"] = 0
    if data.limit:
        changes["data"]["batch_size"] = min(
            data.batch_size, max(data.limit // _FEWEST_STEPS, _SMALLEST_BATCH)
        )
        steps = data.limit // changes["data"]["batch_size"]
        changes["average"] = stage.average and min(stage.average, max(steps // 10, 2))
    return cast(DictConfig, OmegaConf.merge(stage, changes))


def check_recipe(config: DictConfig) -> None:
    """Raise `SettingError` now, with its number, for any stage still to run that would fail on starting."""
    stages = stages_of(config) if config.stages else [config]
    counted = set()
    for number, stage in list(enumerate(stages, 1))[finished(stages) if config.stages else 0 :]:
        try:
            stage = fitted_to_data(stage) if config.stages else stage
            data = checked(DataSettings, plain(stage.data), "data")
            _check_needs(stage, data)
            if (
                chosen := repr((data.train, data.parts, data.min_plays, data.limit, data.validation))
            ) not in counted:
                check_enough(data)
                counted.add(chosen)
        except (ChessdiffError, InstantiationException) as error:
            where = f"stage {number} of {config.name}" if config.stages else config.name
            cause = error if isinstance(error, ChessdiffError) else error.__cause__ or error
            raise SettingError(f"{where}: {cause}") from None


def check_blend(stage: DictConfig) -> None:
    if checked(Share, stage.blend, "blend") and stage.init is None:
        raise SettingError("blend needs an init, whose weights to blend with")


def _check_needs(stage: DictConfig, data: DataSettings) -> None:
    check_devices(stage)
    check_blend(stage)
    inputs = [*data.also_store, *(BundleTeacher(data.teacher, "cpu").recipe.inputs if data.teacher else ())]
    if stage.init is None or stage.grow:
        inputs += instantiate(stage.model, _convert_="all").inputs
    nets = [*nets_of(inputs), *data.auxiliary_nets]
    if data.maia_limit != 0 or any(data.copies.get(kind) for kind in NEED_MAIA):
        nets.append(HUMAN_NET)
    for net in dict.fromkeys(nets):
        find_net(net.partition("#")[0], folder=data.nets)


def _has_plays(files: Any) -> bool:
    return any(one.plays is not None for one in read_labelled(files, limit=_RECORDS_LOOKED_AT))
