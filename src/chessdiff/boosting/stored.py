"""Read the cache into columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from chessdiff.boosting.tabular import Columns
from chessdiff.data.cache import SHARD_SIZE, LabelledShard
from chessdiff.features.inputs import BOARDS, Featurizer, Inputs, select
from chessdiff.features.recipe import Recipe


def read_columns(
    parts: Sequence[LabelledShard],
    recipe: Recipe,
    make: Callable[[Inputs], Columns],
    nets: str | None = None,
    size: int = SHARD_SIZE,
) -> Columns:
    """What `make` gives for the chosen puzzles, in order. What a shard lacks is computed, not stored."""
    view = recipe.view
    live = cache(lambda names: Featurizer(recipe.with_inputs(names), nets=nets))

    def batches() -> Iterator[Inputs]:
        for part in parts:
            packed, chosen = part.shard.packed(), np.flatnonzero(part.chosen)
            missing = recipe.inputs if view.play_on else tuple(part.shard.missing(recipe))  # other lines
            stored = {name: part.shard.input(recipe, name) for name in recipe.inputs if name not in missing}
            stored[BOARDS] = view.board_counts(packed)
            for rows in (chosen[start : start + size] for start in range(0, len(chosen), size)):
                yield select(stored, rows) | live(missing).from_packed(view.shown(packed[rows]))[0]

    # A copy lets go of the larger array that a column may be a view of.
    blocks = [{name: column.copy() for name, column in make(inputs).items()} for inputs in batches()]
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}
