"""Rate puzzles with a bundle and explain the ratings, with no torch."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.rating.explanation.reasons import why_it_works
    from chessdiff.rating.explanation.steps import Explanation, Step
    from chessdiff.rating.refutation import Refutation
    from chessdiff.rating.rescaler import Rescaler
    from chessdiff.rating.result import Generated, Mined, Temptation, Updated
    from chessdiff.rating.stream import rate_records
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Explanation",
    "Generated",
    "Mined",
    "Refutation",
    "Rescaler",
    "Step",
    "Temptation",
    "Updated",
    "rate_records",
    "why_it_works",
]
