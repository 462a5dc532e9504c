"""Read puzzles from a file of any supported kind, which is told from its contents.

Reading has two steps. `read_entries` cuts a file into records of text, cheaply and in order. `check_entry`
plays each through, and may run in another process.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.binary import read_parquet, read_workbook
from chessdiff.formats.checking import check_entry
from chessdiff.formats.columns import PLACEMENT
from chessdiff.formats.delimited import read_rows
from chessdiff.formats.given import entry_of
from chessdiff.formats.habit import with_habit
from chessdiff.formats.ids import with_distinct_ids
from chessdiff.formats.json_puzzles import read_json
from chessdiff.formats.json_values import is_json, json_values
from chessdiff.formats.letters import with_language
from chessdiff.formats.lists import is_list, read_list
from chessdiff.formats.pgn import read_pgn
from chessdiff.formats.pgn_games import TAG
from chessdiff.formats.records import Entry, Record
from chessdiff.formats.streams import Bytes, Source, Text, check_encoding, name_of, open_bytes
from chessdiff.formats.suites import read_epd, read_fns
from chessdiff.formats.tables import read_table
from chessdiff.formats.unread import refuse_bytes, refuse_text
from chessdiff.puzzle import FirstMove, Puzzle, check_first_move

__all__ = ["check_entry", "entry_of", "read_entries", "read_puzzles", "read_records"]

_POSITION = rf"^[ \t]*{PLACEMENT}/?(?: +[\w-]+){{2,4}}(?: +\d+){{0,2}}"
_PGN = re.compile(r'^[ \t]*\[\w+ +"[^"]', re.MULTILINE)
_OPCODE = r'(?i:bm|pv|am|id|dm|ce|acd|acn|acs|hmvc|fmvn|c\d(?= +"))'
_EPD = re.compile(rf"{_POSITION}(?:;?[ \t]+{_OPCODE}|;(?:bm|pv)) ", re.MULTILINE)
_FNS = re.compile(rf"\s*{_POSITION} *\|[^|\n]*\| *(?:\{{[^}}\n]*\}} *)?\d+\.", re.MULTILINE)


def read_entries(
    source: Source,
    *,
    first_move: FirstMove | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> Iterator[Entry]:
    """Stream an entry for each record of a file, without checking it. The arguments are `read_puzzles`'s.

    Raises `FormatError` if no record can be read. A fault further on is an entry with an error.
    """
    check_first_move(first_move)
    check_encoding(encoding)
    entries = with_language(with_distinct_ids(_file_entries(source, encoding)), language)
    return (entry.amended(first_move=first_move) for entry in entries) if first_move else with_habit(entries)


def read_records(
    source: Source,
    *,
    first_move: FirstMove | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> Iterator[Record]:
    """Stream a puzzle or an error for each record of a file, in order. Raises `FormatError`."""
    return map(check_entry, read_entries(source, first_move=first_move, encoding=encoding, language=language))


def read_puzzles(
    source: Source,
    *,
    first_move: FirstMove | None = None,
    on_error: Callable[[Record], object] | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> Iterator[Puzzle]:
    """Stream the puzzles of a path, of ``-`` for standard input, or of a file that is open for bytes.

    `first_move`, `encoding` (as in ``cp1250``) and the piece letters' `language` (as in ``de``) are worked
    out unless given. Raises `FormatError` if the file cannot be read at all. A bad record raises
    `PuzzleError` with its file, line and cause, or else is passed to `on_error`.
    """
    for record in read_records(source, first_move=first_move, encoding=encoding, language=language):
        if record.puzzle is not None:
            yield record.puzzle
        elif on_error is None:
            raise PuzzleError(f"{record.entry.source}: {record.error}")
        else:
            on_error(record)


def _file_entries(source: Source, encoding: str | None) -> Iterator[Entry]:
    """The entries, each with an id: its own, or the file's name and its place, as in ``week-3``."""
    name, entry = name_of(source), None
    parts = re.sub(r"\.(gz|zst|zstd|bz2)$", "", Path(name).name, flags=re.IGNORECASE)
    stem, suffix = ("stdin", "") if name == "-" else (Path(parts).stem, Path(parts).suffix.lower())
    count = 0
    try:
        with open_bytes(source) as data:
            for count, entry in enumerate(_format_entries(name, data, suffix, encoding), 1):
                yield entry if entry.id else entry.amended(id=f"{stem}-{count}")
        if entry is None:
            raise FormatError("there are no puzzles in it")
    except (FormatError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error)
        if entry is None:
            raise FormatError(f"{name}: {cause}") from None
        yield Entry(name, getattr(error, "line", entry.line + 1), f"{stem}-{count + 1}", error=cause)


class _Damage(FormatError):
    """The text breaks off at a line."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def _format_entries(name: str, data: Bytes, suffix: str, encoding: str | None) -> Iterator[Entry]:
    for start, read in ((b"PAR1", read_parquet), (b"PK\x03\x04", read_workbook)):
        if data.head.startswith(start):
            with data.on_disk() as file:
                yield from read(name, file)
            return
    refuse_bytes(data.head, suffix)
    text = Text(data, encoding)
    refuse_text(text.head)
    try:
        yield from _text_entries(name, text, suffix)
    except FormatError:
        if not data.damage:
            raise
    if data.damage:
        raise _Damage(data.damage, text.line)


def _text_entries(name: str, text: Text, suffix: str) -> Iterator[Entry]:
    """The contents decide the format, as files are often misnamed. The suffix settles a doubt."""
    head = text.head
    if is_json(head, suffix):
        return read_json(name, json_values(text))
    if _is_pgn(head, suffix):
        return read_pgn(name, text.lines())
    if suffix == ".fns" or (_FNS.match(head) and suffix not in (".csv", ".tsv", ".psv")):
        return read_fns(name, text.lines())
    if suffix == ".epd" or _EPD.search(head):
        return read_epd(name, text.lines())
    if is_list(head):
        return read_list(name, text.lines())
    return read_table(name, read_rows(head, text.lines()))


def _is_pgn(head: str, suffix: str) -> bool:
    """What stands before a PGN's first tag is passed over, so it must not be some other format's records."""
    if TAG.match(head.lstrip()):
        return True
    if suffix == ".pgn":
        return "[" in head or not re.search(PLACEMENT, head)
    tag = _PGN.search(head)
    return tag is not None and not re.search(PLACEMENT, head[: tag.start()])
