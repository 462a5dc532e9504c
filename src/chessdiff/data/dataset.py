"""From the files that the config names to training and validation batches."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from chessdiff._runtime.files import user_cache
from chessdiff._runtime.parallel import usable_cores
from chessdiff.data.batches import TEACHER, Batches, count_chosen
from chessdiff.data.cache import Cache, LabelledShard
from chessdiff.data.database import fetch_puzzle_database
from chessdiff.data.labels import Paths, expand, read_labelled
from chessdiff.data.predictions import read_column
from chessdiff.data.splits import BUCKETS, split_of_bucket
from chessdiff.errors import SettingError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer
from chessdiff.features.recipe import Recipe, View, lessons_from

log = logging.getLogger(__name__)

_SPLITS = np.array([split_of_bucket(bucket) for bucket in range(BUCKETS)])
_FEWEST = 10


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """The `data` group of the config, where each key is explained."""

    train: Paths | None
    validation: Paths | None
    holdout: float
    min_plays: int | None
    max_deviation: float | None
    limit: int | None
    validation_limit: int | None
    teacher_limit: int | None
    lessons: Sequence[str]
    teacher_ratings: str | None
    teacher_share: float
    full_weight_plays: int | None
    use_setup_move: bool
    final_position: bool
    max_boards: int | None
    also_store: Sequence[str]
    int8: bool
    nets: str | None
    cache: str | None
    workers: int | None
    scheduler: str | None
    device: str
    batch_size: int

    def __post_init__(self) -> None:
        for key in "limit", "validation_limit", "full_weight_plays", "max_boards", "workers", "batch_size":
            value = getattr(self, key)
            if value is not None and not (isinstance(value, int) and value > 0):
                raise SettingError(f"data.{key} must be a whole number above 0, not {value!r}")
        if not 0 <= self.holdout <= 0.9:
            raise SettingError(f"data.holdout must be from 0 to 0.9, not {self.holdout}")
        if self.lessons and self.teacher_limit == 0:
            raise SettingError("data.lessons needs a data.teacher_limit above 0, or null for all records")
        if not 0 <= self.teacher_share <= 1:
            raise SettingError(f"data.teacher_share must be from 0 to 1, not {self.teacher_share}")


class Needs(Protocol):
    """What `Data` asks of a model."""

    @property
    def inputs(self) -> list[str]: ...
    @property
    def cacheable_inputs(self) -> list[str]: ...
    @property
    def themes(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class StoredInputs:
    """The `Needs` of a model that reads all its inputs from the cache, and learns no themes."""

    inputs: list[str]
    themes: tuple[str, ...] = ()

    @property
    def cacheable_inputs(self) -> list[str]:
        return self.inputs


class Data:
    """A model's training and validation puzzles. Making one builds the cache."""

    def __init__(self, settings: DataSettings, model: Needs) -> None:
        self.settings = settings
        self.files = expand(settings.train or fetch_puzzle_database())
        validation_files = expand(settings.validation) if settings.validation else None
        self.stored = model.cacheable_inputs
        self.taught = settings.teacher_limit != 0 and TEACHER not in model.inputs
        view = View(
            use_setup_move=settings.use_setup_move,
            final_position=settings.final_position,
            max_boards=settings.max_boards,
        )
        self._lessons = [name for names in lessons_from(settings.lessons) for name in names]
        teacher = [TEACHER] * self.taught + self._lessons
        names = [*model.inputs, *teacher, *settings.also_store]
        everything = make_recipe(names, view=view, int8=settings.int8, nets=settings.nets)
        self.recipe = everything.with_inputs(model.inputs)
        self._live = Featurizer(
            everything.with_inputs(name for name in model.inputs if name not in self.stored),
            nets=settings.nets,
        )

        def recipe_at(record: int) -> Recipe:
            with_teacher = settings.teacher_limit is None or record < settings.teacher_limit
            return everything.with_inputs([*self.stored, *teacher * with_teacher, *settings.also_store])

        cache = Cache(
            folder=Path(settings.cache or user_cache() / "training"),
            nets=settings.nets,
            workers=settings.workers or usable_cores(),
            scheduler=settings.scheduler,
            device=settings.device,
        )
        read = partial(read_labelled, min_plays=settings.min_plays, max_deviation=settings.max_deviation)
        self.train = cache.build(partial(read, self.files, limit=settings.limit), recipe_at, model.themes)
        if validation_files:
            read_validation = partial(read, validation_files, limit=settings.validation_limit)
            self.validation = cache.build(read_validation, recipe_at, model.themes)
        else:
            self.train, self.validation = _split(self.train, settings.holdout)
        if settings.full_weight_plays:
            self.train = [_weighted(part, settings.full_weight_plays) for part in self.train]
        if settings.teacher_ratings:
            self.train = _taught(self.train, Path(settings.teacher_ratings), settings.teacher_share)
        counts = count_chosen(self.train), count_chosen(self.validation)
        log.info("%d puzzles to train on, %d to validate on", *counts)
        if min(counts) < _FEWEST:
            raise SettingError(
                f"{counts[0]} training and {counts[1]} validation puzzles, but "
                f"each needs {_FEWEST}. Give data.validation, or a share to set aside: data.holdout=0.2"
            )

    def batches(self, parts: Sequence[LabelledShard], size: int | None = None, **order: Any) -> Batches:
        """Batches of `train` or `validation`. `order` may hold `Batches`' seed, step and share."""
        size = size or self.settings.batch_size
        return Batches(parts, self.stored, self._live, size, lessons=self._lessons, **order)

    def summary(self) -> dict[str, Any]:
        """What a bundle's manifest says of its training data."""
        buckets = np.concatenate([part.shard.buckets()[part.chosen] for part in self.train])
        return {
            "files": [file.name for file in self.files],
            "puzzles": count_chosen(self.train),
            "min_plays": self.settings.min_plays,
            "max_deviation": self.settings.max_deviation,
            "splits": sorted(set(_SPLITS[np.unique(buckets)].tolist())),
        }


def _split(parts: Sequence[LabelledShard], holdout: float) -> tuple[list[LabelledShard], list[LabelledShard]]:
    """Training and validation puzzles by position. Test and reserved positions are in neither."""
    splits = np.where(np.arange(BUCKETS) >= BUCKETS * (1 - holdout), "validation", _SPLITS)
    train, validation = (
        [replace(part, chosen=part.chosen & (splits == split)[part.shard.buckets()]) for part in parts]
        for split in ("train", "validation")
    )
    return train, validation


def _weighted(part: LabelledShard, full_plays: int) -> LabelledShard:
    """A puzzle with fewer plays counts for that much less. One with no count of plays counts in full."""
    return replace(part, weights=np.fmin(part.plays / full_plays, 1).astype(np.float32))


def _taught(parts: Sequence[LabelledShard], file: Path, share: float) -> list[LabelledShard]:
    """Aim a share of the way from each true rating to another model's, where the file has the puzzle's id."""
    ids, ratings = read_column(file, "rating")
    rating_of = dict(zip(ids, ratings.tolist(), strict=True))
    taught, found = [], 0
    for part in parts:
        theirs = np.array([rating_of.get(id_) for id_ in part.ids.tolist()], np.float32)
        found += int(np.isfinite(theirs[part.chosen]).sum())
        taught.append(replace(part, aims=part.ratings + share * np.nan_to_num(theirs - part.ratings)))
    if not found:
        raise SettingError(f"data.teacher_ratings: no id in {file} is a training puzzle's")
    log.info("%s has ratings for %d of the training puzzles", file, found)
    return taught
