"""A real Dask scheduler and its workers, as processes on loopback, and jobs for workers of any kind."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from chessdiff._runtime.files import atomic_path
from tests.support import ROOT

# Dask's own commands would listen on every interface, and look up the route to a public address.
_SERVER = """
import asyncio, sys
def loopback_only(event, arguments):
    assert event not in ("socket.bind", "socket.connect") or arguments[1][0] == "127.0.0.1", arguments
sys.addaudithook(loopback_only)
import distributed.comm.inproc
distributed.comm.inproc.get_ip = lambda: "127.0.0.1"
async def main():
    local = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    async with distributed.{} as server:
        print(server.address, flush=True)
        await server.finished()
asyncio.run(main())
"""
_SCHEDULER = _SERVER.format("Scheduler(port=0, **local)")
_WORKER = _SERVER.format("Worker(sys.argv[1], nthreads=1, local_directory='.', **local)")


class Dask(ExitStack):
    """Its processes run in a folder of their own, and end with the `with` block."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._workers = folder, []
        self.scheduler = self._start(_SCHEDULER)
        self.address = self.scheduler.stdout.readline().strip()

    def workers(self, count):
        """That many running workers, or more."""
        self._workers = [worker for worker in self._workers if worker.poll() is None]
        new = [self._start(_WORKER, self.address) for _ in range(count - len(self._workers))]
        assert all(worker.stdout.readline() for worker in new)
        self._workers += new
        return self._workers

    def _start(self, program, *arguments):
        command, environment = [sys.executable, "-c", program, *arguments], {"PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(
            command, cwd=self._folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


@contextmanager
def closed_port():
    """An address that refuses connections: its port is ours, and nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Loader:
    """A job that signs its results with its process and with what it loaded on its first call."""

    loaded = None

    def __call__(self, task):
        self.loaded = self.loaded or os.urandom(8)
        time.sleep(0.02)
        return task, os.getpid(), self.loaded


def write_slowly(task):
    target, seconds = task
    with atomic_path(target) as scratch:
        scratch.touch()
        time.sleep(seconds)
