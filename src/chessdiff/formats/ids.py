"""Ids that tell a file's records apart."""

from collections.abc import Iterator
from itertools import chain

from chessdiff.formats.records import Entry

MOST_REMEMBERED = 50_000
"""How many of a file's ids are watched for repeats. More would make memory grow with a database."""


def with_distinct_ids(entries: Iterator[Entry]) -> Iterator[Entry]:
    """The entries, where another puzzle under an id that is taken gets a number, as in ``Fork (2)``.

    A ``PuzzleId`` is a key into someone's database, and stays as it is.
    """
    puzzles: dict[str, int] = {}
    repeats: dict[str, int] = {}
    for place, entry in enumerate(entries):
        if place == 0 and entry.columns.get("PuzzleId"):
            yield from chain([entry], entries)
            return
        name, puzzle = entry.id, hash((entry.fen, entry.moves, entry.game))
        while puzzles.get(name, puzzle) != puzzle:
            repeats[entry.id] = repeats.get(entry.id, 1) + 1
            name = f"{entry.id} ({repeats[entry.id]})"
        if len(puzzles) < MOST_REMEMBERED and len(name) <= 1000:
            puzzles[name] = puzzle
        yield entry if name is entry.id else entry.amended(id=name)
