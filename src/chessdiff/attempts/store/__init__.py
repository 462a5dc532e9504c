"""Puzzles, players, attempts and a coach's classes in a database. It needs the ``serve`` extra."""

from chessdiff.attempts.store.classroom import Classroom
from chessdiff.attempts.store.files import Imported, export_store, import_store
from chessdiff.attempts.store.recording import Answer, Receipt
from chessdiff.attempts.store.store import Store

__all__ = ["Answer", "Classroom", "Imported", "Receipt", "Store", "export_store", "import_store"]
