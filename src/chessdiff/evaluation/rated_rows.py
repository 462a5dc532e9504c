"""Read a file of predicted ratings: the output of `chessdiff rate`, or any table of `id` and `rating`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from chessdiff._runtime.settings import checked
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.tables import TableRow, read_rows

_Points = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_NUMBERS = ("rating", "low", "high")
_ALIASES = {"puzzleid": "id", "puzzle_id": "id"}
_DECIMAL_COMMA = re.compile(r"(?<!^\d),|,(?!\d{3}$)")  # that of 1,500 may part the thousands


class RatedRow(msgspec.Struct):
    """A row that has a rating. The range may be NaN."""

    rating: _Points
    low: _Points = math.nan
    high: _Points = math.nan
    id: str = ""
    fen: str = ""
    moves: str = ""
    model: str = ""

    def __post_init__(self) -> None:
        if not (self.id or self.is_ours):
            raise ValueError("the rating has no id")

    @property
    def is_ours(self) -> bool:
        """Whether `chessdiff rate` wrote it, so that the FEN and moves are the solver's."""
        return bool(self.fen and self.moves and self.model)


def read_rated_rows(path: Path) -> Iterator[tuple[int, RatedRow]]:
    """The rows of a table that have a rating, with their lines. Raises `FormatError`."""
    for row in read_rows(path, ["id", *_ALIASES, *_NUMBERS]):
        try:
            if rated := _rated(row):
                yield row.line, rated
        except (FormatError, SettingError) as error:
            raise FormatError(f"{path}: line {row.line}: {error}") from None


def _rated(row: TableRow) -> RatedRow | None:
    if row.error or row.overflows:
        raise FormatError(row.error or "it has more cells than the header")
    named = {name.strip().lower(): cell.strip() for name, cell in row.cells.items()}
    named = {_ALIASES.get(name, name): cell for name, cell in named.items()} | named
    if "rating" not in named:
        raise FormatError("a file of ratings needs the columns id and rating, named in its first line")
    filled = {name: cell for name, cell in named.items() if cell}
    filled |= {name: _DECIMAL_COMMA.sub(".", filled[name]) for name in _NUMBERS if name in filled}
    return checked(RatedRow, filled) if "rating" in filled else None
