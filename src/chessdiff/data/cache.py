"""Build the cache for a data set, shard by shard. A job that was killed goes on where it stopped."""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import batched, ordered_map
from chessdiff._runtime.progress import Bar
from chessdiff._runtime.sessions import check_device
from chessdiff.data.copies import Copies
from chessdiff.data.labels import Labelled
from chessdiff.data.leakage import position_hashes
from chessdiff.data.shards import Builder, Shard, Task, Teacher
from chessdiff.encoding.bitboards import Bits, Ints, Mask
from chessdiff.encoding.lines import Packed
from chessdiff.errors import CacheError, FormatError, PuzzleError
from chessdiff.features.declaration import registered
from chessdiff.features.inputs import MAIA2, Featurizer, Recipe, is_per_board, number_in
from chessdiff.formats.checking import check_entry
from chessdiff.puzzle import Puzzle

log = logging.getLogger(__name__)

SHARD_SIZE = 4096
_FEWEST_SHARDS = 16  # in a portion, so that one that is split by position has puzzles to validate on
_PACKED_BYTES = 200  # of one puzzle, about
_SPARE_BYTES = 200_000_000
_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class LabelledShard:
    """A shard, its stored inputs, and the labels of its puzzles. Labels are never cached."""

    shard: Shard
    recipe: Recipe
    ids: NDArray[np.str_]
    ratings: NDArray[np.float32]
    """NaN where nobody has rated the puzzle."""
    targets: NDArray[np.float32]
    """The ratings to train towards."""
    plays: NDArray[np.float32]
    """NaN where the record has none."""
    weights: NDArray[np.float32]
    themes: NDArray[np.int8]
    """[puzzles, themes] 1 or 0, or -1 where the record lists none."""
    chosen: Mask
    """The puzzles to use."""
    columns: NDArray[np.float32]
    """[puzzles, columns] The numbers in the columns of the table that the model reads."""
    bounded: bool = False
    """Whether the targets are only upper bounds."""
    spoilt: bool = False
    """Whether the lines are no solutions."""
    label_error: float = 0.0
    """The RMS error that assumed targets are taken to have, if the range is to learn from them."""

    def keeping(self, rows: Ints) -> "LabelledShard":
        """The part with only some rows of its labels."""
        labels = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        kept: dict[str, Any] = {name: value[rows] for name, value in labels.items()}
        return replace(self, **kept)


def chosen_hashes(parts: Sequence[LabelledShard]) -> Bits:
    """`position_hashes` of the chosen puzzles of a cache."""
    return np.concatenate([position_hashes(part.shard.packed())[part.chosen] for part in parts])


