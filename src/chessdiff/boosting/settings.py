"""The `boosting` group of the config, checked. `conf/experiment/boosting.yaml` explains each key."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from chessdiff.boosting.tabular import GROUPS
from chessdiff.data.labels import Paths
from chessdiff.errors import SettingError


@dataclass(frozen=True, kw_only=True)
class NetSettings:
    folds: int
    width: int
    blocks: int
    epochs: int
    batch_size: int
    lr: float
    weight_decay: float

    def __post_init__(self) -> None:
        _check_whole(self, "boosting.net", folds=2, width=1, blocks=0, epochs=1, batch_size=4)
        for key in "lr", "weight_decay":
            if not isinstance(value := getattr(self, key), int | float) or value < 0:
                raise SettingError(f"boosting.net.{key} must be a number, 0 or more, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    groups: list[str]
    ablation: bool
    nets: list[str]
    target: Paths | None
    rounds: int
    patience: int
    lightgbm: Mapping[str, Any]
    net: NetSettings

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> BoostingSettings:
        """Raises `SettingError`."""
        try:
            return cls(**{**config, "net": NetSettings(**config["net"])})
        except TypeError as error:
            raise SettingError(f"boosting: {str(error).partition('() ')[2] or error}") from None

    def __post_init__(self) -> None:
        _check_whole(self, "boosting", rounds=1, patience=1)
        if not (isinstance(self.groups, list) and self.groups and set(self.groups) <= set(GROUPS)):
            raise SettingError(f"boosting.groups must list some of {', '.join(GROUPS)}, not {self.groups!r}")
        if not (isinstance(self.nets, list) and all(isinstance(net, str) for net in self.nets)):
            raise SettingError(f"boosting.nets must be a list of nets, as in [maia-1500], not {self.nets!r}")

    def choices(self) -> list[tuple[str, ...]]:
        """The groups of each model to fit, the whole first."""
        groups = [group for group in GROUPS if group in self.groups]
        sizes = range(len(groups), 0, -1) if self.ablation else [len(groups)]
        return [choice for size in sizes for choice in combinations(groups, size)]


def _check_whole(settings: object, prefix: str, **least: int) -> None:
    for key, lowest in least.items():
        if not isinstance(value := getattr(settings, key), int) or value < lowest:
            raise SettingError(f"{prefix}.{key} must be a whole number, {lowest} or more, not {value!r}")
