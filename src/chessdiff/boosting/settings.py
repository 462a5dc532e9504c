"""The `boosting` group of the config, checked. `conf/experiment/boosting.yaml` explains each key."""

from itertools import combinations
from typing import Annotated, Any

from msgspec import Meta, Struct

from chessdiff._runtime.settings import Count, Positive
from chessdiff.rating.boosting import GROUPS, Group


class Plateau(Struct, frozen=True, forbid_unknown_fields=True):
    every: Count
    patience: Count
    min_lr: Positive


class NetSettings(Struct, frozen=True, forbid_unknown_fields=True):
    folds: Annotated[int, Meta(ge=2)]
    width: Count
    blocks: Annotated[int, Meta(ge=0)]
    epochs: Count
    batch_size: Annotated[int, Meta(ge=4)]
    lr: Annotated[float, Meta(ge=0)]
    weight_decay: Annotated[float, Meta(ge=0)]
    plateau: Plateau | None = None


class BoostingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    groups: Annotated[list[Group], Meta(min_length=1)]
    ablation: bool
    nets: list[str]
    target: str | list[str] | None
    rounds: Count
    patience: Count
    lightgbm: dict[str, Any]
    net: NetSettings

    def choices(self) -> list[tuple[str, ...]]:
        """The groups of each model to fit, the whole first."""
        groups = [group for group in GROUPS if group in self.groups]
        sizes = range(len(groups), 0, -1) if self.ablation else [len(groups)]
        return [choice for size in sizes for choice in combinations(groups, size)]
