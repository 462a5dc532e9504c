"""Results as a pupil's sheet to print, with the key on a sheet of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from chessdiff.attempts.names import worksheet_code
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import cards_of, default_title, template

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish


def write_worksheet(
    results: Iterable[Rating], file: TextIO, *, title: str | None = None, engine: Stockfish | None = None
) -> None:
    """Write the diagrams, easiest first, with room for answers, and no rating, warning or bad record.

    Each has a code, by which a log can name it. With `engine`, the key says why each tempting move fails.
    Raises `EngineError`.
    """
    results = easiest_first(results)
    page = template("worksheet.html")
    cards = cards_of(results, engine)
    file.writelines(page.generate(title=title or default_title(results), cards=cards, code=worksheet_code))
