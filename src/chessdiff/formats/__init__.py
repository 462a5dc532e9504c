"""Files in and rows out. `reading` tells a file's format, and each format has its own module or package."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.formats.checking import check_entry
    from chessdiff.formats.goals import Goal
    from chessdiff.formats.reading import entry_of, read_entries, read_puzzles, read_records
    from chessdiff.formats.records import Record
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["Goal", "Record", "check_entry", "entry_of", "read_entries", "read_puzzles", "read_records"]