@dataclass(frozen=True, kw_only=True)
class Cache:
    """Where inputs are stored, and how they are computed."""

    folder: Path
    nets: str | None = None
    workers: int = 1
    scheduler: str | None = None
    """The address of a Dask cluster to build on. Its workers must see `folder` at the same path."""
    device: str = "cpu"
    teacher: Teacher | None = None
    """Its ratings are stored too, and then a record needs no rating of its own."""
    copies: Sequence[Copies] = ()
    """Each shard's altered copies are stored too, as `Shard.copied`."""
    columns: Sequence[str] = ()
    """The columns of the table that the model reads."""
    by_file: bool = False
    """Whether each file starts a new shard, so that any choice of files finds the same shards."""
    portion: tuple[float, float] | None = None
    """Only this stretch of the shards is used, from 0 to 1. It is widened to at least 16 of them."""

    def build(
        self,
        read: Callable[[], Iterator[Labelled]],
        recipe_at: Callable[[int], Recipe],
        themes: Sequence[str],
    ) -> list[LabelledShard]:
        """Store what is missing, after stating its size. Bad records are logged and left out.

        `read` is called up to three times, so that the records need not fit in memory. `recipe_at` gives the
        inputs to store for the shard that begins at a given record. Raises `CacheError` if the disk is too
        small, `SettingError` if the device cannot be used, and `ClusterError` for what fails on a cluster.
        """
        if self.scheduler is None:
            check_device(self.device)
        planned, records, stretch = [], 0, self._stretch(read)
        for chunk in islice(self._chunks(read()), *stretch):
            planned.append(self._plan(chunk, recipe_at(records), themes))
            records += len(chunk)
        unbuilt = [plan for plan in planned if not self._is_built(plan.part)]
        self._check_space(unbuilt, len(planned))
        if unbuilt:
            wanted = set(map(id, unbuilt))
            tasks = (
                Task(Shard(plan.part.shard.folder.absolute()), entries, plan.part.recipe, self.copies)
                for plan, chunk in zip(planned, islice(self._chunks(read()), *stretch), strict=False)
                if id(plan) in wanted and (entries := [labelled.entry for labelled in chunk])
            )
            names = {name for plan in unbuilt for name in plan.part.recipe.inputs}
            self._run(tasks, len(unbuilt), [*names, *(self.teacher.recipe.inputs if self.teacher else ())])
        return _without_bad_records(planned, rated=self.teacher is None)

    def _stretch(self, read: Callable[[], Iterator[Labelled]]) -> tuple[int, int | None]:
        """The first shard of the `portion`, and the one after its last."""
        if self.portion is None:
            return 0, None
        count = sum(1 for _ in self._chunks(read()))
        first, end = (round(count * share) for share in self.portion)
        first = max(min(first, count - _FEWEST_SHARDS), 0)
        return first, max(end, first + _FEWEST_SHARDS)

    def _chunks(self, records: Iterator[Labelled]) -> Iterator[Sequence[Labelled]]:
        for _, run in groupby(records, lambda labelled: self.by_file and labelled.entry.source):
            yield from batched(run, SHARD_SIZE)

    def _is_built(self, part: LabelledShard) -> bool:
        return all(
            shard.has_puzzles()
            and not shard.missing(part.recipe)
            and (self.teacher is None or shard.has_ratings(self.teacher.label))
            for shard in (part.shard, *map(part.shard.copied, self.copies))
        )

    def _run(self, tasks: Iterator[Task], count: int, inputs: Sequence[str]) -> None:
        nets = str(Path(self.nets).expanduser().absolute()) if self.nets else None
        with tempfile.NamedTemporaryFile(dir=self.folder.absolute(), prefix=".building-") as marker:
            job = _Job(Path(marker.name), nets, self.device, self.teacher, registered(inputs))
            built = ordered_map(job, tasks, min(self.workers, count), self.scheduler)
            with closing(built), Bar("Caching", count) as bar:
                for done, _ in enumerate(built, 1):
                    bar.show(f"Cached {done:,} of {count:,} shards", done)

    def _plan(self, chunk: Sequence[Labelled], recipe: Recipe, themes: Sequence[str]) -> "_Plan":
        entries = [labelled.entry for labelled in chunk]
        column = {theme: n for n, theme in enumerate(themes)}
        marks = np.zeros((len(chunk), len(themes)), np.int8)
        for row, labelled in zip(marks, chunk, strict=True):
            if labelled.themes is None:
                row[:] = -1
            else:
                row[[column[theme] for theme in labelled.themes if theme in column]] = 1
        ratings = np.array([labelled.rating for labelled in chunk], np.float32)
        columns, errors = np.zeros((len(chunk), len(self.columns)), np.float32), {}
        for place, entry in enumerate(entries if self.columns else ()):
            try:
                columns[place] = [number_in(entry.columns, column) for column in self.columns]
            except PuzzleError as error:
                errors[place] = str(error)
        part = LabelledShard(
            shard=Shard.of(self.folder, entries, recipe.view),
            recipe=recipe,
            ids=np.array(
                [(entry if entry.id_prefix is None else check_entry(entry)).id for entry in entries]
            ),
            ratings=ratings,
            targets=ratings,
            plays=np.array([labelled.plays for labelled in chunk], np.float32),
            weights=np.ones_like(ratings),
            themes=marks,
            chosen=np.ones(len(chunk), bool),
            columns=columns,
        )
        boards = sum(len(entry.moves.split()) + recipe.view.final_position for entry in entries)
        return _Plan(
            part,
            [entry.source for entry in entries],
            np.array([entry.line for entry in entries]),
            boards,
            errors,
        )

    def _check_space(self, unbuilt: Sequence["_Plan"], shards: int) -> None:
        row_bytes: dict[str, int] = {}
        needed = 0
        for plan in unbuilt:
            recipe, puzzles = plan.part.recipe, len(plan.lines)
            if not set(recipe.inputs) <= set(row_bytes):
                row_bytes |= self._row_bytes(recipe)
            needed += _PACKED_BYTES * puzzles + sum(
                row_bytes[name] * (plan.boards if is_per_board(name) else puzzles)
                for name in plan.part.shard.missing(recipe)
            )
        needed = int(needed * (1 + sum(copies.share for copies in self.copies)))  # at most
        self.folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(self.folder).free
        size = f"about {needed / 1e9:.2f} GB in {self.folder}, which has {free / 1e9:.2f} GB free"
        log.info("Cache: %d of %d shards to build%s", len(unbuilt), shards, f", {size}" if unbuilt else "")
        if unbuilt and needed + _SPARE_BYTES > free:
            raise CacheError(f"the cache needs {size}. Set data.cache to a larger disk, or lower data.limit")

    def _row_bytes(self, recipe: Recipe) -> dict[str, int]:
        example = Packed.from_puzzles([Puzzle.parse("6k1/5ppp/8/8/8/8/8/R5K1 w - -", "Ra8#")])
        [inputs] = Featurizer(recipe, nets=self.nets).from_packed(example)
        return {name: array[:1].nbytes for name, array in inputs.items()}


