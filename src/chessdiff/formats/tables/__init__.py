"""Text tables, workbooks and Parquet files: one reader for puzzles, rated files and logs."""

from chessdiff.formats.tables.rows import TableRow, chosen_column, read_rows

__all__ = ["TableRow", "chosen_column", "read_rows"]
