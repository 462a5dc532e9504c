"""Read the rows that ``rate``, ``mine``, ``generate`` and ``update`` write, back into results."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import chess

from chessdiff.attempts.estimate import deviation_of
from chessdiff.attempts.log import unguarded
from chessdiff.cautions import MESSAGES
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.records import Record
from chessdiff.formats.tables import TableRow, read_rows
from chessdiff.formats.writing.tables import Row
from chessdiff.notation import quoted
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating, Temptation
from chessdiff.rating.stream import Result

_NEEDED = ("id", "fen", "moves", "rating", "low", "high")
_FIXED = {*Row(Record("", 0, "")).to_dict(), "rescaled"}
_ADVICE = "give the CSV or JSON Lines that rate, mine or generate wrote, as with -o rated.csv"


def read_rated(source: str | Path, *, encoding: str | None = None) -> list[Result]:
    """A result for each row, with every other column in `extra`. A damaged row is a bad record.

    Raises `FormatError` if the file cannot be read, or no row has the columns of a rating.
    """
    rows = list(read_rows(source, _NEEDED, encoding=encoding))
    if not any(set(_NEEDED) <= set(row.value or row.cells) for row in rows):
        raise FormatError(f"{source} lacks the columns {', '.join(_NEEDED)}: {_ADVICE}")
    results = [_result(str(source), row) for row in rows]
    names = dict.fromkeys(name for result in results for name in result.extra)
    return [replace(result, extra={**names, **result.extra}) for result in results]


def number_field(fields: Mapping[str, Any], name: str) -> float:
    """A field as a finite number. Raises `FormatError`."""
    text = _text(fields.get(name))
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise FormatError(f"{name} is {quoted(text)}, not a number")


def _result(source: str, row: TableRow) -> Result:
    fields = row.value or {name: unguarded(cell) or None for name, cell in row.cells.items()}
    line = _text(fields.get("file_line"))
    place = (_text(fields.get("file")) or source, int(line) if line.isdecimal() else row.line)
    entry = Record(*place, _text(fields.get("id")), _text(fields.get("fen")), _text(fields.get("moves")))
    warnings = tuple(code for code in _words(fields.get("warnings")) if code in MESSAGES)
    record = entry.amended(warnings=warnings, rule=fields.get("rule"))
    extra = {name: value for name, value in fields.items() if name not in _FIXED}
    if fields.get("error") and not row.error:
        return Result(replace(record, error=_text(fields["error"])), None, extra)
    try:
        if row.error:
            raise FormatError(row.error)
        rating = _rating(entry, fields, warnings)
    except ChessdiffError as error:
        return Result(record.amended(source=source, line=row.line).failed(error), None, extra)
    return Result(replace(record, puzzle=rating.puzzle), rating, extra)


def _rating(entry: Record, fields: Mapping[str, Any], warnings: tuple[str, ...]) -> Rating:
    try:
        chances = tuple(map(float, _words(fields.get("chances"))))
        temptations = tuple(
            wrong and Temptation(chess.Move.from_uci(wrong["move"]), float(wrong["chance"]))
            for wrong in fields.get("temptations") or ()
        )
        setup = fields.get("setup")
        fen, setup_move = (str(setup["fen"]), f"{setup['move']} ") if setup else (entry.fen, "")
    except (KeyError, TypeError, ValueError):
        raise FormatError("its chances, temptations or setup are not as rate wrote them") from None
    puzzle = Puzzle.parse(fen, setup_move + entry.moves, first_move="opponent" if setup else "solver")
    if {len(chances), len(temptations)} - {0, (len(puzzle.moves) + 1) // 2}:
        raise FormatError("its chances or temptations do not fit its moves: rate it again")
    rating = Rating(
        number_field(fields, "rating"),
        number_field(fields, "low"),
        number_field(fields, "high"),
        puzzle,
        _text(fields.get("model")),
        themes=tuple(_words(fields.get("themes"))),
        chances=chances,
        temptations=temptations,
        warnings=warnings,
        rescaled=_text(fields.get("rescaled")).lower() in ("true", "1"),
        chances_estimated=True,  # a row does not say whether Maia-1500 itself was run
    )
    deviation_of(rating)
    return rating


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _words(value: object) -> list[str]:
    """A list from JSON Lines, or from CSV, where spaces join it."""
    return [str(word) for word in value] if isinstance(value, list) else _text(value).split()
