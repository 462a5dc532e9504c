"""How hard is a chess puzzle for people? Ratings from the position and solution alone."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports
from chessdiff.errors import (
    BundleError,
    CacheError,
    ChessdiffError,
    ColumnError,
    EngineError,
    FormatError,
    NetError,
    NotFoundError,
    PuzzleError,
    SearchError,
    SettingError,
    SiteError,
    StoreError,
)

if TYPE_CHECKING:
    from chessdiff._runtime.files import atomic_path
    from chessdiff.compose.choosing import choose
    from chessdiff.formats.reading import read_puzzles
    from chessdiff.puzzle import Puzzle
    from chessdiff.rating.rater import Rater
    from chessdiff.rating.result import Rating
    from chessdiff.report.formats import write_as
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "BundleError",
    "CacheError",
    "ChessdiffError",
    "ColumnError",
    "EngineError",
    "FormatError",
    "NetError",
    "NotFoundError",
    "Puzzle",
    "PuzzleError",
    "Rater",
    "Rating",
    "SearchError",
    "SettingError",
    "SiteError",
    "StoreError",
    "atomic_path",
    "choose",
    "read_puzzles",
    "write_as",
]
