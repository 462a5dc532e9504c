"""Labelled puzzles for training and evaluation: from any files, or from Lichess's database.

Records are filtered by their labels before the costly check of their moves.
"""

import glob
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from chessdiff._runtime.download import fetch
from chessdiff._runtime.files import user_cache
from chessdiff.errors import ColumnError, FormatError, PuzzleError
from chessdiff.formats.reading import read_entries
from chessdiff.formats.records import Record
from chessdiff.formats.streams import ZSTD, open_bytes
from chessdiff.notation import quoted

Paths = str | Path | Sequence[str | Path]

SETTLED_PLAYS = 500
"""After this many plays, a puzzle's rating counts as settled."""


@dataclass(frozen=True)
class Labelled:
    """An entry, and whichever labels its file has."""

    entry: Record
    rating: float | None
    plays: int | None
    deviation: float | None
    themes: tuple[str, ...] | None


def expand(paths: Paths) -> list[Path]:
    """The files that some paths, folders and patterns name, in order. Raises `FormatError` for none."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if path.is_dir():
            found = [file for file in path.iterdir() if file.is_file() and file.name[0] not in "._"]
        else:
            found = [path] if path.exists() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not found:
            raise FormatError(f"no such file: {path}")
        files += sorted(found)
    return files


def read_labelled(
    paths: Paths,
    *,
    min_plays: float | None = None,
    max_deviation: float | None = None,
    limit: int | None = None,
) -> Iterator[Labelled]:
    """The first `limit` records that pass the filters. One with a label that is not a number gets an error.

    Raises `FormatError` if a filter's label is missing.
    """
    return islice(_passing(_entries(expand(paths)), min_plays, max_deviation), limit)


def _entries(files: Iterable[str | Path]) -> Iterator[Record]:
    try:
        for file in files:
            yield from read_entries(file)
    except ColumnError as error:  # training and evaluation have no --column
        raise FormatError(f"{error.doubt}; remove the one that is not the puzzle's") from None


def _passing(
    entries: Iterator[Record], min_plays: float | None, max_deviation: float | None
) -> Iterator[Labelled]:
    for entry in entries:
        try:
            plays = _number(entry, "NbPlays", "min_plays" if min_plays else None)
            if min_plays and plays is not None and plays < min_plays:
                continue
            deviation = _number(entry, "RatingDeviation", None if max_deviation is None else "max_deviation")
            if max_deviation is not None and deviation is not None and deviation > max_deviation:
                continue
            rating = _number(entry, "Rating")
        except PuzzleError as error:
            yield Labelled(entry.amended(error=entry.error or str(error)), None, None, None, None)
            continue
        themes = entry.column("Themes")
        yield Labelled(
            entry,
            rating,
            None if plays is None else int(plays),
            deviation,
            None if themes is None else tuple(themes.replace(",", " ").split()),
        )


def _number(entry: Record, column: str, needed_by: str | None = None) -> float | None:
    text = entry.column(column)
    if text is None:
        if needed_by and entry.fen and not entry.error:  # a bad record fails later, with its own cause
            raise FormatError(
                f"{entry.source}, line {entry.line}: no {column} to filter on; set data.{needed_by}=null"
            )
        return None
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise PuzzleError(f"{column} is not a number: {quoted(text)}")
    return number


PUZZLE_DATABASE_URL = "https://database.lichess.org/lichess_db_puzzle.csv.zst"


def fetch_puzzle_database(url: str = PUZZLE_DATABASE_URL) -> Path:
    """Lichess's puzzle database in the user's cache, downloaded unless it is there already.

    It changes every month, so it has no pinned hash; delete the file to get a newer one. Raises FormatError.
    """
    path = user_cache() / "lichess_db_puzzle.csv.zst"
    try:
        if not path.is_file():
            fetch(url, path, check=_check_zstd)
    except (OSError, FormatError) as error:
        raise FormatError(
            f"cannot download the puzzle database: {error}. Get {url} yourself, and give its path"
        ) from error
    return path


def _check_zstd(path: Path) -> None:
    with path.open("rb") as file:
        if not ZSTD.match(file.read(4)):
            raise FormatError("what arrived is not a zstd file")
    with open_bytes(path) as data:  # a server that states no length can break off unnoticed
        deque(data, maxlen=0)
    if data.damage:
        raise FormatError(data.damage)
