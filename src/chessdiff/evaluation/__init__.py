"""Score models, compare two of them, and fit a rescaler."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.evaluation.metrics import Difference, compare
    from chessdiff.evaluation.rescaling import (
        fit_to_labels,
        fit_to_percentiles,
        fit_to_simulation,
        fit_to_target,
    )
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Difference",
    "compare",
    "fit_to_labels",
    "fit_to_percentiles",
    "fit_to_simulation",
    "fit_to_target",
]
