"""`conf/evaluate.yaml`, with its types and with the combinations that make no sense ruled out."""

from dataclasses import dataclass, replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from chessdiff.errors import SettingError
from chessdiff.evaluation.cases import CaseSource


@dataclass
class CaseSettings:
    test: Any
    split: str | None
    min_plays: int | None
    max_deviation: float | None
    limit: int | None


@dataclass
class RescalerSettings:
    load: str | None
    labels: Any
    split: str | None
    mean: float | None
    spread: float | None
    knee: float


@dataclass
class BootstrapSettings:
    resamples: int
    seed: int


@dataclass
class Settings:
    """The config file explains each field. Those typed `Any` take one name or a list: see `listed`."""

    models: Any
    predictions: Any
    data: CaseSettings
    rescaler: RescalerSettings
    bootstrap: BootstrapSettings
    output: str
    format: str
    plots: bool
    workers: int
    threads: int
    nets: str | None
    download: bool

    @property
    def test_data(self) -> CaseSource:
        """The records to score."""
        data = self.data
        return CaseSource(listed(data.test), data.split, data.min_plays, data.max_deviation, data.limit)

    @property
    def rescaler_data(self) -> CaseSource | None:
        """The records to fit a rescaler to, if any."""
        paths = listed(self.rescaler.labels)
        return replace(self.test_data, paths=paths, split=self.rescaler.split) if paths else None


def listed(value: object) -> tuple[str, ...]:
    """A setting that may be null, one name or a list of names."""
    return () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))


def read_settings(config: DictConfig) -> Settings:
    """Check a config. Raises `SettingError`, or OmegaConf's own error for a value of the wrong type."""
    if OmegaConf.is_missing(config.data, "test") or not config.data.test:
        raise SettingError("name the puzzles to evaluate on: data.test=PATH")
    settings = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), config))
    assert isinstance(settings, Settings)
    rescaler = settings.rescaler
    if listed(settings.models) and listed(settings.predictions):
        raise SettingError("give models or predictions, not both")
    if (rescaler.mean is None) != (rescaler.spread is None):
        raise SettingError("rescaler.mean and rescaler.spread go together")
    if sum(way is not None for way in (rescaler.load, settings.rescaler_data, rescaler.mean)) > 1:
        raise SettingError("give only one of rescaler.load, rescaler.labels and rescaler.mean")
    if settings.format not in ("csv", "ints"):
        raise SettingError(f"format is csv or ints, not {settings.format!r}")
    if settings.format == "ints" and settings.test_data.filtered:
        raise SettingError("format=ints has a line for every record, so it takes no filter but data.limit")
    if min(settings.workers, settings.threads) < 1:
        raise SettingError("workers and threads must be at least 1")
    return settings
