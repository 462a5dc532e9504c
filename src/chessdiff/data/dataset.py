"""From the files that the config names to training and validation batches."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from chessdiff._runtime.files import user_cache
from chessdiff._runtime.parallel import usable_cores
from chessdiff._runtime.settings import Count, Share, checked
from chessdiff.data.batches import Batches, count_chosen
from chessdiff.data.cache import Cache, LabelledShard, chosen_hashes
from chessdiff.data.copies import Copies, Kind, free_piece_ratings
from chessdiff.data.labels import expand, fetch_puzzle_database, read_labelled
from chessdiff.data.leakage import BUCKETS, bucket_of, split_of_bucket, warn_of_overlap
from chessdiff.data.shards import Teacher
from chessdiff.errors import SettingError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import (
    CHOICES,
    HUMAN_MOVES,
    HUMAN_OPINION,
    Featurizer,
    Recipe,
    View,
    auxiliary_inputs,
    column_of,
)
from chessdiff.formats.checking import check_entry
from chessdiff.formats.rated import read_column

_Place = Annotated[int, Meta(ge=0)]


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """The `data` group of the config, whose keys `conf/data/lichess.yaml` explains."""

    train: Any
    validation: Any
    holdout: Annotated[float, Meta(ge=0, le=0.9)]
    min_plays: float | None
    max_deviation: float | None
    limit: Count | None
    validation_limit: Count | None
    teacher_ratings: str | None
    teacher_share: Share
    full_weight_plays: Count | None
    use_setup_move: bool
    final_position: bool
    max_boards: Count | None
    also_store: Sequence[str]
    int8: bool
    nets: str | None
    cache: str | None
    workers: Count | None
    scheduler: str | None
    device: str
    batch_size: Count

    parts: tuple[_Place, Count] | None = None
    portion: tuple[Share, Share] | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    fold: _Place = 0
    validation_min_plays: float | None = None
    maia_limit: _Place | None = 0
    auxiliary_nets: Sequence[str] = ()
    teacher: str | None = None
    play_on: bool = False
    copies: Mapping[Kind, Share] = field(default_factory=dict)
    copy_weight: Share = 0.5
    live: Sequence[str] = ()
    free_pieces: bool = True
    """As in `View`. It is no key of the config."""

    @property
    def fewest_validation_plays(self) -> float | None:
        return self.min_plays if self.validation_min_plays is None else self.validation_min_plays

    def training_files(self) -> list[Path]:
        """Raises `FormatError` if there are none, and `SettingError` if `parts` leaves none."""
        files = expand(self.train or fetch_puzzle_database())[slice(*self.parts or [None])]
        if not files:
            raise SettingError(f"data.parts is {self.parts}, but data.train has fewer files")
        return files

    def __post_init__(self) -> None:
        if self.auxiliary_nets and self.maia_limit == 0:
            raise SettingError("data.auxiliary_nets needs a data.maia_limit above 0, or null for all records")
        if self.folds and (self.validation or self.fold >= self.folds):
            raise SettingError(f"data.folds needs data.validation=null, and a data.fold below {self.folds}")
        if self.portion and self.portion[0] >= self.portion[1]:
            raise SettingError(f"data.portion must rise, as in [0, 0.25], not {list(self.portion)}")
        if self.copies.get("key_moves") and not self.play_on:
            raise SettingError("data.copies.key_moves needs data.play_on=true, or they pass for whole lines")
        if self.copies.get("tails") and not self.teacher:
            raise SettingError("data.copies.tails needs a data.teacher to rate them")


log = logging.getLogger(__name__)

_SPLITS = np.array([split_of_bucket(bucket) for bucket in range(BUCKETS)])
FEWEST = 10
"""Puzzles to train on, and to calibrate a range on."""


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

    def __init__(
        self, settings: DataSettings, model: Needs, base: Recipe | None = None, teacher: Teacher | None = None
    ) -> None:
        """`base` is the recipe of a model that goes on training. Its boards and its nets' scales are kept."""
        self.settings = settings = checked(DataSettings, vars(settings), "data")
        self.files = settings.training_files()
        validation_files = expand(settings.validation) if settings.validation else None
        self.stored = [
            name for name in model.cacheable_inputs if not (column_of(name) or name in settings.live)
        ]
        self.has_maia_targets = settings.maia_limit != 0 and HUMAN_OPINION not in model.inputs
        self._auxiliary = [name for names in auxiliary_inputs(settings.auxiliary_nets) for name in names]
        if settings.maia_limit != 0 and CHOICES in model.inputs:
            self._auxiliary.append(HUMAN_MOVES)
        from_maia = [HUMAN_OPINION, *self._auxiliary] if self.has_maia_targets else self._auxiliary
        everything = _recipe(settings, [*model.inputs, *from_maia, *settings.also_store], base, teacher)
        self.recipe = everything.with_inputs(model.inputs)
        live = everything.with_inputs(name for name in model.inputs if name not in self.stored)
        self._live = Featurizer(live, nets=settings.nets)

        def recipe_at(record: int) -> Recipe:
            with_maia = settings.maia_limit is None or record < settings.maia_limit
            return everything.with_inputs(
                [*self.stored, *(from_maia if with_maia else ()), *settings.also_store]
            )

        cache = Cache(
            folder=Path(settings.cache or user_cache() / "training"),
            nets=settings.nets,
            workers=settings.workers or usable_cores(),
            scheduler=settings.scheduler,
            device=settings.device,
            columns=live.columns,
            by_file=settings.parts is not None,
        )
        copies = [Copies(kind, share) for kind, share in settings.copies.items() if share]
        key_moves = [Copies("key_moves", 1.0)] if self.recipe.view.play_on else []
        read = partial(read_labelled, min_plays=settings.min_plays, max_deviation=settings.max_deviation)
        self.train = replace(
            cache,
            teacher=teacher,
            portion=settings.portion,
            copies=copies if validation_files else copies + key_moves,
        ).build(partial(read, self.files, limit=settings.limit), recipe_at, model.themes)
        if validation_files:
            min_plays = settings.fewest_validation_plays
            read_validation = partial(
                read, validation_files, limit=settings.validation_limit, min_plays=min_plays
            )
            self.validation = replace(cache, copies=key_moves).build(read_validation, recipe_at, model.themes)
        else:
            self.train, self.validation = _split(self.train, settings)
        counts = count_chosen(self.train), count_chosen(self.validation)
        log.info("%d puzzles to train on, %d to validate on", *counts)
        _check_counts(*counts)
        self.positions = chosen_hashes(self.train)
        warn_of_overlap(self.positions, chosen_hashes(self.validation))

        if settings.full_weight_plays:
            self.train = [_weighted(part, settings.full_weight_plays) for part in self.train]
        if settings.teacher_ratings:
            self.train = _towards_file(self.train, Path(settings.teacher_ratings), settings.teacher_share)
        self.copies = [_copied(part, kind, settings.copy_weight) for kind in copies for part in self.train]
        """Altered copies of the training puzzles."""
        self.validation_key_moves = [_copied(part, kind) for kind in key_moves for part in self.validation]
        """The first moves of the validation puzzles that have more, if the model plays such moves on."""
        if teacher:
            self.train, self.copies = (
                [_towards(part, part.shard.ratings(teacher.label), settings.teacher_share) for part in parts]
                for parts in (self.train, self.copies)
            )

    def batches(self, parts: Sequence[LabelledShard], size: int | None = None, **order: Any) -> Batches:
        """Batches of some of its shards. `order` may hold `Batches`' seed, step and share."""
        size = size or self.settings.batch_size
        return Batches(parts, self.stored, self._live, size, auxiliary=self._auxiliary, **order)

    def summary(self) -> dict[str, Any]:
        """What a bundle's manifest says of its training data."""
        buckets = np.concatenate([part.shard.buckets()[part.chosen] for part in self.train])
        return {
            "files": [file.name for file in self.files],
            "puzzles": count_chosen(self.train),
            "copies": count_chosen(self.copies),
            "min_plays": self.settings.min_plays,
            "max_deviation": self.settings.max_deviation,
            "splits": sorted(set(_SPLITS[np.unique(buckets)].tolist())),
        }


