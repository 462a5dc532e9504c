"""`conf/evaluate.yaml`, with its types and with the combinations that make no sense ruled out."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from omegaconf import DictConfig, OmegaConf

from chessdiff._runtime.settings import Count, Positive, checked
from chessdiff.data.splits import Split
from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import CaseSource
from chessdiff.evaluation.metrics import Bootstrap


class RescalerSettings(Struct, forbid_unknown_fields=True):
    load: str | None
    labels: tuple[str, ...]
    split: Split | None
    mean: float | None
    spread: Positive | None
    knee: Positive

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.spread is None):
            raise SettingError("mean and spread go together")
        if sum(map(bool, (self.load, self.labels, self.spread))) > 1:
            raise SettingError("give only one of load, labels and mean")


class Settings(Struct, forbid_unknown_fields=True):
    """The config file explains each field."""

    models: tuple[str, ...]
    predictions: tuple[str, ...]
    data: CaseSource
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
        if self.models and self.predictions:
            raise SettingError("give models or predictions, not both")
        if self.format == "ints" and self.data.filtered:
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
    plain["data"]["paths"] = listed(plain["data"].pop("test"))
    plain["rescaler"]["labels"] = listed(plain["rescaler"]["labels"])
    return checked(Settings, plain | {key: listed(plain[key]) for key in ("models", "predictions")})
