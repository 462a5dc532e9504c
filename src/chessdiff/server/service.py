"""The work behind every route: rating, explaining and mining, each within its limits."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar

from chessdiff.compose.mining import mine_games
from chessdiff.compose.solving.completion import complete
from chessdiff.engines.stockfish import DEFAULT_NODES, HOW_TO_INSTALL, Choice, Stockfish
from chessdiff.errors import EngineError, PuzzleError
from chessdiff.formats.checking import check_entry
from chessdiff.formats.records import Record
from chessdiff.rating.explanation import Explanation
from chessdiff.rating.rater import Rater
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import rate_records
from chessdiff.report.formats import Format, write_as
from chessdiff.server.batching import Batcher
from chessdiff.server.limits import Limits, Quota, too_many

log = logging.getLogger(__name__)

Output = TypeVar("Output")
Step = tuple[int, Sequence[Rating]]
"""How many of a request's puzzles or games are done, and the results that are new."""
Steps = AsyncGenerator[Step, None]
"""The first step is empty, and says that the request has been taken."""

_BATCH = 64  # a larger one is hardly cheaper a puzzle, and makes short requests wait longer behind long ones
_PLIES_A_PUZZLE = 12  # a longer line counts in a batch as several puzzles

_abandoned = ContextVar[threading.Event]("abandoned")


class Service:
    """One model on one thread, and two Stockfish processes: for long work, and for explanations."""

    def __init__(
        self, rater: Rater, limits: Limits, stockfish: Path | None = None, nodes: int = DEFAULT_NODES
    ) -> None:
        """`stockfish` is the program. Without it, all that needs Stockfish raises `EngineError`."""
        self.rater, self.limits, self.has_stockfish = rater, limits, stockfish is not None
        self.batcher = Batcher[Record, Rating](
            lambda batch: rate_records(rater, map(check_entry, batch)), _BATCH, _weight_of
        )
        self.queued_puzzles = Quota(limits.queued_puzzles, "puzzles at once")
        self.engine_requests = Quota(limits.engine_requests, "requests for Stockfish at once")
        self._explanations = Quota(limits.explanations, "explanations at once")
        self._downloads, self._writer = Quota(limits.downloads, "downloads at once"), ThreadPoolExecutor(1)
        self._miner, self._explainer = _EngineThread(stockfish, nodes), _EngineThread(stockfish, nodes)

    def rate(self, entries: Sequence[Record], *, solve: bool = False) -> Steps:
        """A result for each entry, in order. Raises a `Refusal`, or `EngineError` if it cannot solve."""
        if solve and len(entries) > self.limits.solved_puzzles:
            raise too_many(self.limits.solved_puzzles, "puzzles to solve")
        if solve:
            return self._with_engine(
                lambda engine: enumerate(([self._solved(one, engine)] for one in entries), 1)
            )
        return self._in_batches(entries)

    def mine(
        self,
        games: Sequence[Record],
        player: str | Sequence[str] | None,
        kinds: Sequence[str],
        tell: Callable[[str], object] = log.warning,
        cache: bool = True,
    ) -> Steps:
        """`mine_games`'s tactics, at a game a step. Raises a `Refusal` or a `ChessdiffError`."""

        def tactics(engine: Stockfish) -> Iterator[Step]:
            places = {game.id: place for place, game in enumerate(games, 1)}
            for game in mine_games(
                games, engine, self.rater, player=player, kinds=kinds, tell=tell, cache=cache
            ):
                yield places[game.entry.id], game.results

        return self._with_engine(tactics)

    async def explain(
        self, entry: Record, player: float | None, tried: str | None, *, solve: bool
    ) -> tuple[Rating, Explanation]:
        """With Stockfish, wrong moves are refuted. Raises `PuzzleError`, `SettingError` or `EngineError`."""
        if solve:
            result = await self.consult(lambda engine: self._solved(entry, engine))
        else:
            [result] = await self.batcher([entry])
        if result.error:
            raise PuzzleError(result.record.cause)
        if tried is None and not (self.has_stockfish and any(result.temptations)):
            return result, result.explain(player)
        return result, await self.consult(lambda engine: result.explain(player, engine=engine, tried=tried))

    async def write(
        self, results: Sequence[Rating], format: Format, title: str | None, *, refute: bool
    ) -> str:
        """A file's text, in the results' order. Raises a `Refusal`, `UnratedError` or `EngineError`."""

        def written(engine: Stockfish | None) -> str:
            file = StringIO(newline="")
            write_as(results, file, format, title=title, engine=engine, keep_order=True)
            return file.getvalue()

        refute = refute and format.is_page
        if refute and sum(not result.error for result in results) > self.limits.refuted_puzzles:
            raise too_many(self.limits.refuted_puzzles, "puzzles whose wrong moves Stockfish answers")
        return await self.write_with(written, refute=refute)

    async def write_with(self, writer: Callable[[Stockfish | None], str], *, refute: bool = False) -> str:
        """The text that `writer` makes, with Stockfish if it is to `refute`. Raises as `write` does."""
        if not refute:
            with self._downloads.taking():
                return await in_thread(self._writer, lambda: writer(None))
        with self.engine_requests.taking():
            return await self._miner.run(writer)

    async def consult(self, job: Callable[[Stockfish], Output]) -> Output:
        """What a short job with Stockfish returns. Raises a `Refusal` or `EngineError`."""
        with self._explanations.taking():
            return await self._explainer.run(job)

    def close(self) -> None:
        """End the Stockfish processes."""
        self._miner.close()
        self._explainer.close()

    async def _in_batches(self, entries: Sequence[Record]) -> Steps:
        with self.queued_puzzles.taking(len(entries)):
            done = 0
            yield done, []
            for part in self.batcher.parts_of(entries):
                done += len(part)
                yield done, await self.batcher(part)

    async def _with_engine(self, job: Callable[[Stockfish], Iterator[Step]]) -> Steps:
        """What `job` yields, at one turn of the engine a step. Its work stops when nobody asks for more."""
        with self.engine_requests.taking():
            steps = await self._miner.run(job)
            yield 0, []
            while step := await self._miner.run(lambda _: next(steps, None)):
                yield step

    def _solved(self, entry: Record, engine: Stockfish) -> Rating:
        [result] = rate_records(self.rater, [complete(check_entry(entry), engine)])
        return result