def _recipe(settings: DataSettings, names: list[str], base: Recipe | None, teacher: Teacher | None) -> Recipe:
    view = View(**{field.name: getattr(settings, field.name) for field in fields(View)})
    view = replace(base.view, free_pieces=settings.free_pieces) if base else view
    if teacher and (teacher.recipe.view.use_setup_move != view.use_setup_move or teacher.recipe.columns):
        raise SettingError("data.teacher must agree on data.use_setup_move, and read no column of a table")
    if teacher and teacher.recipe.view.play_on != view.play_on:
        raise SettingError(f"to learn from this data.teacher, set data.play_on={teacher.recipe.view.play_on}")
    return make_recipe(
        names, view=view, int8=settings.int8, nets=settings.nets, known=base.nets if base else {}
    )


def check_enough(settings: DataSettings) -> None:
    """Raise as `Data` would for too few puzzles, but at once: this reads only until it has found enough."""
    read = partial(read_labelled, max_deviation=settings.max_deviation)
    fewest_plays, splits = settings.fewest_validation_plays, _splits(settings)
    counts = Counter[str]()
    if settings.validation:
        records = read(settings.validation, min_plays=fewest_plays, limit=settings.validation_limit)
        usable = (one for one in records if one.rating is not None and check_entry(one.entry).puzzle)
        counts["validation"], splits = len(list(islice(usable, FEWEST))), np.full(BUCKETS, "train")
    for one in read(settings.training_files(), min_plays=settings.min_plays, limit=settings.limit):
        if puzzle := check_entry(one.entry).puzzle:
            split = splits[bucket_of(puzzle)]
            if split == "train":
                counts[split] += one.rating is not None or bool(settings.teacher)
            else:
                counts[split] += one.rating is not None and (one.plays or math.inf) >= (fewest_plays or 0)
        if min(counts["train"], counts["validation"]) >= FEWEST:
            return
    _check_counts(counts["train"], counts["validation"])


