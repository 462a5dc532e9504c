"""Turn the rows that ``rate``, ``mine``, ``generate`` and ``update`` wrote back into their results."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import chess
import msgspec

from chessdiff.attempts.estimate import deviation_of
from chessdiff.cautions import MESSAGES
from chessdiff.errors import ChessdiffError, FormatError
from chessdiff.formats.rated import RatedRow, read_rated_rows
from chessdiff.formats.records import Record
from chessdiff.formats.writing.tables import COLUMNS
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import JSON_ONLY, Generated, Mined, Rating, Temptation, Updated

_NEEDED = ("id", "fen", "moves", "rating", "low", "high")
_FIXED = {*COLUMNS, *JSON_ONLY, "rescaled"}
_ADVICE = "give the CSV or JSON Lines that rate, mine or generate wrote, as with -o rated.csv"

Group = TypeVar("Group", Mined, Generated, Updated)


def read_rated(source: str | Path, *, encoding: str | None = None) -> list[Rating]:
    """A result for each row, with the user's own columns in `kept`. A damaged row is a failed result.

    Raises `FormatError` if the file cannot be read, or no row has the columns of a rating.
    """
    rows = list(read_rated_rows(source, encoding=encoding))
    if not any(row.fields.keys() >= set(_NEEDED) for row in rows):
        raise FormatError(f"{source} lacks the columns {', '.join(_NEEDED)}: {_ADVICE}")
    # Every result gets every column, as the first one decides the header of a CSV file.
    blanks = dict.fromkeys(name for row in rows for name in row.fields if name not in _FIXED)
    return [result_of(row._replace(fields=blanks | row.fields), str(source)) for row in rows]


def result_of(row: RatedRow, source: str = "") -> Rating:
    """The result whose `to_dict` or `fields` is this row of the file `source`."""
    file, line = row.text("file"), row.text("file_line")
    if "file" not in row.fields or (file and not line.isdecimal()):
        file, line = file or source, str(row.line)
    record = Record(
        file,
        int(line) if line.isdecimal() else 0,
        row.text("id"),
        row.text("fen"),
        row.text("moves"),
        warnings=tuple(code for code in row.words("warnings") if code in MESSAGES),
        rule=row.text("rule") or None,
    )
    added = {name: value for name, value in row.fields.items() if name not in _FIXED}
    if row.text("error") and not row.error:
        return replace(Rating.failed(record.amended(error=row.text("error"))), kept=added)
    try:
        rating = _rating(row)
    except ChessdiffError as error:
        return replace(Rating.failed(record.amended(source=source, line=row.line).failed(error)), kept=added)
    return with_columns(rating.of_record(record.amended(puzzle=rating.puzzle)), added)


def with_columns(result: Rating, cells: Mapping[str, Any]) -> Rating:
    """The result with a row's further cells: ours as typed fields, and the rest in `kept`."""
    if not cells:
        return result
    result = replace(
        result, mined=_group(Mined, cells), generated=_group(Generated, cells), updated=_group(Updated, cells)
    )
    typed = result.added_fields()
    return replace(result, kept={name: value for name, value in cells.items() if name not in typed})


def _group(kind: type[Group], cells: Mapping[str, Any]) -> Group | None:
    """The typed fields, or `None` if the cells are not as we write them: they may be the user's own."""
    try:
        return msgspec.convert(cells, kind, strict=False)
    except msgspec.ValidationError:
        return None


def _rating(row: RatedRow) -> Rating:
    if row.error:
        raise FormatError(row.error)
    try:
        chances = tuple(float(word.replace(",", ".")) for word in row.words("chances"))
        temptations = tuple(
            wrong and Temptation(chess.Move.from_uci(wrong["move"]), float(wrong["chance"]))
            for wrong in row.fields.get("temptations") or ()
        )
        setup = row.fields.get("setup")
        fen, setup_move = (str(setup["fen"]), f"{setup['move']} ") if setup else (row.text("fen"), "")
    except (KeyError, TypeError, ValueError):
        raise FormatError("its chances, temptations or setup are not as rate wrote them") from None
    puzzle = Puzzle.parse(fen, setup_move + row.text("moves"), first_move="opponent" if setup else "solver")
    if {len(chances), len(temptations)} - {0, (len(puzzle.moves) + 1) // 2}:
        raise FormatError("its chances or temptations do not fit its moves: rate it again")
    # CSV does not say whether Maia-1500 was run, nor do JSON Lines of 0.2.0 or before. `best` runs it.
    ran_maia = any(label.startswith("best@") for label in row.text("model").split("+"))
    rating = Rating(
        row.number("rating"),
        row.number("low"),
        row.number("high"),
        puzzle,
        row.text("model"),
        themes=tuple(row.words("themes")),
        chances=chances,
        temptations=temptations,
        rescaled=_flag(row, "rescaled", False),
        chances_estimated=_flag(row, "chances_estimated", bool(chances) and not ran_maia),
    )
    deviation_of(rating)
    return rating


def _flag(row: RatedRow, name: str, default: bool) -> bool:
    text = row.text(name).lower()
    return text in ("true", "1") if text else default
