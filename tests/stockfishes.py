"""The real Stockfish where it is installed, and a stand-in that fails on request."""

import os
import sys

import pytest

from chessdiff.engines.stockfish import Stockfish, find_stockfish
from chessdiff.errors import EngineError
from tests.support import require

_STAND_IN = """#!{python} -IS
import os, sys, time

def take_fault():
    with open({faults!r}, "r+") as file:
        first, _, rest = file.read().partition(" ")
        file.seek(0)
        file.truncate()
        file.write(rest)
    return first

with open({pids!r}, "a") as file:
    print(os.getpid(), file=file)
for line in sys.stdin:
    if line.strip() == "uci":
        print("id name {name}\\noption name MultiPV type spin default 1 min 1 max 9\\nuciok", flush=True)
    elif line.strip() == "isready":
        print("readyok", flush=True)
    elif line.startswith("go"):
        fault = take_fault()
        if fault == "crash":
            os._exit(1)
        if fault == "hang":
            time.sleep(60)
        print({answer!r}, flush=True)
"""

_INFLATED = """#!{python} -IS
import re, subprocess

for line in subprocess.Popen([{path!r}], stdout=subprocess.PIPE, text=True).stdout:
    line = re.sub("^id name .*", "id name {name}", line)
    print(re.sub(r" cp (-?\\d+)", lambda cp: " cp %d" % (int(cp[1]) * {factor}), line), end="", flush=True)
"""


def inflated(folder, path, name, factor):
    """The real engine under another name, with all its scores multiplied."""
    if os.name != "posix":
        pytest.skip("the stand-in engine is a script")
    script = folder / "inflated"
    script.write_text(_INFLATED.format(python=sys.executable, path=str(path), name=name, factor=factor))
    script.chmod(0o755)
    return script


def real_stockfish(**options):
    try:
        path = find_stockfish()
    except EngineError:
        path = None
    require(path, "needs Stockfish")
    return Stockfish(path, **options)


class StandIn:
    """A UCI program that gives every search one answer, after crashing or hanging as `faults` says."""

    def __init__(self, folder, *, name="Stockfish 15", faults="", infos=("score cp 100 pv e2e4",)):
        if os.name != "posix":
            pytest.skip("the stand-in engine is a script")
        self.path, self._pids = folder / "stockfish", folder / "pids"
        (folder / "faults").write_text(faults)
        answer = "".join(f"info {info}\n" for info in infos) + "bestmove (none)"
        places = {"faults": str(folder / "faults"), "pids": str(self._pids)}
        self.path.write_text(_STAND_IN.format(python=sys.executable, name=name, answer=answer, **places))
        self.path.chmod(0o755)

    def started(self):
        return [int(pid) for pid in self._pids.read_text().split()]

    def running(self):
        return [pid for pid in self.started() if _exists(pid)]


def _exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
