"""Fetch a publisher's file into the user's cache: once, whole or not at all, and through interruptions."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path

from chessdiff._runtime.files import atomic_path, lock
from chessdiff._runtime.progress import Bar
from chessdiff._version import VERSION

USER_AGENT = f"chessdiff/{VERSION}"
"""Sites refuse a client that gives only its HTTP library's name."""

PAUSES = (0.5, 1.0, 2.0, 4.0)
"""Seconds before each new try. The row starts again whenever a try gets further than any before it."""

_PASSING = {408, 429, 500, 502, 503, 504}  # the statuses after which another try may do better
_PAST_THE_END = 416


def fetch(url: str, target: Path, *, check: Callable[[Path], None], limit: int = 8 << 30) -> None:
    """Download `url` as `target`, which appears only once the whole file has passed `check`.

    A busy server or a cut connection is tried again. Where the server allows, that try or a later call goes
    on from what has arrived, unless the file has changed since. Raises OSError if the network or the disk
    fails or over `limit` bytes arrive, and what `check` raises.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Downloading {url} to {target}", file=sys.stderr)
    download = _Download(url, target, limit)
    with ExitStack() as stack:
        lock(target.parent.resolve(), stack, wait=True)
        stack.callback(download.drop_if_useless)
        if not target.exists():  # another job may have fetched it while this one waited
            with atomic_path(target) as scratch:
                download.complete()
                download.edition.unlink(missing_ok=True)
                check(download.part)
                download.part.replace(scratch)


class _Download:
    """The bytes that have arrived, in `part`. `edition` says of which file, if the rest can be had."""

    def __init__(self, url: str, target: Path, limit: int) -> None:
        self._url, self._limit = url, limit
        self.part = target.with_name(f".{target.name}.part")
        self.edition = target.with_name(f".{target.name}.edition.part")

    def complete(self) -> None:
        """Try until all has arrived, or the `PAUSES` are spent."""
        import requests

        failures = furthest = 0
        while True:
            try:
                return self._try()
            except requests.RequestException as error:
                if (size := self.part.stat().st_size) > furthest:
                    failures, furthest = 0, size
                status = None if error.response is None else error.response.status_code
                if failures == len(PAUSES) or status not in (None, *_PASSING):
                    raise
            print(f"The download failed after {size:,} bytes: trying again", file=sys.stderr)
            time.sleep(PAUSES[failures])
            failures += 1

    def drop_if_useless(self) -> None:
        """Delete what has arrived, unless a later call can go on from it."""
        if not (self.edition.exists() and self.part.exists() and self.part.stat().st_size):
            self.part.unlink(missing_ok=True)
            self.edition.unlink(missing_ok=True)

    def _try(self) -> None:
        import requests

        self.part.touch()
        start = self.part.stat().st_size if self.edition.exists() else 0
        headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={start}-"} if start else {}
        with requests.get(self._url, headers=headers, stream=True, timeout=30) as response:
            said, is_rest = response.headers, response.status_code == HTTPStatus.PARTIAL_CONTENT
            size = (
                said.get("Content-Range", "").rpartition("/")[2]
                if is_rest
                else said.get("Content-Length", "")
            )
            edition = f"{self._url} {size} {said.get('ETag')} {said.get('Last-Modified')}".encode()
            if start and (
                response.status_code == _PAST_THE_END or (is_rest and edition != self.edition.read_bytes())
            ):
                self.edition.unlink()  # what has arrived is of another file
                self._try()
                return
            response.raise_for_status()
            with self.part.open("ab" if is_rest and start else "wb") as file:
                refused = start and not is_rest
                if refused or "Content-Encoding" in said or not size:
                    self.edition.unlink(missing_ok=True)
                else:
                    self.edition.write_bytes(edition)
                with Bar("Bytes:", int(size) if size.isdecimal() else None) as bar:
                    bar.advance(file.tell())
                    for block in response.iter_content(2**13):
                        if file.tell() + len(block) > self._limit:  # a server can send without end
                            self.edition.unlink(missing_ok=True)
                            raise OSError(f"more than {self._limit:,} bytes arrived")
                        bar.advance(file.write(block))
