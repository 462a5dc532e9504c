"""Fetch a publisher's file into the user's cache: once, whole or not at all, with a progress bar."""

import sys
from collections.abc import Callable
from pathlib import Path

from chessdiff._runtime.files import atomic_path
from chessdiff._runtime.progress import Bar


def fetch(url: str, target: Path, *, check: Callable[[Path], None], limit: int = 8 << 30) -> None:
    """Download `url` as `target`, which appears only once the whole file has passed `check`.

    Raises OSError if the network or the disk fails or over `limit` bytes arrive, and what `check` raises.
    """
    import requests

    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Downloading {url} to {target}", file=sys.stderr)
    with atomic_path(target) as scratch, requests.get(url, stream=True, timeout=30) as response:
        response.raise_for_status()
        with scratch.open("wb") as file, Bar("Bytes:", response.raw.length_remaining) as bar:
            for block in response.iter_content(2**16):
                if file.tell() + len(block) > limit:  # a server can send without end, or compress
                    raise OSError(f"more than {limit:,} bytes arrived")
                bar.advance(file.write(block))
        check(scratch)
