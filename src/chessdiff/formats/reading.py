"""Read puzzles from a file of any supported kind, which is told from its contents.

Reading has two steps. `read_entries` cuts a file into unchecked records, cheaply and in order. `check_entry`
plays each through, and may run in another process. A format's reader is imported only when it is needed.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from chessdiff.errors import FormatError, PuzzleError, SettingError
from chessdiff.formats.checking import check_entry, with_usual_first_move
from chessdiff.formats.records import MOST_CHARACTERS, MOST_WATCHED_IDS, TOO_LARGE, Record, first_records
from chessdiff.formats.streams import Bytes, Source, Text, check_encoding, is_json, name_of, read_through
from chessdiff.notation import FEN_LINE, PLACEMENT, TAG, plain
from chessdiff.puzzle import FirstMove, Puzzle, check_first_move, moves_text

__all__ = ["check_entry", "entries_of_rows", "entry_of", "read_entries", "read_puzzles", "read_records"]

Frame = Any
"""A pandas, polars or Arrow table, a Hugging Face dataset, or a list of dicts."""
ROLES = ("fen", "moves", "id", "side", "solver", "setup")
"""What a user may say that a column of puzzles holds."""
_IDS_AHEAD = 1000  # so many are read ahead, so that the first bearer of a shared name is known as one

_POSITION = rf"^[ \t]*{PLACEMENT}/?(?: +[\w-]+){{2,4}}(?: +\d+){{0,2}}"
_OPCODE = r'(?i:bm|pv|am|id|dm|ce|acd|acn|acs|hmvc|fmvn|c\d(?= +"))'
_EPD = rf"(?m){_POSITION}(?:;?[ \t]+{_OPCODE}|;(?:bm|pv)) "
_FNS = rf"(?m)\s*{_POSITION} *\|[^|\n]*\| *(?:\{{[^}}\n]*\}} *)?\d+\."


def read_puzzles(
    source: Source | Frame,
    *,
    first_move: FirstMove | None = None,
    on_error: Callable[[Record], object] | None = None,
    encoding: str | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Puzzle]:
    """Stream the puzzles of a path, ``-`` for standard input, a file open for bytes, or a data frame.

    `first_move`, `encoding` (as in ``cp1250``) and the piece letters' `language` (as in ``de``) are worked
    out unless given. So are a table's `columns`, as in ``{"moves": "best"}``; the other roles are ``fen``,
    ``id``, ``side``, ``solver`` and ``setup``. Raises `FormatError` if the file cannot be read at all, which
    is a `ColumnError` if `columns` would help. A bad record raises `PuzzleError` with its file, line and
    cause, or else is passed to `on_error`.
    """
    for record in read_records(
        source, first_move=first_move, encoding=encoding, language=language, columns=columns
    ):
        if record.puzzle is not None:
            yield record.puzzle
        elif on_error is None:
            raise PuzzleError(f"{record.source}: {record.error}")
        else:
            on_error(record)


def read_records(
    source: Source | Frame,
    *,
    first_move: FirstMove | None = None,
    encoding: str | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Record]:
    """Stream a file's records, each with its puzzle or its error, in order. Raises `FormatError`."""
    return map(
        check_entry,
        read_entries(source, first_move=first_move, encoding=encoding, language=language, columns=columns),
    )


def read_entries(
    source: Source | Frame,
    *,
    first_move: FirstMove | None = None,
    encoding: str | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Record]:
    """Stream a file's records unchecked, which is far cheaper. The arguments are `read_puzzles`'s.

    Raises `FormatError` if no record can be read. A fault further on is a record with an error.
    """
    check_encoding(encoding)
    if not (isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))):
        from chessdiff.formats.frames import rows_of

        return entries_of_rows(rows_of(source), first_move=first_move, language=language, columns=columns)
    source = cast(Source, source)
    name, chosen = name_of(source), _checked_roles(columns)
    path = Path(re.sub(r"\.(gz|zst|zstd|bz2)$", "", Path(name).name, flags=re.IGNORECASE))
    records = read_through(
        source,
        lambda data: _records_in(name, data, path.suffix.lower(), encoding, chosen),
        lambda line, cause: Record(name, line, "", error=cause),
    )
    records = _with_ids(records, "stdin" if name == "-" else path.stem)
    return _with_conventions(_not_empty(records, name), first_move, language)


def entries_of_rows(
    rows: Iterable[Mapping[str, Any]],
    *,
    source: str = "table",
    first_move: FirstMove | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Record]:
    """One unchecked record for each row of plain Python values, by the rules of a file named `source`.

    Lines count from 1. Raises `ColumnError` if it is in doubt which column holds the puzzle.
    """
    from chessdiff.formats.json.puzzles import read_objects

    records = _with_ids(read_objects(source, iter(rows), _checked_roles(columns)), source)
    return _with_conventions(records, first_move, language)


def _checked_roles(columns: Mapping[str, str] | None) -> Mapping[str, str]:
    for role in columns or {}:
        if role not in ROLES:
            raise SettingError(f"a column's role in puzzles is one of {', '.join(ROLES)}, not {role!r}")
    return columns or {}


