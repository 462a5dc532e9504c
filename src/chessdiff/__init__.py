"""How hard is a chess puzzle for people? Ratings from the position and solution alone."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from chessdiff._moved import Importer
from chessdiff.errors import (
    BundleError,
    CacheError,
    ChessdiffError,
    EngineError,
    FormatError,
    NetError,
    PuzzleError,
    SettingError,
)

if TYPE_CHECKING:
    from chessdiff.compose.choosing import choose
    from chessdiff.formats.reading import read_puzzles
    from chessdiff.puzzle import Puzzle
    from chessdiff.rating.rater import Rater
    from chessdiff.rating.result import Rating
    from chessdiff.report.formats import write_as

__all__ = [
    "BundleError",
    "CacheError",
    "ChessdiffError",
    "EngineError",
    "FormatError",
    "NetError",
    "Puzzle",
    "PuzzleError",
    "Rater",
    "Rating",
    "SettingError",
    "choose",
    "read_puzzles",
    "write_as",
]

_HOMES = {
    "Puzzle": "puzzle",
    "Rater": "rating.rater",
    "Rating": "rating.result",
    "choose": "compose.choosing",
    "read_puzzles": "formats.reading",
    "write_as": "report.formats",
}

sys.meta_path.insert(0, Importer())


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that a command pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
