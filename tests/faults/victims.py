"""Run something in a process of its own that is killed, or whose disk is full."""

import io
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager, redirect_stderr

import pytest

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")

PROCESSES = multiprocessing.get_context("forkserver")
# Slow imports are paid for once. The first is torch's, when it makes an optimiser.
PROCESSES.set_forkserver_preload(["torch._dynamo", "chessdiff.training.run", "pytest", "tests.faults.jobs"])
_CHANGES = {"open", "os.rename", "os.mkdir", "os.remove", "os.rmdir"}


def killed(job, *arguments, at="", count=1):
    """Kill -9 a job just before its `count`th step on a path that has `at`. False if it ends before that."""
    process = PROCESSES.Process(target=_doomed, args=(job, arguments, at, count))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def _doomed(job, arguments, at, count):
    def watch(event, details):
        nonlocal count
        if event in _CHANGES and at in f"{event} {details}":
            count -= 1
            if not count:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    job(*arguments)


@contextmanager
def full_disk(size):
    """No file of this process can grow past `size` bytes: the system writes what fits, then refuses."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def train_command(*overrides, room=2**40):
    """The exit code of `train.py`, and its standard error, with `room` for only so many bytes a file."""
    with PROCESSES.Pool(1) as pool:
        return pool.apply(_train_command, (overrides, room))


def _train_command(overrides, room):
    from chessdiff.cli.train import main

    sys.argv = ["train.py", *overrides]
    with redirect_stderr(io.StringIO()) as errors, full_disk(room):
        try:
            main()
        except SystemExit as stop:
            return stop.code, errors.getvalue()
    return 0, errors.getvalue()


def leftovers(folder):
    return [path.name for path in folder.rglob(".*") if path.suffix in (".part", ".old")]
