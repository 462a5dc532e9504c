"""Learn from people's attempts at puzzles, and simulate them."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.attempts.answers import is_correct
    from chessdiff.attempts.attempt import Attempt
    from chessdiff.attempts.estimate import Estimate, GlickoStart, glicko_start
    from chessdiff.attempts.log import read_log
    from chessdiff.attempts.names import worksheet_code
    from chessdiff.attempts.rated import read_rated
    from chessdiff.attempts.simulation import Crowd, glicko_history, simulate
    from chessdiff.attempts.store.files import Imported, export_store, import_store
    from chessdiff.attempts.store.recording import Answer, Receipt
    from chessdiff.attempts.store.store import Store
    from chessdiff.attempts.tracker import Tracker
    from chessdiff.attempts.updating import Update
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Answer",
    "Attempt",
    "Crowd",
    "Estimate",
    "GlickoStart",
    "Imported",
    "Receipt",
    "Store",
    "Tracker",
    "Update",
    "export_store",
    "glicko_history",
    "glicko_start",
    "import_store",
    "is_correct",
    "read_log",
    "read_rated",
    "simulate",
    "worksheet_code",
]
