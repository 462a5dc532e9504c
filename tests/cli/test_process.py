"""What only a real process shows: its imports, its workers, signals and pipes."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from chessdiff.rating.stream import CHUNK, POOL_CHUNKS
from tests.clusters import wait_until
from tests.stockfishes import StandIn
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, require

COMMAND = [sys.executable, "-m", "chessdiff", "rate"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def outcomes_in(journal):
    """How many outcomes a journal holds. A live run has it locked, so this reads a copy."""
    with TemporaryDirectory() as folder, suppress(OSError, sqlite3.Error):
        for path in journal.parent.glob(f"{journal.name}*"):
            shutil.copy(path, folder)
        with closing(sqlite3.connect(f"{folder}/{journal.name}")) as database:
            return database.execute("SELECT count(*) FROM outcomes").fetchone()[0]
    return 0


def puzzles(count, every=1):
    """A table in which only every so many rows have moves, as the others cost next to nothing."""
    rows = (f"p{n},{LEGAL_FEN},{'' if n % every else LEGAL_MOVES}\n" for n in range(count))
    return f"id,fen,moves\n{''.join(rows)}".encode()


@contextmanager
def started(*arguments, command=COMMAND):
    # A shell starts a background job with Ctrl-C ignored, and the child would inherit that from these tests.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*command, *arguments], **PIPES, start_new_session=True) as process:
        signal.signal(signal.SIGINT, inherited)
        try:
            yield process
        finally:
            process.kill()


def group_of(process):
    """The command lines of all that is still running of a `started` process and its descendants."""
    require(Path("/proc/self/stat").exists(), "needs /proc")
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, group = (folder / "stat").read_text().rpartition(")")[2].split()[:3]
            if int(group) == process.pid and state != "Z":
                found.append((folder / "cmdline").read_text())
    return found


def assert_ends_quietly(process, code):
    assert (process.wait(timeout=20), process.stderr.read()) == (code, b"")
    wait_until(lambda: not group_of(process), 10)


def test_one_puzzle_imports_nothing_heavy_and_suits_an_ascii_terminal():
    settings = {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    text = f"id,fen,moves\n♞,{LEGAL_FEN},{LEGAL_MOVES}\n".encode()
    result = subprocess.run(
        [*COMMAND, "-"], input=text, capture_output=True, env=os.environ | settings, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {
        "torch",
        "onnx",
        "pyarrow",
        "openpyxl",
        "jinja2",
        "requests",
        "scipy",
        "chess.engine",
    }
    assert b"\\u265e" in result.stdout


def test_workers_change_nothing():
    text = puzzles(CHUNK * POOL_CHUNKS + 1, every=100)
    one, two = (
        subprocess.run([*COMMAND, "-", "--format=csv", f"--workers={count}"], input=text, capture_output=True)
        for count in (1, 2)
    )
    assert (one.returncode, one.stdout, one.stderr) == (two.returncode, two.stdout, two.stderr)
    assert one.stderr.endswith(b"21 rated, 2,028 failed\n")


@posix
def test_a_closed_pipe_ends_quietly():
    with started("-") as process:
        process.stdout.close()
        process.stdin.write(puzzles(1))
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_only_the_finished_work_and_says_how_to_resume(tmp_path, number):
    with started("-", "--workers=1", "-o", tmp_path / "out.csv") as process:
        process.stdin.write(puzzles(6000, every=1000))
        process.stdin.flush()
        wait_until(lambda: outcomes_in(tmp_path / ".out.csv.resume"))
        process.send_signal(number)
        assert process.wait(timeout=60) == 128 + number
        [line] = process.stderr.read().splitlines()
    assert line.endswith(b"with --resume.")
    assert [path.name for path in tmp_path.iterdir()] == [".out.csv.resume"]


@posix
@pytest.mark.parametrize(("workers", "send"), [(1, "killpg"), (2, "killpg"), (2, "kill")])
def test_ctrl_c_ends_searches_that_would_go_on(tmp_path, workers, send):
    engine = StandIn(tmp_path, faults="hang " * workers)
    mine = [*COMMAND[:-1], "mine", ROOT / "examples/games.pgn"]
    with started(f"--workers={workers}", "--stockfish", engine.path, command=mine) as process:
        wait_until(lambda: not (tmp_path / "faults").read_text())
        getattr(os, send)(process.pid, signal.SIGINT)  # a terminal signals the whole group
        assert_ends_quietly(process, 130)
    assert not engine.running()


@posix
def test_ctrl_c_is_quiet_while_workers_start(tmp_path):
    (tmp_path / "in.csv").write_bytes(puzzles(CHUNK * POOL_CHUNKS * 4))
    with started(tmp_path / "in.csv", "--workers=2") as process:
        wait_until(lambda: sum("spawn_main" in line for line in group_of(process)) == 2)
        os.killpg(process.pid, signal.SIGINT)
        assert_ends_quietly(process, 130)


@posix
def test_a_closed_pipe_ends_the_workers(tmp_path):
    (tmp_path / "in.csv").write_bytes(puzzles(CHUNK * POOL_CHUNKS * 4, every=50))
    with started(tmp_path / "in.csv", "--workers=2", "--format=csv") as process:
        process.stdout.readline()
        assert sum("spawn_main" in line for line in group_of(process)) == 2
        process.stdout.close()
        assert_ends_quietly(process, 141)


@posix
def test_workers_do_not_outlive_a_killed_parent(tmp_path):
    with started("-", "--workers=2", "-o", tmp_path / "out.csv") as process:
        process.stdin.write(puzzles(CHUNK * POOL_CHUNKS * 2, every=1000))
        process.stdin.flush()
        wait_until(lambda: outcomes_in(tmp_path / ".out.csv.resume"))
        assert sum("spawn_main" in line for line in group_of(process)) == 2
        process.kill()
        wait_until(lambda: not group_of(process), 60)
