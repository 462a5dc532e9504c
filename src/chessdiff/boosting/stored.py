"""Read the cache into columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from chessdiff.boosting.tabular import Columns
from chessdiff.data.batches import Batches
from chessdiff.data.cache import SHARD_SIZE, LabelledShard
from chessdiff.features.inputs import Featurizer, Inputs
from chessdiff.features.recipe import Recipe


def read_columns(
    parts: Sequence[LabelledShard],
    recipe: Recipe,
    make: Callable[[Inputs], Columns],
    nets: str | None = None,
    size: int = SHARD_SIZE,
) -> Columns:
    """What `make` gives for the chosen puzzles, in order. What a shard lacks is computed, not stored."""
    live = cache(lambda names: Featurizer(recipe.with_inputs(names), nets=nets))

    def batches() -> Iterator[Inputs]:
        for part in parts:
            missing = tuple(part.shard.missing(recipe))
            stored = recipe.with_inputs(name for name in recipe.inputs if name not in missing)
            if part.chosen.any():
                for batch in Batches([replace(part, recipe=stored)], stored.inputs, live(missing), size):
                    yield {name: tensor.numpy() for name, tensor in batch.items()}

    # A copy lets go of the larger array that a column may be a view of.
    blocks = [{name: column.copy() for name, column in make(inputs).items()} for inputs in batches()]
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}
