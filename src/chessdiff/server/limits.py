"""How much the server takes on, and how it refuses the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Past a limit on one request the answer is 413, and past one on a queue it is 429."""

    megabytes: int = 5
    """In one request's body."""
    puzzles: int = 10_000
    """In one request."""
    games: int = 200
    """In one request."""
    solved_puzzles: int = 1_000
    """In one request that asks Stockfish for the solutions."""
    refuted_puzzles: int = 50
    """In one page for which Stockfish answers the wrong moves."""
    queued_puzzles: int = 20_000
    """In all the requests that are being rated."""
    engine_requests: int = 4
    """Requests that mine, solve or refute at once."""
    explanations: int = 64
    """Those that wait for Stockfish at once."""
    downloads: int = 4
    """Files that are being written at once."""
    open_requests: int = 256
    """Requests of any kind at once."""
    upload_seconds: float = 60
    """For a body to arrive, so that a stalled client cannot hold up the server's end."""


class Refusal(Exception):
    """A request that is answered with an HTTP status and a reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Quota:
    """Counts the work in hand. For the event loop's thread only."""

    def __init__(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self.used = 0

    @contextmanager
    def taking(self, amount: int = 1) -> Iterator[None]:
        """Hold a share for the block, or raise a `Refusal` with 429. An idle server takes any amount."""
        if self.used and self.used + amount > self._most:
            raise Refusal(429, f"the server is busy: it takes {self._most:,} {self._what}. Try again shortly")
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount


def too_many(most: int, what: str) -> Refusal:
    """The refusal of a request that would never be taken."""
    return Refusal(413, f"past a limit: more than {most:,} {what} in one request. Send it in parts")
