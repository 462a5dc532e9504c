"""Records and their success probabilities, as a CSV that reads back as the same puzzles."""

import csv
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import TextIO

from chessdiff.formats.records import Record, folded, spellings
from chessdiff.formats.writing.tables import csv_cell
from chessdiff.puzzle import SUCCESS_COLUMNS

_LEADING = ("PuzzleId", "FEN", "Moves")
_OURS = {folded(name): name for name in (*_LEADING, "error")}
_REPLACED = {folded(name) for name in SUCCESS_COLUMNS}
# A reader would weigh these against our FEN and Moves.
_RIVALS = {*_OURS, "result", *chain(*map(spellings, ("FEN", "Moves", "Line", "Side", "Solver")))}


def write_annotated(annotated: Iterable[tuple[Record, Sequence[float]]], file: TextIO) -> None:
    """Write a row for each record in Lichess's layout, with its own columns, the 22 and an ``error``.

    Set-up moves are written if every puzzle has one: in a mixed file, a reader could not tell them from a
    solver's move. A bad record has no `Moves`, so it stays bad. Rows wait on disk until the header is known.
    """
    # Each row is made both ways, without and with its set-up move, until one turns out to have none.
    names: list[dict[str, None]] = [{}, {}]
    with_setups = True
    with SpooledTemporaryFile(2**24, "w+", encoding="ascii") as waiting:
        for record, probabilities in annotated:
            with_setups &= record.puzzle is None or record.puzzle.setup is not None
            ways = [_cells(record, with_setup) for with_setup in (False, True)[: 1 + with_setups]]
            for seen, cells in zip(names, ways, strict=False):
                seen.update(dict.fromkeys(cells))
            waiting.write(json.dumps([ways, [f"{value:.8g}" for value in probabilities]]) + "\n")
        own = [name for name in names[with_setups] if name not in _OURS.values()]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(csv_cell, [*_LEADING, *own, *SUCCESS_COLUMNS, "error"]))
        waiting.seek(0)
        for ways, numbers in map(json.loads, waiting):
            cells = ways[with_setups]
            texts = [csv_cell(cells.get(name)) for name in (*_LEADING, *own)]
            writer.writerow([*texts, *(numbers or [""] * len(SUCCESS_COLUMNS)), csv_cell(cells["error"])])


def _cells(record: Record, with_setup: bool) -> dict[str, str]:
    """Our cells, then the input's. One that could mislead a reader is renamed, or left out if a copy."""
    puzzle = record.puzzle
    if puzzle is None:
        fen, moves = record.fen, ""
    elif with_setup and puzzle.setup:
        fen, moves = puzzle.setup.fen, f"{puzzle.setup.move.uci()} {puzzle.uci}"
    else:
        fen, moves = puzzle.fen, puzzle.uci
    cells = {"PuzzleId": record.id, "FEN": fen, "Moves": moves, "error": record.error or ""}
    columns = dict(record.columns)
    if puzzle is None and record.moves not in columns.values():
        columns.setdefault("Moves", record.moves)
    for name, cell in columns.items():
        key = folded(name)
        if key in _REPLACED or (key in _OURS and cell in ("", cells[_OURS[key]])):
            continue
        while folded(name) in _RIVALS or name in cells:
            name = f"input_{name}"
        cells[name] = cell
    return cells
