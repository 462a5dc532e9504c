"""Stockfish on a thread of its own, so that its work never holds up the event loop or the model."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from chessdiff.engines.stockfish import HOW_TO_INSTALL, Stockfish
from chessdiff.errors import EngineError

Output = TypeVar("Output")


class EngineThread:
    """One Stockfish process, started at its first use. Requests take turns at it."""

    def __init__(self, path: Path | None, nodes: int) -> None:
        self._path, self._nodes = path, nodes
        self._thread = ThreadPoolExecutor(1, "stockfish")
        self._engine: Stockfish | None = None

    async def run(self, job: Callable[[Stockfish], Output]) -> Output:
        """What `job` returns or raises, when its turn has come. Raises `EngineError` without Stockfish."""
        return await asyncio.wrap_future(self._thread.submit(lambda: job(self._started())))

    def close(self) -> None:
        """Finish the turn in hand, and end the process."""
        self._thread.shutdown(cancel_futures=True)
        if self._engine:
            self._engine.close()

    def _started(self) -> Stockfish:
        if self._path is None:
            raise EngineError(f"this needs Stockfish, and the server has none. {HOW_TO_INSTALL}")
        self._engine = self._engine or Stockfish(self._path, self._nodes)
        return self._engine
