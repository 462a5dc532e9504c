"""The errors that a user can cause and mend. The command line prints them without a traceback."""

import shlex
from collections.abc import Iterable


class ChessdiffError(Exception):
    """The base of every error below."""


class PuzzleError(ChessdiffError, ValueError):
    """One position or solution cannot be used."""


class FormatError(ChessdiffError, ValueError):
    """A whole file cannot be read or written."""


class ColumnError(FormatError):
    """It is in doubt which column of a table has a role, such as ``moves``.

    `doubt` says why. Naming one of the `candidates` for the `role` settles it, as in
    ``columns={role: name}``. The error's text ends with that choice as a flag.
    """

    def __init__(self, doubt: str, role: str, candidates: Iterable[str]) -> None:
        self.doubt, self.role, self.candidates = doubt, role, tuple(candidates)
        super().__init__(doubt, role, self.candidates)

    def __str__(self) -> str:
        names = self.candidates if 0 < len(self.candidates) <= 4 else ("NAME",)
        flags = (f"--column {shlex.quote(f'{self.role}={name[:100]}')}" for name in names)
        return f"{self.doubt}; give {' or '.join(flags)}"


class BundleError(ChessdiffError, ValueError):
    """A model bundle or rescaler is missing, damaged or too new."""


class NetError(ChessdiffError, ValueError):
    """An engine net is missing, damaged or unsupported."""


class EngineError(ChessdiffError, RuntimeError):
    """Stockfish is missing, or failed."""


class SearchError(EngineError):
    """Stockfish failed on one position, and can still search others."""


class SiteError(ChessdiffError, RuntimeError):
    """A player's games cannot be fetched from Lichess or chess.com."""


class CacheError(ChessdiffError, RuntimeError):
    """The training cache cannot be built or read."""


class SettingError(ChessdiffError, ValueError):
    """A flag, argument or config value makes no sense."""


class NotFoundError(SettingError):
    """The store has no such puzzle, player, collection or homework."""


class StoreError(ChessdiffError, RuntimeError):
    """The store's database cannot be reached, read or written, or is too new."""
