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
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, TypeVar

log = logging.getLogger(__name__)

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Pool(Protocol):
    def width(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Any) -> Callable[[], Any]:
        """Start a task, and return a function that waits for its result."""

    def close(self) -> None:
        """Give up the tasks that are left."""


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    job: Callable[[Task], Result], tasks: Iterable[Task], workers: int, scheduler: str | None = None
) -> Generator[Result, None, None]:
    """Yield `job(task)` for each task, in order, reading only a little ahead. Closing it stops the work.

    With one worker the job runs in this process. Otherwise each worker keeps a pickled copy, so a job may
    load what it needs on its first call. With a Dask `scheduler`'s address, the workers are that cluster's,
    and a task runs again if its worker dies.
    """
    pool = _pool_for(job, workers, scheduler)
    if pool is None:
        yield from map(job, tasks)
        return
    pending: deque[Callable[[], Result]] = deque()
    with closing(pool):
        for task in tasks:
            pending.append(pool.submit(task))
            while len(pending) > 2 * pool.width():
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def _pool_for(job: Callable[[Any], Any], workers: int, scheduler: str | None) -> _Pool | None:
    if scheduler is not None:
        from chessdiff._runtime.cluster import Cluster

        return Cluster(scheduler, job)
    try:
        return _Processes(job, workers) if workers > 1 else None
    except (OSError, NotImplementedError) as error:  # its locks need a writable /dev/shm
        log.warning("Working in one process, as this system cannot start a pool: %s", error)
        return None


class _Processes:
    """A pool on this machine."""

    def __init__(self, job: Callable[[Any], Any], workers: int) -> None:
        self._workers = workers
        self._stopped, self._stop = multiprocessing.Pipe(duplex=False)
        spawn = multiprocessing.get_context("spawn")
        self._executor = ProcessPoolExecutor(workers, spawn, _start_worker, (job, self._stopped))

    def width(self) -> int:
        return self._workers

    def submit(self, task: Any) -> Callable[[], Any]:
        with _ctrl_c_held_back():
            return self._executor.submit(_run, task).result

    def close(self) -> None:
        with self._stopped, self._stop:
            self._stop.send(None)  # no worker reads it, so all of them see it
            self._executor.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A worker that starts in this block inherits the mask, so Ctrl-C cannot break into its imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# The rest runs in a worker. It is stopped by an exception and not killed, so that its job can end its
# engine and remove a half-written file.

_job: Callable[[Any], Any]
_busy = _stopping = False


def _start_worker(job: Callable[[Any], Any], stopped: Connection) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform != "win32":
        signal.signal(signal.SIGUSR1, _give_up_if_asked)
    threading.Thread(target=_follow_parent, args=(stopped,), daemon=True).start()


def _follow_parent(stopped: Connection) -> None:
    """Interrupt the job when the parent asks, and never outlive the parent."""
    global _stopping
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([stopped, parent.sentinel])
    _stopping = True
    if sys.platform != "win32":
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
    parent.join()
    os._exit(1)


def _give_up_if_asked(*_: object) -> None:
    global _busy
    if _busy and _stopping:
        _busy = False  # once only, so that the job's cleaning up is not interrupted
        raise KeyboardInterrupt


def _run(task: Any) -> Any:
    global _busy
    try:
        _busy = True
        _give_up_if_asked()
        return _job(task)
    finally:
        _busy = False
