"""Results for people to read: tables, a page to play, a worksheet and a report."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.report.page import write_page
    from chessdiff.report.play import write_play
    from chessdiff.report.worksheet import write_worksheet
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["write_page", "write_play", "write_worksheet"]
