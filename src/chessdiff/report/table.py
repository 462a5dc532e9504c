"""Results as a table for the terminal."""

from collections.abc import Iterable
from typing import TextIO

from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.stream import Result
from chessdiff.rating.wording import scale_note, themes_in_words

_HEADS = ["Puzzle", "Rating", "80% range", "Attempts", "Predicted", "Solution", "Themes", "Warnings"]
_FIGURES = {"Rating", "80% range", "Attempts", "Predicted"}
_ONLY_IF_USED = {"Attempts", "Predicted", "Warnings"}
_MOST_THEMES = 3
_MOST_WRAPPED_ROWS = 500  # wrapping takes rich as long as rating takes the model
_WIDEST_COLUMN = 100  # so that one long cell does not push every row apart


def write_table(results: Iterable[Result], file: TextIO) -> None:
    """Write a row for each result, then what the figures mean. A lone bad record is not worth a table.

    A short table is wrapped to fit a terminal. Any other has one line a row.
    """
    rows, rating = [_HEADS], None
    for result in results:
        rows.append(_cells(result))
        rating = rating or result.rating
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


def _cells(result: Result) -> list[str]:
    extra = result.extra
    name = f"{result.record.entry.id}: {extra['story']}" if extra.get("story") else result.record.entry.id
    if rating := result.rating:
        themes = themes_in_words(rating.themes, _MOST_THEMES)
        updated = [str(extra.get(field, "")) for field in ("attempts", "predicted_rating")]
        cells = [f"{rating.rating:.0f}", f"{rating.low:.0f}-{rating.high:.0f}", *updated]
        cells += [rating.puzzle.san, themes]
    else:
        cells = ["error", "", "", "", result.record.error or "", ""]
    return [one_line(cell) for cell in (name, *cells, ", ".join(result.warnings))]


def _write_wrapped(rows: list[list[str]], file: TextIO) -> None:
    from rich import box
    from rich.table import Table

    from chessdiff.report.terminal import show

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in rows[0]:
        if head in _FIGURES:
            table.add_column(head, justify="right", no_wrap=True, min_width=len(head))
        else:
            table.add_column(head, overflow="fold")
    table.columns[1].style = "bold"
    for row in rows[1:]:
        table.add_row(*row, style="red" if row[1] == "error" else None)
    show(file, table)


def _write_padded(rows: list[list[str]], file: TextIO) -> None:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if head in _FIGURES else '<'}{width}}}" for head, width in zip(rows[0], widths, strict=True)
    )
    file.writelines(f"{layout.format(*row).rstrip()}\n" for row in rows)
