"""The output formats, and the one function that writes results in any of them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from hashlib import sha256
from typing import TYPE_CHECKING, TextIO

from chessdiff.errors import SettingError
from chessdiff.formats.records import Record
from chessdiff.formats.writing.pgn import write_pgn
from chessdiff.formats.writing.tables import write_csv, write_ints, write_jsonl
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import Result

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish


class Format(StrEnum):
    """What results can be written as."""

    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PGN = "pgn"
    HTML = "html"
    PLAY = "play"
    WORKSHEET = "worksheet"
    INTS = "ints"

    @property
    def is_page(self) -> bool:
        """Whether it is a web page, and so takes a title."""
        return self in (Format.HTML, Format.PLAY, Format.WORKSHEET)

    @property
    def suffix(self) -> str:
        """The usual extension of its files."""
        return ".html" if self.is_page else ".txt" if self in (Format.TABLE, Format.INTS) else f".{self}"


def write_as(
    results: Iterable[Result | Rating],
    file: TextIO,
    format: Format | str,
    *,
    title: str | None = None,
    engine: Stockfish | None = None,
    keep_columns: bool = False,
) -> None:
    """Write results or ratings to a text file, which should be open as UTF-8 with ``newline=""``.

    A page takes a `title`, and an `engine` to refute wrong moves with. CSV and JSON Lines take
    `keep_columns`. Other formats ignore them. Raises `SettingError` for an unknown format, and `UnratedError`
    if ``ints`` meets a bad record.
    """
    given = map(_as_result, results)
    rows = map(Result.row, given)
    match format:
        case Format.CSV:
            write_csv(rows, file, keep_columns=keep_columns)
        case Format.JSONL:
            write_jsonl(rows, file, keep_columns=keep_columns)
        case Format.PGN:
            write_pgn(rows, file)
        case Format.INTS:
            write_ints(rows, file)
        case Format.TABLE:
            from chessdiff.report.terminal import write_table

            write_table(given, file)
        case Format.HTML:
            from chessdiff.report.page import write_page

            write_page(given, file, title=title, engine=engine)
        case Format.PLAY:
            from chessdiff.report.play import write_play

            write_play(given, file, title=title, engine=engine)
        case Format.WORKSHEET:
            from chessdiff.report.worksheet import write_worksheet

            write_worksheet(given, file, title=title, engine=engine)
        case _:
            raise SettingError(f"there is no format {format!r}: choose from {', '.join(Format)}")


def _as_result(one: Result | Rating) -> Result:
    """A rating knows of no file. Its id comes from its puzzle, so that it is the same in any selection."""
    if isinstance(one, Result):
        return one
    puzzle = one.puzzle
    name = puzzle.columns.get("PuzzleId") or sha256(f"{puzzle.fen} {puzzle.uci}".encode()).hexdigest()[:10]
    return Result(Record("", 0, name, columns=puzzle.columns, puzzle=puzzle), one)
