"""The output formats, and the one function that writes results in any of them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TextIO

from chessdiff.errors import SettingError
from chessdiff.formats.writing.pgn import write_pgn
from chessdiff.formats.writing.tables import write_csv, write_ints, write_jsonl
from chessdiff.rating.stream import Result


class Format(StrEnum):
    """What results can be written as."""

    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PGN = "pgn"
    HTML = "html"
    INTS = "ints"

    @property
    def is_page(self) -> bool:
        """Whether it is a web page, and so takes a title."""
        return self is Format.HTML

    @property
    def suffix(self) -> str:
        """The usual extension of its files."""
        return ".html" if self.is_page else ".txt" if self in (Format.TABLE, Format.INTS) else f".{self}"


def write_as(
    results: Iterable[Result],
    file: TextIO,
    format: Format | str,
    *,
    title: str | None = None,
    keep_columns: bool = False,
) -> None:
    """Write the results to a text file, which should be open as UTF-8 with ``newline=""``.

    `title` is for the pages, and `keep_columns` for CSV and JSON Lines; other formats ignore them. Raises
    `SettingError` for an unknown format, and `UnratedError` if ``ints`` meets a bad record.
    """
    rows = map(Result.row, results)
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
            from chessdiff.report.table import write_table

            write_table(results, file)
        case Format.HTML:
            from chessdiff.report.page import write_page

            write_page(results, file)
        case _:
            raise SettingError(f"there is no format {format!r}: choose from {', '.join(Format)}")