def _check_counts(train: int, validation: int) -> None:
    if min(train, validation) < FEWEST:
        raise SettingError(
            f"{train} training and {validation} validation puzzles, but "
            f"each needs {FEWEST}. Give data.validation, or a share to set aside: data.holdout=0.2"
        )


def _splits(settings: DataSettings) -> NDArray[np.str_]:
    """[buckets] The split that each bucket of positions falls to, if there is no validation file."""
    buckets = np.arange(BUCKETS)
    if settings.folds:
        in_fold = np.where(buckets % settings.folds == settings.fold, "validation", "train")
        return np.where(np.isin(_SPLITS, ["train", "validation"]), in_fold, _SPLITS)
    return np.where(buckets >= BUCKETS * (1 - settings.holdout), "validation", _SPLITS)


def _split(parts: Sequence[LabelledShard], settings: DataSettings) -> list[list[LabelledShard]]:
    """Training and validation puzzles by position. Test and reserved positions are in neither."""
    splits = _splits(settings)
    train, validation = (
        [replace(part, chosen=part.chosen & (splits == split)[part.shard.buckets()]) for part in parts]
        for split in ("train", "validation")
    )
    fewest_plays = settings.validation_min_plays or 0
    usable = [part.chosen & np.isfinite(part.ratings) & ~(part.plays < fewest_plays) for part in validation]
    return [train, [replace(part, chosen=chosen) for part, chosen in zip(validation, usable, strict=True)]]


def _copied(part: LabelledShard, copies: Copies, weight: float = 1) -> LabelledShard:
    """Only a key move keeps its original's rating and themes as true ones."""
    shard = part.shard.copied(copies)
    copy = part.keeping(shard.originals())
    is_free = copies.kind == "free_pieces"
    copy = replace(
        copy,
        shard=shard,
        targets=free_piece_ratings(shard.chances())
        if is_free
        else copies.targets(shard.packed(), copy.targets),
        weights=weight * copy.weights,
        bounded=copies.bounded,
        spoilt=copies.kind == "spoilt",
        label_error=copies.label_error,
    )
    if copies.kind == "key_moves":
        return copy
    return replace(copy, ratings=np.full_like(copy.ratings, np.nan), themes=np.full_like(copy.themes, -1))


def _weighted(part: LabelledShard, full_plays: int) -> LabelledShard:
    """A puzzle with fewer plays counts for that much less. One with no count of plays counts in full."""
    return replace(part, weights=np.fmin(part.plays / full_plays, 1).astype(np.float32))


def _towards(part: LabelledShard, teachers: NDArray[np.float32], share: float) -> LabelledShard:
    """Move each target a share of the way to a teacher's rating, or all the way if it has no true one."""
    if part.spoilt or part.label_error:  # these have no rating, or one from another source
        return part
    between = part.targets + share * np.nan_to_num(teachers - part.targets)
    return replace(part, targets=np.where(np.isnan(part.ratings), teachers, between), bounded=False)


def _towards_file(parts: Sequence[LabelledShard], file: Path, share: float) -> list[LabelledShard]:
    """The same for the puzzles whose ids a file of a teacher's ratings has."""
    ids, ratings = read_column(file, "rating")
    rating_of = dict(zip(ids, ratings, strict=True))
    teachers = [np.array([rating_of.get(id_) for id_ in part.ids.tolist()], np.float32) for part in parts]
    found = sum(int(np.isfinite(own[part.chosen]).sum()) for part, own in zip(parts, teachers, strict=True))
    if not found:
        raise SettingError(f"data.teacher_ratings: no id in {file} is a training puzzle's")
    log.info("%s has ratings for %d of the training puzzles", file, found)
    return [_towards(part, own, share) for part, own in zip(parts, teachers, strict=True)]
