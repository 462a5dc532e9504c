"""Write the players' ratings as a table."""

import csv
import json
from typing import TextIO

from chessdiff.attempts.tracker import Tracker
from chessdiff.formats.writing.tables import csv_cell

_COLUMNS = ("player", "rating", "low", "high", "attempts", "solved")


def write_players(tracker: Tracker, file: TextIO, *, as_json: bool = False) -> None:
    """Write a row for each player, by name, as CSV in which no cell can run, or as JSON Lines."""
    writer = csv.writer(file, lineterminator="\n")
    if not as_json:
        writer.writerow(_COLUMNS)
    for name in tracker.players:
        one = tracker.player(name)
        row = (name, round(one.rating), round(one.low), round(one.high), one.attempts, one.solved)
        if as_json:
            file.write(json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n")
        else:
            writer.writerow([csv_cell(name), *row[1:]])
