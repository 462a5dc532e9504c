"""Lichess's puzzle database, downloaded once."""

from collections import deque
from pathlib import Path

from chessdiff._runtime.download import fetch
from chessdiff._runtime.files import user_cache
from chessdiff.errors import FormatError
from chessdiff.formats.streams import ZSTD, open_bytes

PUZZLE_DATABASE_URL = "https://database.lichess.org/lichess_db_puzzle.csv.zst"


def fetch_puzzle_database(url: str = PUZZLE_DATABASE_URL) -> Path:
    """Lichess's puzzle database in the user's cache, downloaded unless it is there already.

    It changes every month, so it has no pinned hash; delete the file to get a newer one. Raises FormatError.
    """
    path = user_cache() / "lichess_db_puzzle.csv.zst"
    try:
        if not path.is_file():
            fetch(url, path, check=_check_zstd)
    except (OSError, FormatError) as error:
        raise FormatError(
            f"cannot download the puzzle database: {error}. Get {url} yourself, and give its path"
        ) from error
    return path


def _check_zstd(path: Path) -> None:
    with path.open("rb") as file:
        if not ZSTD.match(file.read(4)):
            raise FormatError("what arrived is not a zstd file")
    with open_bytes(path) as data:  # a server that states no length can break off unnoticed
        deque(data, maxlen=0)
    if data.damage:
        raise FormatError(data.damage)
