"""A Dask cluster as a pool for `ordered_map`.

Jobs, tasks and results travel as bytes, so the scheduler needs no chessdiff, and a worker unpickles nothing
before it has checked its version.
"""

from __future__ import annotations

import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from chessdiff.errors import ChessdiffError, SettingError

if TYPE_CHECKING:
    from distributed import Future

log = logging.getLogger(__name__)

PATIENCE = 10.0
"""Seconds to wait for a scheduler to answer, and before saying that it has no workers."""

_KEEP = 60.0  # seconds for which a worker keeps a job that gets no task


class ClusterError(ChessdiffError, RuntimeError):
    """A Dask cluster cannot be reached, or one of its workers cannot do the work."""


class Cluster(ExitStack):
    """One job's connection to a scheduler. Once it is closed, the tasks that have not begun are dropped."""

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

        from chessdiff._runtime.cluster import run_task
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
