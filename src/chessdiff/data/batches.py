"""Batches from the cache, in bounded memory: a window of shards is read, shuffled and used up at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chessdiff.data.cache import LabelledShard
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.lines import Packed, spans, starts_of
from chessdiff.errors import SettingError
from chessdiff.features.declaration import declaration_of
from chessdiff.features.inputs import BOARDS, HUMAN_OPINION, PLIES, Featurizer, Inputs, View, is_per_board

RATINGS, TARGETS, WEIGHTS = "target/rating", "target/target", "target/weight"
THEMES, CHANCES, BOUNDED = "target/themes", "target/chances", "target/bounded"
SPOILT, LABEL_ERROR = "target/spoilt", "target/label_error"
"""A batch's labels, as in `LabelledShard`. Themes and chances are -1 where unknown."""
_COLUMNS = "columns"
_PER_PUZZLE = {
    RATINGS: "ratings",
    TARGETS: "targets",
    WEIGHTS: "weights",
    THEMES: "themes",
    _COLUMNS: "columns",
}
_PER_SHARD = (BOUNDED, "bounded", bool), (SPOILT, "spoilt", bool), (LABEL_ERROR, "label_error", np.float32)

_WINDOW_BYTES = 1_000_000_000
_WINDOW_SHARDS = 32  # full ones


class Batches:
    """One pass over some parts' chosen puzzles for each iteration.

    With a `seed`, the order is shuffled, and depends only on the seed and on `step()`, the number of batches
    trained so far. A resumed run therefore sees the very batches that an unbroken one would have.
    """

    def __init__(
        self,
        parts: Sequence[LabelledShard],
        stored: Sequence[str],
        live: Featurizer,
        size: int,
        seed: int | None = None,
        step: Callable[[], int] = lambda: 0,
        share: tuple[int, int] = (0, 1),
        auxiliary: Sequence[str] = (),
    ) -> None:
        """`stored` names the inputs to read from the cache, and `live` computes the others.

        `share` is this process's number, and how many there are. Each gets its part of every batch.
        `auxiliary` names inputs to read as targets. They are zeros in a part that has none.
        """
        self.stored, self.live, self.size, self.seed, self.step = stored, live, size, seed, step
        self._auxiliary = auxiliary
        self._process, self._processes = share
        parts = [part for part in parts if part.chosen.any()]
        full = max(parts, key=lambda part: len(part.ids))
        shard_bytes = sum(full.shard.input(full.recipe, name).nbytes for name in stored)
        shards = int(np.clip(_WINDOW_BYTES // (shard_bytes + 1), 1, _WINDOW_SHARDS))
        # Counted in puzzles, as a window of the copies' small shards would be too poor a sample.
        windows = -(-sum(len(part.ids) for part in parts) // (shards * len(full.ids)))
        # Each window draws on all of the file, in case that is sorted.
        self.windows = [parts[n::windows] for n in range(windows)]
        self.parts = [part for window in self.windows for part in window]
        smallest = min(count_chosen(window) // self._count(window) for window in self.windows)
        if smallest < self._processes:
            raise SettingError(
                f"{self._processes} processes cannot share a batch of {smallest}: raise data.batch_size"
            )

    @property
    def ids(self) -> NDArray[np.str_]:
        """The puzzles' ids, in unshuffled order."""
        return np.concatenate([part.ids[part.chosen] for part in self.parts])

    @property
    def ratings(self) -> NDArray[np.float32]:
        """The puzzles' ratings, in unshuffled order."""
        return np.concatenate([part.ratings[part.chosen] for part in self.parts])

    def __len__(self) -> int:
        return sum(map(self._count, self.windows))

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        epoch, done = divmod(self.step(), len(self))
        order = np.arange(len(self.windows))
        if self.seed is not None:
            np.random.default_rng([self.seed, epoch]).shuffle(order)
        for n in order.tolist():
            parts = self.windows[n]
            if done < self._count(parts):
                window = _Window.read(parts, self.stored, self._auxiliary, self.live.recipes[0].view)
                rows = np.flatnonzero(np.concatenate([part.chosen for part in parts]))
                if self.seed is not None:
                    np.random.default_rng([self.seed, epoch, n + 1]).shuffle(rows)
                for batch in np.array_split(rows, self._count(parts))[done:]:
                    yield self._batch(window, batch[self._process :: self._processes])
                del window
            done = max(done - self._count(parts), 0)

    def _count(self, window: Sequence[LabelledShard]) -> int:
        return -(-count_chosen(window) // self.size)

    def _batch(self, window: "_Window", puzzles: Ints) -> dict[str, Tensor]:
        boards = spans(window.first_board[puzzles], window.arrays[BOARDS][puzzles])
        batch = {
            name: array.take(boards if name in window.per_board else puzzles, axis=0)
            for name, array in window.arrays.items()
        }
        recipe, columns = self.live.recipes[0], batch.pop(_COLUMNS)
        if recipe.inputs:
            named = dict(zip(recipe.columns, columns.T, strict=False))
            batch |= self.live.from_packed(window.packed[puzzles], named)[0]
        return {name: torch.from_numpy(array) for name, array in batch.items()}


@dataclass(frozen=True)
class _Window:
    """A few shards, joined in memory."""

    packed: Packed
    arrays: Inputs
    first_board: Ints
    per_board: set[str]

    @classmethod
    def read(
        cls, parts: Sequence[LabelledShard], stored: Sequence[str], auxiliary: Sequence[str], view: View
    ) -> "_Window":
        packs = [part.shard.packed() for part in parts]
        packed = Packed.joined(packs)
        arrays: Inputs = {
            name: np.concatenate([part.shard.input(part.recipe, name) for part in parts]) for name in stored
        }
        arrays[BOARDS] = view.board_counts(packed)
        arrays[PLIES] = (packed.plies - packed.black).astype(np.int64)
        for name, label in _PER_PUZZLE.items():
            arrays[name] = np.concatenate([getattr(part, label) for part in parts])
        for name, label, dtype in _PER_SHARD:
            arrays[name] = np.concatenate(
                [np.full(len(part.ids), getattr(part, label), dtype) for part in parts]
            )
        sized = [(part, view.board_counts(pack).sum()) for part, pack in zip(parts, packs, strict=True)]
        arrays[CHANCES] = np.concatenate([_stored_or(*pair, HUMAN_OPINION, -1)[:, 0] for pair in sized])
        arrays |= {name: np.concatenate([_stored_or(*pair, name, 0) for pair in sized]) for name in auxiliary}
        return cls(
            packed, arrays, starts_of(arrays[BOARDS]), {CHANCES, *filter(is_per_board, [*stored, *auxiliary])}
        )


def count_chosen(parts: Sequence[LabelledShard]) -> int:
    """How many puzzles some parts offer."""
    return sum(int(part.chosen.sum()) for part in parts)


def _stored_or(part: LabelledShard, boards: int, name: str, unknown: int) -> NDArray[np.float16]:
    if name in part.recipe.inputs:
        return part.shard.input(part.recipe, name)
    declared = declaration_of(name)
    return np.full((boards, *(size or 0 for size in declared.shape)), unknown, declared.dtype)
