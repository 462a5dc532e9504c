"""`chessdiff serve`: an HTTP API, and a page for people who keep away from terminals."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.server.app import new_app
    from chessdiff.server.limits import Limits
    from chessdiff.server.service import Service
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["Limits", "Service", "new_app"]