class _Job(Builder):
    """A builder that makes sure that its cache folder is the one that holds `marker`."""

    def __init__(self, marker: Path, *rest: Any) -> None:
        super().__init__(*rest)
        self.marker = marker

    def __call__(self, task: Task) -> None:
        if not self.marker.exists():
            raise CacheError(
                f"{self.marker.parent} is not the cache folder that the job began with. "
                "Set data.cache to a folder that every machine has mounted at the same path"
            )
        super().__call__(task)


@dataclass(frozen=True)
class _Plan:
    """A part that still has the labels of its bad records, and where each record stands."""

    part: LabelledShard
    sources: list[str]
    lines: NDArray[np.int64]
    boards: int
    errors: dict[int, str]
    """Why some records' labels cannot be used, by their place."""


def _without_bad_records(planned: Sequence[_Plan], rated: bool) -> list[LabelledShard]:
    parts: list[LabelledShard] = []
    named: list[str] = []
    left_out: Counter[str] = Counter()
    for plan in planned:
        part, errors = plan.part, plan.part.shard.errors()
        good = np.delete(np.arange(len(plan.lines)), list(errors))
        errors = plan.errors | errors
        if rated:
            errors |= dict.fromkeys(good[np.isnan(part.ratings[good])].tolist(), "no Rating to train on")
        if MAIA2 in part.recipe.inputs:
            bare = np.isnan(part.shard.packed().success[:, 0])
            errors |= dict.fromkeys(good[bare].tolist(), "no Maia-2 columns, which `chessdiff annotate` adds")
        left_out.update(plan.sources[place] for place in errors)
        for place in sorted(errors)[: _ERRORS_SHOWN - len(named)]:
            named.append(f"{plan.sources[place]}, line {plan.lines[place]}: {errors[place]}")
        parts.append(replace(part.keeping(good), chosen=~np.isin(good, list(errors))))
    if not any(part.chosen.any() for part in parts):
        raise FormatError(
            f"no usable puzzles; the first is {named[0]}" if named else "no puzzles pass the filters"
        )
    for message in named:
        log.warning("Left out %s", message)
    for source, count in left_out.items():
        log.warning("Left out %d records of %s in all; `chessdiff rate` lists every bad one", count, source)
    return parts
