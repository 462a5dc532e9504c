"""One `Rater` where servers put it: in threads, across a fork, and in a read-only, offline container."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from chessdiff import Rater
from tests.support import ROOT, random_puzzles, shared

_FORKING_SERVER = """
import os, signal, sys
from chessdiff import Rater
from tests.support import random_puzzles
puzzles = random_puzzles(8)
raters = [Rater.load(sys.argv[1], threads=threads) for threads in (1, 2, 2, 2)]
used_in_the_child_too = raters[:3]  # the third first rates there, and the fourth never does
expected = [round(one.rating) for one in raters[0].rate(puzzles)]
def serve(raters):
    for rater in raters:
        assert all(abs(one.rating - its) <= 1 for one, its in zip(rater.rate(puzzles), expected, strict=True))
serve([raters[1], raters[3]])
for _ in range(2):
    if os.fork() == 0:
        signal.alarm(60)
        serve(used_in_the_child_too)
        sys.exit()  # which frees every session
serve(raters)
assert [os.wait()[1], os.wait()[1]] == [0, 0]
serve(raters)
"""

_LOCKED_DOWN = """
import os, sys
def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and isinstance(arguments[0], str)
    if writes or event.startswith(("socket.", "os.mkdir", "tempfile.")):
        print(event, arguments, file=sys.stderr)
        raise PermissionError(event)
sys.addaudithook(refuse)
from chessdiff.cli.main import main
main()
"""


def assert_serves_across_a_fork(model):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    subprocess.run([sys.executable, "-c", _FORKING_SERVER, model], cwd=ROOT, check=True)


def test_threads_that_share_a_rater_get_their_own_results():
    rater, puzzles = Rater.load(threads=2), random_puzzles(48)
    batches = [puzzles[start::6] for start in range(6)] * 3
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(rater.rate, batches))
    assert together == [rater.rate(batch) for batch in batches[:6]] * 3


def test_a_forking_server_may_load_and_rate_first():
    assert_serves_across_a_fork("lite")


@pytest.mark.parametrize("model", ["lite", "best"])
def test_rating_writes_no_file_and_opens_no_socket(tmp_path, model):
    """The hook refuses Python, even for root, and the empty folder shows what native code would write."""
    places = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "CHESSDIFF_CACHE"], str(tmp_path))
    environment = os.environ | places
    for quietens_onnxruntime in ("ORT_DISABLE_TELEMETRY", "CI"):
        environment.pop(quietens_onnxruntime, None)
    arguments = ["rate", ROOT / "examples/puzzles.pgn", "--format=ints", "--model", model]
    arguments += ["--nets", shared("nets")] if model == "best" else []
    result = subprocess.run(
        [sys.executable, "-B", "-c", _LOCKED_DOWN, *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert min(map(int, result.stdout.split())) > 0
    assert not list(tmp_path.iterdir())
