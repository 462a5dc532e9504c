"""Run one job over a stream of tasks on several processes or a cluster, in order and in bounded memory."""

from __future__ import annotations

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count, islice
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any, TypeVar

from chessdiff.errors import ChessdiffError, SettingError

if TYPE_CHECKING:
    from distributed import Future

log = logging.getLogger(__name__)

PATIENCE = 10.0
"""Seconds to wait for a Dask scheduler to answer, and before saying that it has no workers."""

_KEEP = 60.0  # seconds for which a Dask worker keeps a job that gets no task
_MOST_ON_WINDOWS = 61  # it cannot wait on more handles at once

Task = TypeVar("Task")
Result = TypeVar("Result")
Submit = Callable[[Any], Callable[[], Any]]  # starts a task, and returns a function that waits for its result


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def let_idle_threads_sleep() -> None:
    """Tell OpenMP, which reads this as torch or LightGBM loads, not to spin between operations.

    On shared cores, a spinning thread spends its whole turn waiting for one that is not running.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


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


# What follows runs in a pool's worker. It is stopped by an exception and not killed, so that its job can end
# its engine and remove a half-written file.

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


class ClusterError(ChessdiffError, RuntimeError):
    """A Dask cluster cannot be reached, or one of its workers cannot do the work."""


class Cluster(ExitStack):
    """One job's connection to a Dask scheduler. Closing it drops the tasks that have not begun.

    Jobs, tasks and results travel as bytes, so the scheduler needs no chessdiff, and a worker unpickles
    nothing before it has checked its version.
    """

    _warned = False

    def __init__(self, address: str, job: Callable[[Any], Any]) -> None:
        """Raises `SettingError` without Dask, and `ClusterError`."""
        from importlib.metadata import version

        try:
            from distributed import Client
        except ImportError:
            raise SettingError(
                "dask is not installed. Install the cluster extra: pip install 'chessdiff[cluster]'"
            ) from None
        self._address, self._name, self._numbers = address, f"chessdiff-{os.urandom(16).hex()}", count()
        self._run = _remote(self._name, pickle.dumps(job), version("chessdiff"))
        super().__init__()
        if not address.strip():  # Dask would start a cluster of its own
            raise SettingError("the scheduler's address is empty: give one such as tcp://HOST:8786")
        try:
            self._client = Client(address, timeout=PATIENCE, set_as_default=False)
            self.callback(self._client.close)
        except (OSError, ValueError, TypeError) as error:
            raise ClusterError(
                f"cannot reach a Dask scheduler at {address}: {error}. "
                "Give the address that `dask scheduler` prints, such as tcp://HOST:8786"
            ) from None

    def width(self) -> int:
        """The workers' threads, which may come and go."""
        with self._connected():
            return sum(self._client.nthreads().values()) or 1

    def submit(self, task: Any) -> Callable[[], Any]:
        """Start a task, and return a function that waits for its result."""
        number, content = next(self._numbers), pickle.dumps(task)
        with self._connected():
            future = self._client.submit(self._run, content, key=(self._name, number), priority=-number)
        return partial(self._result, future)

    def _result(self, future: Future[bytes | str]) -> Any:
        from distributed import KilledWorker

        with self._connected():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=PATIENCE)
                if not (future.done() or self._warned or self._client.nthreads()):
                    log.warning("Waiting for a worker. Start one with: dask worker %s", self._address)
                    self._warned = True
            try:
                outcome = future.result()
            except KilledWorker as error:
                raise ClusterError(
                    f"one task killed every worker that tried it, last {error.last_worker.address}, "
                    "perhaps for want of memory: raise their --memory-limit"
                ) from None
        if isinstance(outcome, str):
            raise ClusterError(outcome)
        return pickle.loads(outcome)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise ClusterError(f"lost the Dask scheduler at {self._address}") from error
            raise


def _remote(name: str, job: bytes, wanted: str) -> Callable[[bytes], bytes | str]:
    """What a worker runs: it gives the pickled result, or says what is wrong.

    Dask sends a nested function whole, so this one runs even where chessdiff is missing.
    """

    def run(task: bytes) -> bytes | str:
        from importlib import metadata

        from distributed import get_worker

        worker = f"the worker {get_worker().address}"
        installed = metadata.distributions(name="chessdiff")
        found = next((f"chessdiff {one.version}" for one in installed), "no chessdiff")
        if found != f"chessdiff {wanted}":
            return f"{worker} has {found}. Install chessdiff {wanted} there, as here, and restart it"

        from chessdiff.errors import ChessdiffError

        try:
            return run_task(name, job, task)
        except (ChessdiffError, OSError, ImportError) as error:
            return f"on {worker}: {error}"

    return run


_kept: dict[tuple[str, int], tuple[Callable[[Any], Any], threading.Timer]] = {}


def run_task(name: str, job: bytes, task: bytes) -> bytes:
    """On a worker, run this thread's copy of a job. An idle one is dropped, with all that it loaded."""
    key = name, threading.get_ident()
    copy, expiry = _kept.pop(key, None) or (pickle.loads(job), None)
    if expiry:
        expiry.cancel()
    result = pickle.dumps(copy(pickle.loads(task)))
    expiry = threading.Timer(_KEEP, _kept.pop, (key, None))
    expiry.daemon = True
    _kept[key] = copy, expiry
    expiry.start()
    return result
