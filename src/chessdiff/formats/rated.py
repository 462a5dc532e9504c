"""Read rated files: what the commands write, as it is or saved again, or any table of ids and ratings."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from chessdiff.errors import FormatError
from chessdiff.formats.tables import read_rows
from chessdiff.formats.writing.tables import COLUMNS, unguarded
from chessdiff.notation import quoted

_SPELLINGS = {name: name for name in COLUMNS} | {"puzzleid": "id", "puzzle_id": "id"}
_DECIMAL_COMMA = re.compile(r"(?<!^\d),|,(?!\d{3}$)")  # that of 1,500 may part the thousands
_LARGEST = 1e9


class RatedRow(NamedTuple):
    """One row of a rated file. Our own columns have their usual names, and an empty cell is `None`."""

    line: int
    fields: dict[str, Any]
    """Text from a table, and the values themselves from JSON."""
    error: str | None = None
    """Why the row cannot be read."""

    def text(self, name: str) -> str:
        """A field as text; empty if it is absent."""
        value = self.fields.get(name)
        return "" if value is None else str(value).strip()

    def words(self, name: str) -> list[str]:
        """A list from JSON Lines, or from CSV, where spaces join it."""
        value = self.fields.get(name)
        return [str(word) for word in value] if isinstance(value, list) else self.text(name).split()

    def number(self, name: str, default: float | None = None) -> float:
        """A field as a number, or `default` if it is empty. Raises `FormatError`."""
        text = self.text(name)
        if not text and default is not None:
            return default
        with suppress(ValueError):
            if abs(number := float(_DECIMAL_COMMA.sub(".", text))) < _LARGEST:
                return number
        raise FormatError(f"{name} is {quoted(text)}, not a number")

    @property
    def is_ours(self) -> bool:
        """Whether one of our commands wrote it, so that the FEN and moves are the solver's."""
        return all(map(self.fields.get, ("fen", "moves", "model")))


def read_rated_rows(source: str | Path, *, encoding: str | None = None) -> Iterator[RatedRow]:
    """Stream every row of a rated file, good or bad. Raises `FormatError` if it cannot be read at all."""
    for given in read_rows(source, _SPELLINGS, encoding=encoding):
        cells = given.value or {name: unguarded(cell) or None for name, cell in given.cells.items()}
        fields = dict(zip(_usual_names(tuple(cells)), cells.values(), strict=True))
        row = RatedRow(given.line, fields, given.error)
        # Beside our own columns, a further cell is a note. Elsewhere a stray comma may have split the rating.
        if given.overflows and not (row.error or row.is_ours or row.fields.get("error")):
            row = row._replace(error="it has more cells than the header")
        yield row


def read_numbers(
    source: str | Path, column: str, *optional: str
) -> Iterator[tuple[RatedRow, tuple[float, ...]]]:
    """Stream the rows that have a number in `column`, with it and the `optional` ones, NaN where empty.

    Raises `FormatError` at the first damaged row.
    """
    for row in read_rated_rows(source):
        try:
            if row.error:
                raise FormatError(row.error)
            if column not in row.fields:
                raise FormatError(f"a file of ratings needs the columns id and {column}, in its first line")
            if not row.text(column):
                continue
            if not (row.text("id") or row.is_ours):
                raise FormatError(f"the {column} has no id")
            numbers = tuple(row.number(name, math.nan) for name in (column, *optional))
        except FormatError as error:
            raise FormatError(f"{source}: line {row.line}: {error}") from None
        yield row, numbers


def read_column(source: str | Path, column: str) -> tuple[list[str], list[float]]:
    """The ids and the numbers of the rows that have one in `column`. Raises `FormatError`."""
    ids, numbers = [], []
    for row, (number,) in read_numbers(source, column):
        ids.append(row.text("id"))
        numbers.append(number)
    if not ids:
        raise FormatError(f"{source} needs the columns id and {column}, and a row that has both")
    return ids, numbers


@lru_cache(maxsize=64)
def _usual_names(names: tuple[str, ...]) -> list[str]:
    """The names, with ours in lower case and ``PuzzleId`` as ``id``, unless a closer spelling is there."""
    usual = list(names)
    for spelling, ours in _SPELLINGS.items():
        places = [place for place, name in enumerate(names) if name.strip().lower() == spelling]
        if places and ours not in usual:
            usual[places[0]] = ours
    return usual
