"""Run one job over a stream of tasks on several processes or a cluster, in order and in bounded memory."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import islice
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from chessdiff._runtime.cluster import Cluster

log = logging.getLogger(__name__)

_MOST_ON_WINDOWS = 61  # it cannot wait on more handles at once

Task = TypeVar("Task")
Result = TypeVar("Result")
Submit = Callable[[Any], Callable[[], Any]]  # starts a task, and returns a function that waits for its result


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batched(items: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """The items in lists of `size`, of which the last may be shorter."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def ordered_map(
    job: Callable[[Task], Result], tasks: Iterable[Task], workers: int, scheduler: str | None = None
) -> Generator[Result, None, None]:
    """Yield `job(task)` for each task, in order, reading only a little ahead. Closing it stops the work.

    With one worker the job runs in this process. Otherwise each worker keeps a pickled copy, so a job may
    load what it needs on its first call. With a Dask `scheduler`'s address, the workers are that cluster's,
    and a task runs again if its worker dies.
    """
    workers = min(workers, _MOST_ON_WINDOWS) if sys.platform == "win32" else workers
    pending: deque[Callable[[], Result]] = deque()
    with ExitStack() as stack:
        cluster = None if scheduler is None else stack.enter_context(Cluster(scheduler, job))
        submit = cluster.submit if cluster else _start_pool(job, workers, stack) if workers > 1 else None
        if submit is None:
            yield from map(job, tasks)
            return
        for task in tasks:
            pending.append(submit(task))
            while len(pending) > 2 * (cluster.width() if cluster else workers):
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def _start_pool(job: Callable[[Any], Any], workers: int, stack: ExitStack) -> Submit | None:
    """Processes that end with `stack`. An executor alone would finish the tasks in hand first."""
    stopped, stop = map(stack.enter_context, multiprocessing.Pipe(duplex=False))
    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (job, stopped))
    except (OSError, NotImplementedError) as error:  # its locks need a writable /dev/shm
        log.warning("Working in one process, as this system cannot start a pool: %s", error)
        return None
    stack.callback(pool.shutdown, cancel_futures=True)
    stack.callback(stop.send, None)  # no worker reads it, so all of them see it

    def submit(task: Any) -> Callable[[], Any]:
        with ExitStack() as held:
            if sys.platform != "win32":  # a new worker inherits the mask: Ctrl-C cannot break its imports
                before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                held.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
            return pool.submit(_run, task).result

    return submit


# The rest runs in a worker. It is stopped by an exception and not killed, so that its job can end its
# engine and remove a half-written file.

_job: Callable[[Any], Any]
_stopped: Connection
_busy = False


def _start(job: Callable[[Any], Any], stopped: Connection) -> None:
    global _job, _stopped
    _job, _stopped = job, stopped
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform != "win32":
        signal.signal(signal.SIGUSR1, _interrupt)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """Interrupt the job when the parent asks or dies, and never outlive the parent."""
    wait([_stopped])
    if sys.platform != "win32":
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _interrupt(*_: object) -> None:
    if _busy:
        raise KeyboardInterrupt


def _run(task: Any) -> Any:
    global _busy
    try:
        _busy = True
        return None if _stopped.poll() else _job(task)
    finally:
        _busy = False
