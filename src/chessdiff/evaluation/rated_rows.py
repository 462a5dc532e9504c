"""Read a file of predicted ratings: the output of `chessdiff rate`, or any table of `id` and `rating`."""

import csv
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from chessdiff._runtime.settings import fault_in
from chessdiff.errors import FormatError
from chessdiff.formats.streams import Text, open_bytes

_Points = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_NUMBERS = ("rating", "low", "high")
_ALIASES = {"puzzleid": "id", "puzzle_id": "id"}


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

    @property
    def estimate(self) -> tuple[float, float, float]:
        return self.rating, self.low, self.high


def read_rated_rows(path: Path) -> Iterator[tuple[int, RatedRow]]:
    """The rows of CSV or JSON Lines that have a rating, with their lines. Raises `FormatError`."""
    line = 1

    def lines(text: Text) -> Iterator[str]:
        nonlocal line
        for line, content in enumerate(text.lines(), 1):  # noqa: B007
            if content.strip():
                yield content

    try:
        with open_bytes(path) as data:
            text = Text(data)
            header = text.head.lstrip().partition("\n")[0]
            separator = "," if header.startswith("{") else max(",;\t", key=header.count)
            table = csv.DictReader(lines(text), delimiter=separator, skipinitialspace=True)
            for cells in map(_object, lines(text)) if header.startswith("{") else table:
                if row := _row(cells, decimal_mark="." if separator == "," else ","):
                    yield line, row
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, csv.Error, msgspec.ValidationError, FormatError) as error:
        cause = fault_in(error, "") if isinstance(error, msgspec.ValidationError) else error
        raise FormatError(f"{path}: line {line}: {cause}") from None
    if data.damage:
        raise FormatError(f"{path}: {data.damage}")


def _object(line: str) -> dict[str, Any]:
    return msgspec.convert(json.loads(line), dict[str, Any])


def _row(cells: Mapping[str, Any], decimal_mark: str) -> RatedRow | None:
    if any(cells.get(None, ())):  # type: ignore[call-overload]
        raise FormatError("it has more cells than the header")
    named = {name.strip().lower(): value for name, value in cells.items() if name}
    named = {_ALIASES.get(name, name): value for name, value in named.items()} | named
    if "rating" not in named:
        raise FormatError("a file of ratings needs the columns id and rating, named in its first line")
    row = {name: text for name, value in named.items() if value is not None and (text := str(value).strip())}
    row |= {name: row[name].replace(decimal_mark, ".") for name in _NUMBERS if name in row}
    return msgspec.convert(row, RatedRow, strict=False) if "rating" in row else None
