"""Results for the terminal: a table of ratings, and one puzzle's explanation.

rich is imported where it is used, since a table for a pipe needs none of it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

import chess

from chessdiff.formats.writing.tables import one_line
from chessdiff.rating.explanation.steps import CHANCE_HEADING, percent, scale_note, themes_in_words
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

    from chessdiff.rating.explanation import Explanation

_HEADS = ["Puzzle", "Rating", "80% range", "Attempts", "Predicted", "Solution", "Themes", "Id", "Warnings"]
_FIGURES = {"Rating", "80% range", "Attempts", "Predicted"}
_ONLY_IF_USED = {"Id", "Attempts", "Predicted", "Warnings"}
_MOST_THEMES = 3
_MOST_WRAPPED_ROWS = 500  # wrapping takes rich as long as rating takes the model
_WIDEST_COLUMN = 100  # so that one long cell does not push every row apart
_BAR_WIDTH = 10
_UNWRAPPED = 10_000


def write_table(results: Iterable[Rating], file: TextIO) -> None:
    """Write a row for each result, then what the figures mean. A lone bad record is not worth a table.

    A short table is wrapped to fit a terminal. Any other has one line a row.
    """
    rows, rating = [_HEADS], None
    for result in results:
        rows.append(_cells(result))
        rating = rating or (None if result.error else result)
    if rating is None and len(rows) <= 2:
        return
    columns = (cells for cells in zip(*rows, strict=True) if cells[0] not in _ONLY_IF_USED or any(cells[1:]))
    rows = [list(row) for row in zip(*columns, strict=True)]
    if file.isatty() and len(rows) <= _MOST_WRAPPED_ROWS:
        _write_wrapped(rows, file)
    else:
        _write_padded(rows, file)
    if rating:
        file.write(f"\n{scale_note(rating)}\nModel: {one_line(rating.model)}\n")


def _cells(result: Rating) -> list[str]:
    title = result.record.title or result.title  # a freshly mined puzzle has a short one too
    name = f"{title}: {result.mined.story}" if result.mined and result.mined.story else title
    if result.error:
        cells = ["error", "", "", "", result.error, ""]
    else:
        updated = result.updated
        cells = [f"{result.rating:.0f}", f"{result.low:.0f}-{result.high:.0f}"]
        cells += [str(updated.attempts or 0), str(updated.predicted_rating)] if updated else ["", ""]
        cells += [result.puzzle.san, themes_in_words(result.themes, _MOST_THEMES)]
    cells.append("" if result.id == title else result.id)
    return [one_line(cell) for cell in (name, *cells, ", ".join(result.warnings))]


def _write_wrapped(rows: list[list[str]], file: TextIO) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in rows[0]:
        if head in _FIGURES:
            table.add_column(head, justify="right", no_wrap=True, min_width=len(head))
        else:
            table.add_column(head, overflow="fold")
    table.columns[1].style = "bold"
    for row in rows[1:]:
        table.add_row(*row, style="red" if row[1] == "error" else None)
    _show(file, table)


def _write_padded(rows: list[list[str]], file: TextIO) -> None:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if head in _FIGURES else '<'}{width}}}" for head, width in zip(rows[0], widths, strict=True)
    )
    file.writelines(f"{layout.format(*row).rstrip()}\n" for row in rows)


def write_explanation(explanation: Explanation, file: TextIO) -> None:
    """Write the board from the solver's side, a row for each solver move, and what they add up to."""
    from rich.text import Text

    rating = explanation.rating
    paragraphs = filter(None, [explanation.reasons, explanation.findings, explanation.refutations])
    findings = [one_line(line) for paragraph in paragraphs for line in ["", *paragraph]]
    notes = Text("\n".join([*explanation.notes, f"Model: {one_line(rating.model)}"]), style="dim")
    headline = Text(explanation.headline, style="bold")
    _show(file, _diagram(rating.puzzle.board()), "", headline, "", _steps(explanation), *findings, "", notes)


def _diagram(board: chess.Board) -> str:
    """In letters, since a figurine's colour depends on the terminal's background."""
    step = 1 if board.turn == chess.WHITE else -1
    ranks = zip(reversed(chess.RANK_NAMES), str(board).splitlines(), strict=True)
    lines = [f"{name}  {squares[::step]}" for name, squares in ranks][::step]
    return "\n".join([*lines, "   " + " ".join(chess.FILE_NAMES[::step])])


def _steps(explanation: Explanation) -> Table:
    from rich import box
    from rich.table import Table

    steps = explanation.steps
    columns = {
        "Move": [step.move for step in steps],
        CHANCE_HEADING: [_bar(step.chance) for step in steps],
        "Reply": [step.reply or "" for step in steps],
        "Tempting instead": [
            f"{step.wrong_move} ({percent(step.wrong_chance)})" if step.wrong_move else "" for step in steps
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for step, *cells in zip(steps, *columns.values(), strict=True):
        table.add_row(*cells, style="bold" if step is explanation.hardest else None)
    return table


def _bar(chance: float | None) -> str:
    return "" if chance is None else f"{percent(chance):>4} {'#' * round(chance * _BAR_WIDTH):.<{_BAR_WIDTH}}"


def _show(file: TextIO, *parts: RenderableType) -> None:
    """Print each part on lines of its own. Strings are never read as markup, and wrap only on a terminal."""
    from rich.console import Console

    width = None if file.isatty() else _UNWRAPPED
    console = Console(file=file, width=width, markup=False, emoji=False, highlight=False)
    if console.legacy_windows:  # its colours are calls, not text, and so cannot be captured
        console.print(*parts, sep="\n")
        return
    with console.capture() as capture:
        for part in parts:
            console.print(part)
    file.writelines(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    file.flush()
