"""Write the players' ratings: overall, by theme and by week."""

import csv
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple, TextIO

from chessdiff.attempts.estimate import Estimate
from chessdiff.formats.writing.tables import csv_cell

_COLUMNS = ("player", "rating", "low", "high", "attempts", "solved", "themes", "weeks")
_LAST_TIME = 2e11  # seconds; the calendar ends soon after


class Progress(NamedTuple):
    """A player's ratings."""

    player: str
    overall: Estimate
    themes: dict[str, Estimate]
    """By theme, the weakest first."""
    weeks: dict[float, Estimate]
    """For each week in which they played, by the start of its Monday in seconds since 1970."""


def write_players(players: Iterable[Progress], file: TextIO, *, as_json: bool = False) -> None:
    """Write a row for each player, as JSON Lines, or as CSV with cells such as ``pin:1120 fork:1290``."""
    writer = csv.DictWriter(file, _COLUMNS, lineterminator="\n")
    if not as_json:
        writer.writeheader()
    for one in players:
        row = {"player": one.player, **_figures(one.overall)}
        parts = {
            "themes": {theme: _figures(own) for theme, own in one.themes.items()},
            "weeks": {
                _day(start): _figures(own) for start, own in one.weeks.items() if 0 < start < _LAST_TIME
            },
        }
        if as_json:
            file.write(json.dumps(row | parts) + "\n")
        else:
            for name, part in parts.items():
                row[name] = " ".join(f"{key}:{own['rating']}" for key, own in part.items())
            writer.writerow({name: csv_cell(value) for name, value in row.items()})


def _figures(estimate: Estimate) -> dict[str, Any]:
    return {name: round(value) for name, value in vars(estimate).items()}


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
