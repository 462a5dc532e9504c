"""Run a command, and measure its time and the memory of all its processes."""

import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

RATE = (sys.executable, "-m", "chessdiff", "rate")
_GLANCE = 0.25  # seconds between looks at the memory, which take about a hundredth of that


class Run(NamedTuple):
    seconds: float
    """By the wall clock."""
    megabytes: float
    """The largest sum of resident memory, in which a page that processes share counts for each of them."""
    output: str


def wall_time(*command):
    """The seconds that a short command takes, with nothing watching it."""
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    _check(command, done.returncode, done.stderr)
    return time.perf_counter() - began


def watched(*command):
    """Run a long command to its end."""
    began, peak = time.perf_counter(), 0
    with TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            root = psutil.Process(process.pid)
            while process.returncode is None:
                peak = max(peak, _resident(root))
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=_GLANCE)
        errors.seek(0)
        _check(command, process.returncode, errors.read())
    return Run(time.perf_counter() - began, peak / 1e6, output)


def _resident(root):
    with suppress(psutil.NoSuchProcess):
        return sum(process.memory_info().rss for process in [root, *root.children(recursive=True)])
    return 0


def _check(command, code, errors):
    if code:
        sys.exit(f"{errors}{' '.join(map(str, command))} ended with code {code}")
