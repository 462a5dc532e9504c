"""Files in and rows out. `reading` tells a file's format, and each format has its own module or package."""

from chessdiff.formats.reading import check_entry, entry_of, read_entries, read_puzzles, read_records
from chessdiff.formats.records import Record

__all__ = ["Record", "check_entry", "entry_of", "read_entries", "read_puzzles", "read_records"]