def _not_empty(records: Iterator[Record], name: str) -> Iterator[Record]:
    if (first := next(records, None)) is None:
        raise FormatError(f"{name}: there are no puzzles in it")
    yield from chain([first], records)


def _with_conventions(
    records: Iterator[Record], first_move: FirstMove | None, language: str | None
) -> Iterator[Record]:
    """Apply what holds for a whole file: the language of its piece letters, and who moves first."""
    check_first_move(first_move)
    records = _in_english(records, language)
    if first_move:
        return (record.amended(first_move=first_move) for record in records)
    return with_usual_first_move(records)


def entry_of(
    fen: str, moves: str | Iterable[str], *, first_move: FirstMove | None = None, language: str | None = None
) -> Record:
    """The unchecked record for a position and moves, as one text or a list, that were given directly."""
    check_first_move(first_move)
    try:
        record = Record("--fen", 1, "", fen, moves_text(moves))
    except PuzzleError as error:
        record = Record("--fen", 1, "", fen, error=str(error))
    if len(fen) + len(record.moves) > MOST_CHARACTERS:
        record = record.amended(error=TOO_LARGE)
    elif "[" in record.moves and TAG.search(record.moves):
        from chessdiff.formats.pgn.puzzles import with_game

        record = with_game(record)
    [record] = _in_english(iter([record]), language, presume_english=True)
    return record.amended(first_move=first_move).without_id("1")


def _records_in(
    name: str, data: Bytes, suffix: str, encoding: str | None, columns: Mapping[str, str]
) -> Iterator[Record]:
    """The contents decide the format, as files are often misnamed. The suffix settles a doubt."""
    from chessdiff.formats.tables.puzzles import read_table

    if data.is_parquet or data.is_zip:
        return read_table(name, data, columns)
    text = Text.checked(data, encoding, suffix)
    head = text.head
    if is_json(head, suffix):
        from chessdiff.formats.json.puzzles import read_json
        from chessdiff.formats.json.values import json_values

        return read_json(name, json_values(text), columns)
    if _is_pgn(head, suffix):
        from chessdiff.formats.pgn.puzzles import read_pgn

        return read_pgn(name, text.lines())
    is_fns = suffix == ".fns" or (re.match(_FNS, head) and suffix not in (".csv", ".tsv", ".psv"))
    is_epd = suffix == ".epd" or re.search(_EPD, head)
    if is_fns or is_epd or any(FEN_LINE.fullmatch(line.strip()) for line in plain(head).split("\n")[:200]):
        from chessdiff.formats import listings

        if is_fns or is_epd:
            return (listings.read_fns if is_fns else listings.read_epd)(name, text.lines())
        if listings.is_list(head):
            return listings.read_list(name, text.lines())
    return read_table(name, text, columns)


def _is_pgn(head: str, suffix: str) -> bool:
    """What stands before a PGN's first tag is passed over, so it must not be some other format's records."""
    if TAG.match(head.lstrip()):
        return True
    if suffix == ".pgn":
        return "[" in head or not re.search(PLACEMENT, head)
    tag = re.search(r'(?m)^[ \t]*\[\w+ +"[^"]', head)
    return tag is not None and not re.search(PLACEMENT, head[: tag.start()])


def _with_ids(records: Iterator[Record], stem: str) -> Iterator[Record]:
    """Mark the records whose ids must come from their puzzles, so that no id depends on a record's place.

    Those with no id get a title, as in ``week-3``. A name that different puzzles share is followed by each
    puzzle's id. A ``PuzzleId`` is a key into someone's database, and stays as it is.
    """
    puzzles: dict[str, int] = {}
    shared: set[str] = set()

    def watch(record: Record) -> None:
        name, puzzle = record.id, hash((record.fen, record.moves, record.game))
        if puzzles.get(name, puzzle) != puzzle:
            shared.add(name)
        elif len(puzzles) < MOST_WATCHED_IDS and len(name) <= 1000:
            puzzles[name] = puzzle

    head = list(islice(records, 1))
    are_keys = any(record.columns.get("PuzzleId") for record in head)
    if not are_keys and any(record.id for record in head):
        head += first_records(records, _IDS_AHEAD, MOST_CHARACTERS)
        for record in head:
            watch(record)
    for count, record in enumerate(chain(head, records), 1):
        if not record.id:
            yield record.without_id(f"{stem}-{count}")
            continue
        if not are_keys:
            watch(record)
        yield record.without_id(record.id, prefix=f"{record.id} ") if record.id in shared else record


def _in_english(
    records: Iterator[Record], language: str | None, *, presume_english: bool = False
) -> Iterator[Record]:
    """The records with their moves in English letters. UCI has no capitals, and so passes at no cost."""

    def translated(rest: Iterator[Record]) -> Iterator[Record]:
        from chessdiff.formats.letters import with_language

        return with_language(rest, language, presume_english=presume_english)

    def from_first_capital() -> Iterator[Record]:
        for record in records:
            if record.moves.islower() and not record.best_moves:
                yield record
            else:
                yield from translated(chain([record], records))

    return translated(records) if language else from_first_capital()
