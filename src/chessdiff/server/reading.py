"""A request's puzzles and games as entries, read in memory by the readers of files."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import islice
from typing import Any

from chessdiff.errors import FormatError
from chessdiff.formats.habit import with_habit
from chessdiff.formats.json_puzzles import read_json
from chessdiff.formats.letters import with_language
from chessdiff.formats.records import Entry, size_of
from chessdiff.puzzle import FirstMove
from chessdiff.server.limits import Limits, too_many

SOURCE = "request"
"""What stands for the file's name in the API's rows and ids."""

_MOST_EXPANSION = 20


def entries_of(
    puzzles: Sequence[Any], first_move: FirstMove | None, language: str | None, limits: Limits
) -> list[Entry]:
    """Exactly one entry for each JSON value, as a file of them would be read. Raises a `Refusal`."""
    if len(puzzles) > limits.puzzles:
        raise too_many(limits.puzzles, "puzzles")
    given = (_entry(place, puzzle, first_move) for place, puzzle in enumerate(puzzles, 1))
    entries = with_language(given, language, presume_english=True)
    return list(entries if first_move or len(puzzles) == 1 else with_habit(entries))


def as_file(data: bytes, name: str) -> BytesIO:
    """A file in memory. Its name gives the ids and a hint at the format, and is never opened."""
    file = BytesIO(data)
    file.name = name
    return file


def at_most(most: int, what: str, entries: Iterable[Entry], limits: Limits) -> list[Entry]:
    """A file's entries. Raises a `Refusal` at the first one too many, or if the file unpacks too far."""
    kept, size = list[Entry](), 0
    for entry in entries:
        size += size_of(entry)
        if len(kept) == most:
            raise too_many(most, what)
        if size > _MOST_EXPANSION * limits.megabytes * 10**6:
            raise too_many(_MOST_EXPANSION * limits.megabytes, "MB of unpacked text")
        kept.append(entry)
    return kept


def _entry(place: int, puzzle: Any, first_move: FirstMove | None) -> Entry:
    try:
        found = list(islice(read_json(SOURCE, [(place, puzzle)]), 2))
    except FormatError as error:
        found = [Entry(SOURCE, place, "", error=str(error))]
    entry = found[0] if len(found) == 1 else Entry(SOURCE, place, "", error="not one puzzle, but a list")
    first_move = entry.columns.get("first_move") or first_move  # type: ignore[assignment]
    if first_move not in (None, "solver", "opponent"):
        entry, first_move = entry.amended(error="first_move is 'solver' or 'opponent'"), None
    return entry.amended(id=entry.id or f"{SOURCE}-{place}", first_move=first_move)
