"""From labelled puzzles to batches: the database, labels, splits and the cache."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.data.leakage import TrainingPositions, position_hashes
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["TrainingPositions", "position_hashes"]