def _weight_of(entry: Record) -> int:
    """About how many ordinary puzzles an unchecked one costs. A ply takes some five characters."""
    return 1 + (len(entry.moves) + len(entry.game or "")) // (5 * _PLIES_A_PUZZLE)


async def in_thread(threads: ThreadPoolExecutor, work: Callable[[], Output]) -> Output:
    """What `work` returns or raises. If the caller is cancelled, `stop_if_abandoned` ends it."""
    context, abandoned = copy_context(), threading.Event()
    context.run(_abandoned.set, abandoned)
    try:
        return await asyncio.wrap_future(threads.submit(context.run, work))
    finally:
        abandoned.set()


def stop_if_abandoned() -> None:
    """Within the work of `in_thread`, raise `CancelledError` if nobody waits for it any more."""
    if (abandoned := _abandoned.get(None)) and abandoned.is_set():
        raise asyncio.CancelledError


class _StoppableStockfish(Stockfish):
    def search(self, *arguments: Any, **options: Any) -> list[Choice]:
        stop_if_abandoned()
        return super().search(*arguments, **options)

    def review(self, *arguments: Any, **options: Any) -> list[Choice]:
        stop_if_abandoned()
        return super().review(*arguments, **options)


class _EngineThread:
    """One Stockfish process on a thread of its own, started at its first use. Requests take turns at it."""

    def __init__(self, path: Path | None, nodes: int) -> None:
        self._path, self._nodes = path, nodes
        self._thread = ThreadPoolExecutor(1, "stockfish")
        self._engine: Stockfish | None = None

    async def run(self, job: Callable[[Stockfish], Output]) -> Output:
        """What `job` returns or raises, when its turn has come. Raises `EngineError` without Stockfish."""
        return await in_thread(self._thread, lambda: job(self._started()))

    def close(self) -> None:
        """Finish the turn in hand, and end the process."""
        self._thread.shutdown(cancel_futures=True)
        if self._engine:
            self._engine.close()

    def _started(self) -> Stockfish:
        if self._path is None:
            raise EngineError(f"this needs Stockfish, and the server has none. {HOW_TO_INSTALL}")
        self._engine = self._engine or _StoppableStockfish(self._path, self._nodes)
        return self._engine
