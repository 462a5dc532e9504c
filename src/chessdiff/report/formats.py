"""The output formats, and the one function that writes results in any of them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, TextIO

from chessdiff.errors import SettingError
from chessdiff.formats.writing.tables import write_csv, write_ints, write_jsonl
from chessdiff.rating.result import Rating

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
    results: Iterable[Rating],
    file: TextIO,
    format: Format | str,
    *,
    title: str | None = None,
    engine: Stockfish | None = None,
    keep_columns: bool = False,
    keep_order: bool = False,
) -> None:
    """Write results to a text file, which should be open as UTF-8 with ``newline=""``.

    A page takes a `title`, an `engine` to refute wrong moves with, and `keep_order`, without which it has
    the easiest first. CSV and JSON Lines take `keep_columns`. Other formats ignore them. Raises
    `SettingError` for an unknown format, and `UnratedError` if ``ints`` meets a bad record.
    """
    match format:
        case Format.CSV:
            write_csv(results, file, keep_columns=keep_columns)
        case Format.JSONL:
            write_jsonl(results, file, keep_columns=keep_columns)
        case Format.PGN:
            from chessdiff.formats.writing.pgn import write_pgn

            write_pgn(results, file)
        case Format.INTS:
            write_ints(results, file)
        case Format.TABLE:
            from chessdiff.report.terminal import write_table

            write_table(results, file)
        case Format.HTML:
            from chessdiff.report.page import write_page

            write_page(results, file, title=title, engine=engine, keep_order=keep_order)
        case Format.PLAY:
            from chessdiff.report.play import write_play

            write_play(results, file, title=title, engine=engine, keep_order=keep_order)
        case Format.WORKSHEET:
            from chessdiff.report.worksheet import write_worksheet

            write_worksheet(results, file, title=title, engine=engine, keep_order=keep_order)
        case _:
            raise SettingError(f"there is no format {format!r}: choose from {', '.join(Format)}")
