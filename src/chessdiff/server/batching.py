"""Let simultaneous requests share the model's batches, since a puzzle alone costs several times as much."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_PAUSE = 0.004
"""Seconds without a new request, after which a batch waits no longer."""
_MOST_PAUSES = 10


@dataclass(frozen=True)
class _Part(Generic[Item, Output]):
    items: Sequence[Item]
    weight: int
    outputs: asyncio.Future[list[Output]]


class Batcher(Generic[Item, Output]):
    """Runs `work`, which gives one output an item, on a thread of its own, over all that is waiting."""

    def __init__(
        self, work: Callable[[list[Item]], list[Output]], size: int, weigh: Callable[[Item], int]
    ) -> None:
        """A batch takes no more parts once its items weigh `size`."""
        self._work, self._size, self._weigh = work, size, weigh
        self._thread = ThreadPoolExecutor(1, "rating")
        self._waiting: deque[_Part[Item, Output]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._gathered = asyncio.Event()
        self._crowd = 1
        """How many parts were in hand when the last batch ended."""
        self.batches = self.items = 0

    def parts_of(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """A long request's items in parts of a batch each, between which other requests get their turn."""
        part, weight = list[Item](), 0
        for item in items:
            part.append(item)
            weight += self._weigh(item)
            if weight >= self._size:
                yield part
                part, weight = [], 0
        if part:
            yield part

    async def __call__(self, items: Sequence[Item]) -> list[Output]:
        """The outputs for one request's part of a batch. Raises what `work` raises on these items alone."""
        outputs: asyncio.Future[list[Output]] = asyncio.get_running_loop().create_future()
        part = _Part(items, sum(map(self._weigh, items)), outputs)
        self._waiting.append(part)
        if self._is_gathered():
            self._gathered.set()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await part.outputs

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            parts, size = list[_Part[Item, Output]](), 0
            while self._waiting and size < self._size:
                if parts and self._waiting[0].weight >= self._size:
                    break  # it is a batch by itself, for which those before it need not wait
                if not (part := self._waiting.popleft()).outputs.cancelled():
                    parts.append(part)
                    size += part.weight
            if parts:
                await self._run(parts)
            self._crowd = len(parts) + len(self._waiting)

    def _is_gathered(self) -> bool:
        waiting = self._waiting
        return len(waiting) >= self._crowd or sum(part.weight for part in waiting) >= self._size

    async def _gather(self) -> None:
        """Wait a moment for the clients that were just answered, so long as they keep coming back.

        Otherwise a crowd splits into groups that take turns, in small batches. A lone client never waits.
        """
        self._gathered.clear()
        for _ in range(_MOST_PAUSES):
            if self._is_gathered():
                return
            before = len(self._waiting)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gathered.wait(), _PAUSE)
            if len(self._waiting) == before:
                return

    async def _run(self, parts: list[_Part[Item, Output]]) -> None:
        items = list(chain.from_iterable(part.items for part in parts))
        try:
            outputs = iter(await asyncio.wrap_future(self._thread.submit(self._work, items)))
        except Exception as error:
            if len(parts) > 1:  # only the request that is at fault should fail
                for part in parts:
                    await self._run([part])
            elif not parts[0].outputs.cancelled():
                parts[0].outputs.set_exception(error)
            return
        self.batches += 1
        self.items += len(items)
        for part in parts:
            own = list(islice(outputs, len(part.items)))
            if not part.outputs.cancelled():
                part.outputs.set_result(own)
