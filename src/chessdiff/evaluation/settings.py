"""`conf/evaluate.yaml`, with its types and with the combinations that make no sense ruled out."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace
from omegaconf import DictConfig, OmegaConf

from chessdiff._runtime.settings import Count, Positive, checked
from chessdiff.attempts.simulation import Crowd
from chessdiff.data.splits import Split
from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import CaseSource
from chessdiff.evaluation.metrics import Bootstrap

_LISTS = {  # by group, the keys that take one name as well as a list
    "": ["models", "predictions", "baselines"],
    "data": ["paths"],
    "weighting": ["target", "nets"],
    "rescaler": ["labels"],
}


class RescalerSettings(Struct, forbid_unknown_fields=True):
    load: str | None
    labels: tuple[str, ...]
    split: Split | None
    mean: float | None
    spread: Positive | None
    percentiles: tuple[float, float, float] | None
    knee: Positive | Annotated[list[Positive], Meta(min_length=2, max_length=2)]  # a tuple crashes msgspec
    plays: Count | None
    players: Crowd

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.spread is None):
            raise SettingError("mean and spread go together")
        if sum(map(bool, (self.load, self.labels, self.spread, self.percentiles, self.plays))) > 1:
            raise SettingError("give only one of load, labels, mean, percentiles and plays")


class WeightingSettings(Struct, forbid_unknown_fields=True):
    target: tuple[str, ...]
    nets: Annotated[tuple[str, ...], Meta(max_length=2)]


class Settings(Struct, forbid_unknown_fields=True):
    """The config file explains each field."""

    models: tuple[str, ...]
    predictions: tuple[str, ...]
    weights: tuple[Annotated[float, Meta(ge=0, lt=1e300)], ...] | None
    baselines: tuple[str, ...]
    skip_missing: bool
    data: CaseSource
    weighting: WeightingSettings
    rescaler: RescalerSettings
    bootstrap: Bootstrap
    output: str | float
    format: Literal["csv", "ints"]
    plots: bool
    workers: Count
    threads: Count
    nets: str | None
    download: bool

    def __post_init__(self) -> None:
        count = len(self.models) + len(self.predictions)
        if self.weights is not None and not (len(self.weights) == count and any(self.weights)):
            raise SettingError(
                f"weights needs a number for each model and predictions file, {count} in all, and not only 0"
            )
        if self.format == "ints" and (self.data.filtered or self.skip_missing):
            raise SettingError(
                "format=ints has a line for every record, so it takes no filter but data.limit"
            )

    @property
    def rescaler_data(self) -> CaseSource:
        """The records to fit a rescaler to."""
        return replace(self.data, paths=self.rescaler.labels, split=self.rescaler.split)


def listed(value: object) -> tuple[str, ...]:
    """A setting that may be null, one name or a list of names."""
    return () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))


def read_settings(config: DictConfig) -> Settings:
    """Check a config. Raises `SettingError`, which names the key."""
    if not OmegaConf.select(config, "data.test"):
        raise SettingError("name the puzzles to evaluate on: data.test=PATH")
    plain: Any = OmegaConf.to_object(config)
    plain["data"]["paths"] = plain["data"].pop("test")
    for group, keys in _LISTS.items():
        part = plain[group] if group else plain
        part.update({key: listed(part[key]) for key in keys})
    if not plain["predictions"]:
        plain["models"] = plain["models"] or ("lite",)
    return checked(Settings, plain)
