"""Results as a pupil's sheet to print, with the key on a sheet of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from chessdiff.attempts.names import worksheet_code
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import cards_of, default_title, template

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish


def write_worksheet(
    results: Iterable[Rating],
    file: TextIO,
    *,
    title: str | None = None,
    engine: Stockfish | None = None,
    keep_order: bool = False,
) -> None:
    """Write the diagrams, with room for answers, and no rating, warning or bad record.

    They come easiest first, unless `keep_order`, and each has a code by which a log can name it. With
    `engine`, the key says why each tempting move fails. Raises `EngineError`.
    """
    results = list(results) if keep_order else easiest_first(results)
    file.write(worksheets({"": results}, title or default_title(results), engine))


def worksheets(sets: Mapping[str, Sequence[Rating]], title: str, engine: Stockfish | None = None) -> str:
    """Each pupil's sheets under their name, and then one key for each different set.

    A named sheet's puzzles have numbers beside their codes, as the coach's grid has.
    """
    ids = {pupil: tuple(result.id for result in results) for pupil, results in sets.items()}
    one_of_each = {ids[pupil]: results for pupil, results in sets.items()}
    cards = {key: cards_of(results, engine) for key, results in one_of_each.items()}
    return template("worksheet.html").render(
        title=title,
        code=worksheet_code,
        sheets={pupil: cards[key] for pupil, key in ids.items()},
        keys=[([pupil for pupil in ids if ids[pupil] == key], cards[key]) for key in cards if cards[key]],
    )
