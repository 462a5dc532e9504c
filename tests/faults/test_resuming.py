"""`rate` and `mine`, stopped in every way, keep their work and end in the bytes of an unbroken run."""

import errno
import os
import pickle
import re
import shutil
import signal
import sqlite3
import subprocess
import tracemalloc
import zlib
from contextlib import closing
from itertools import count
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from chessdiff._runtime import journal as journals
from chessdiff._runtime.files import shipped
from chessdiff.cli.main import app
from chessdiff.rating.rater import Rater
from chessdiff.rating.stream import CHUNK, POOL_CHUNKS
from tests.cli.test_process import COMMAND, group_of, outcomes_in, posix, puzzles, started
from tests.clusters import wait_until
from tests.faults.victims import full_disk
from tests.stockfishes import real_stockfish
from tests.support import ROOT, random_puzzles, require

ADVICE = "run the same command with --resume"
ROWS = [
    f"p{n},{one.setup.fen},{one.setup.move} {one.uci},note {n}" for n, one in enumerate(random_puzzles(11))
]
TABLE = "\n".join(["id,fen,moves,note", ROWS[0], "bad,8/8/8,e4,", *ROWS[1:], ""])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("chessdiff.cli.rate.CHUNK", 4)
    (tmp_path / "in.csv").write_text(TABLE)
    return tmp_path


def run(*arguments, stop_at=None, **settings):
    """A command's outcome, with the number of `batches` that it rated. Ctrl-C comes at batch `stop_at`."""
    numbers, rate = count(), Rater.rate

    def counted(rater, puzzles):
        if next(numbers) == stop_at:
            raise KeyboardInterrupt
        return rate(rater, puzzles)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rater, "rate", counted)
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--workers=1"], catch_exceptions=False, **settings
        )
    result.batches = next(numbers)
    return result


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--format={format}" for format in ("table", "jsonl", "pgn", "html", "play", "worksheet")),
        "--format=csv --keep-columns --sort",
        "--format=ints --count=3 --rating=0-",
    ],
)
def test_every_format_ends_in_the_same_bytes_and_summary(folder, flags):
    command = ["rate", "in.csv", "-o", "out", *flags.split()]
    unbroken, whole = run(*command), (folder / "out").read_bytes()
    (folder / "out").write_text("old")
    stopped = run(*command, stop_at=2)
    assert (stopped.exit_code, (folder / "out").read_text()) == (130, "old")
    assert ADVICE in stopped.stderr
    resumed = run(*command, "--resume")
    assert (resumed.exit_code, resumed.stderr, resumed.batches) == (1, unbroken.stderr, unbroken.batches - 2)
    assert ((folder / "out").read_bytes(), names(folder)) == (whole, ["in.csv", "out"])


def test_solving_resumes(folder, monkeypatch):
    real_stockfish().close()
    monkeypatch.setattr("chessdiff.cli.rate._SOLVING_CHUNK", 1)
    (folder / "in.csv").write_text("fen\n6k1/5ppp/8/8/8/8/8/R3K3 w - -\n7k/6pp/8/8/8/8/8/1R2K3 w - -\n")
    command = ["rate", "in.csv", "--solve", "-o", "out.pgn"]
    assert run(*command, stop_at=1).exit_code == 130
    assert run(*command, "--resume").batches == 1
    resumed = (folder / "out.pgn").read_text()
    run(*command)
    assert (resumed.count("#"), resumed) == (2, (folder / "out.pgn").read_text())


def test_a_run_stopped_twice_resumes(folder):
    command = ["rate", "in.csv", "-o", "out.csv"]
    run(*command, stop_at=1)
    assert run(*command, "--resume", stop_at=1).exit_code == 130
    assert run(*command, "--resume").batches == 1
    assert (folder / "out.csv").read_text() == run("rate", "in.csv", "--format=csv").stdout


@pytest.mark.parametrize("note", ["\\ud800", "x" * 100_000], ids=["half a character", "a long run"])
def test_any_text_is_stored(folder, note):
    _, fen, moves, _ = ROWS[0].split(",")
    (folder / "in.jsonl").write_text(f'{{"fen": "{fen}", "moves": "{moves}", "note": "{note}"}}\n' * 5)
    command = ["rate", "in.jsonl", "--keep-columns", "--format=jsonl"]
    run(*command, "-o", "out", stop_at=1)
    assert run(*command, "-o", "out", "--resume").batches == 1
    assert (folder / "out").read_text() == run(*command).stdout


@pytest.mark.parametrize(
    ("flags", "stop_at", "code"),
    [("--sort", None, 1), ("--sort", 1, 130), ("--title=typo", None, 2), ("--model=typo", None, 2)],
)
def test_another_job_leaves_the_stopped_one_s_work(folder, flags, stop_at, code):
    command = ["rate", "in.csv", "-o", "out.csv"]
    run(*command, stop_at=2)
    other = run(*command, flags, stop_at=stop_at)
    assert (other.exit_code, "add --resume" in other.stderr) == (code, False)
    assert ("in which --sort was different, is kept" in other.stderr) == (flags == "--sort")
    assert run(*command, "--resume").batches == 1
    if stop_at:
        assert run(*command, flags, "--resume").batches == 2
    assert names(folder) == ["in.csv", "out.csv"]


def test_other_records_on_standard_input_are_another_job():
    command = ["rate", "-", "-o", "out.csv"]
    run(*command, stop_at=2, input=TABLE)
    assert "is kept" in run(*command, input=TABLE.replace("p0,", "q0,")).stderr
    assert run(*command, "--resume", input=TABLE).batches == 1


@posix
def test_a_live_run_s_output_is_refused_and_its_work_left(folder):
    text = puzzles(CHUNK * 8)
    with started("-", "-o", "out.csv", "--workers=1") as process:
        process.stdin.write(text)
        process.stdin.flush()
        wait_until(lambda: outcomes_in(folder / ".out.csv.resume"))
        second = run("rate", "in.csv", "-o", "out.csv")
        assert (second.exit_code, "another run is writing" in second.stderr) == (2, True)
        assert outcomes_in(folder / ".out.csv.resume")
        process.communicate()
    assert len((folder / "out.csv").read_text().splitlines()) == CHUNK * 8 + 1


def test_forgetting_the_flag_does_not_cost_the_work_at_once():
    command = ["rate", "in.csv", "-o", "out.csv"]
    run(*command, stop_at=2)
    assert "add --resume" in run(*command, stop_at=1).stderr
    assert run(*command, "--resume").batches == 1


@pytest.mark.parametrize(
    ("flags", "text", "cause"),
    [
        (["--sort"], TABLE, "--sort has changed"),
        (["--theme=fork"], TABLE, "--theme has changed"),
        (["--language=en"], TABLE, "--language has changed"),
        (["--model=lite", "--model=lite"], TABLE, "the model has changed"),
        ([], TABLE.replace("note 10", "note 99"), "the input in.csv has changed"),
    ],
    ids=["sort", "theme", "language", "model", "input"],
)
def test_a_changed_job_is_refused_and_the_work_kept(folder, flags, text, cause):
    command = ["rate", "in.csv", "-o", "out.csv"]
    run(*command, stop_at=1)
    (folder / "in.csv").write_text(text)
    refused = run(*command, *flags, "--resume")
    assert (refused.exit_code, len(refused.stderr.splitlines())) == (2, 1)
    assert f"error: cannot resume: {cause}" in refused.stderr
    (folder / "in.csv").write_text(TABLE)
    shutil.copytree(shipped("weights") / "lite", folder / "moved")
    assert run(*command, "--model=moved", "--no-download", "--resume").batches == 2


def test_standard_input_resumes_if_its_finished_part_is_the_same():
    command = ["rate", "-", "-o", "out.csv", "--resume"]
    assert "no stopped run" in run(*command, stop_at=2, input=TABLE).stderr
    for other in TABLE.replace("p5,", "q5,"), TABLE[: TABLE.index("p3,")]:
        assert "the input has changed" in run(*command, input=other).stderr
    assert run(*command, input=TABLE).batches == 1


def test_resuming_needs_a_file():
    assert "needs the -o" in run("rate", "in.csv", "--resume").stderr


@pytest.mark.parametrize("room", [40_000, 70_000])
def test_a_full_disk_is_one_error_and_keeps_what_fitted(folder, monkeypatch, room):
    monkeypatch.setattr("chessdiff.cli.rate.CHUNK", 1)
    command = ["rate", "in.csv", "-o", "out.jsonl"]
    with full_disk(room):
        stopped = run(*command)
    error, advice = stopped.stderr.splitlines()
    assert (stopped.exit_code, "the disk may be full" in error, ADVICE in advice) == (2, True, True)
    assert run(*command, "--resume").batches <= 12 - stopped.batches + 1 < 12
    assert (folder / "out.jsonl").read_text() == run("rate", "in.csv", "--format=jsonl").stdout


def altered(statement, *values):
    def alter(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement, values)

    return alter


def replaced(content):
    return altered("UPDATE outcomes SET content = ?", content)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("trapped",)


DAMAGE = {
    "a pickle": lambda path: path.write_bytes(pickle.dumps(Trap())),
    "cut short": lambda path: os.truncate(path, 5000),
    "a newer version": altered("PRAGMA user_version = 99"),
    "a trigger": altered("CREATE TRIGGER t AFTER INSERT ON outcomes BEGIN DELETE FROM jobs; END"),
    "a bad description": altered("UPDATE jobs SET description = '[1]'"),
    "a pickled outcome": replaced(zlib.compress(pickle.dumps(Trap()))),
    "an outcome of another kind": replaced(zlib.compress(b'[{"rating": "__class__"}]')),
    "an outcome cut short": altered("UPDATE outcomes SET content = substr(content, 1, length(content) - 2)"),
    "an outcome that is a bomb": lambda path: replaced(zlib.compress(b" " * 10**8 + b"[]"))(path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_crafted_journal_is_refused_and_runs_nothing(folder, damage):
    command, journal = ["rate", "in.csv", "-o", "out.csv"], folder / ".out.csv.resume"
    run(*command, stop_at=1)
    DAMAGE[damage](journal)
    tracemalloc.start()
    refused, (_, peak) = run(*command, "--resume"), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (refused.exit_code, len(refused.stderr.splitlines())) == (2, 1)
    assert ".out.csv.resume is damaged" in refused.stderr
    assert (peak < 50e6, names(folder)) == (True, [".out.csv.resume", "in.csv"])
    journal.unlink()
    assert run(*command).exit_code == 1


@posix
def test_another_user_s_journal_and_a_link_are_refused(folder, monkeypatch):
    command, journal = ["rate", "in.csv", "-o", "out.csv"], folder / ".out.csv.resume"
    run(*command, stop_at=1)
    before = journal.read_bytes()
    assert journal.stat().st_mode & 0o077 == 0
    with monkeypatch.context() as patch:
        patch.setattr(journals, "_owner_of_new_files", lambda _: os.getuid() + 1)
        for flags in [], ["--resume"]:
            assert "is another user's stopped run" in run(*command, *flags).stderr
    journal.symlink_to(journal.rename("elsewhere").absolute())
    assert "is not a plain file" in run(*command, "--resume").stderr
    assert journal.read_bytes() == before


@posix
@pytest.mark.parametrize("victim", ["rate", "a worker"])
def test_kill_9(folder, monkeypatch, victim):
    monkeypatch.setattr("chessdiff.cli.rate.CHUNK", CHUNK)
    text, workers = puzzles(CHUNK * POOL_CHUNKS * 3, every=200), 1 if victim == "rate" else 2
    with started("-", "-o", "out.csv", f"--workers={workers}") as process:
        process.stdin.write(text[: len(text) * 2 // 3])
        process.stdin.flush()
        wait_until(lambda: outcomes_in(folder / ".out.csv.resume") >= 2)
        if victim == "rate":
            process.kill()
            process.wait()
        else:
            children = psutil.Process(process.pid).children()
            next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
            wait_until(lambda: not any("spawn_main" in line for line in group_of(process)))
            error, advice = process.communicate(text[len(text) * 2 // 3 :])[1].decode().splitlines()
            assert (process.returncode, "a worker was killed" in error, ADVICE in advice) == (2, True, True)
    kept = outcomes_in(folder / ".out.csv.resume")
    resumed, unbroken = (
        run("rate", "-", "-o", "out.csv", "--resume", input=text),
        run("rate", "-", "--format=csv", input=text),
    )
    assert (resumed.batches, resumed.stderr) == (unbroken.batches - kept, unbroken.stderr)
    assert ((folder / "out.csv").read_text(), names(folder)) == (unbroken.stdout, ["in.csv", "out.csv"])


@posix
def test_mine_killed_ends_with_the_same_file_and_totals(folder):
    real_stockfish().close()
    flags = [ROOT / "examples/games.pgn", "--nodes=2000", "--no-cache", "-o", "out.pgn", "--sort"]
    with started(*flags, "--workers=1", command=[*COMMAND[:-1], "mine"]) as process:
        wait_until(lambda: outcomes_in(folder / ".out.pgn.resume") >= 1)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (folder / "out.pgn").exists()
    resumed, text = run("mine", *flags, "--resume"), (folder / "out.pgn").read_text()
    unbroken = run("mine", *flags)
    assert "ChessdiffRating" in text
    assert (text, names(folder)) == ((folder / "out.pgn").read_text(), ["in.csv", "out.pgn"])
    without_pace = [re.sub(r" \([^()]* a minute\)", "", one.stderr) for one in (resumed, unbroken)]
    assert without_pace[0] == without_pace[1] != ""


@pytest.mark.parametrize("arguments", [["rate", "in.csv"], ["nets", "list"], ["--version"]])
def test_a_full_disk_on_standard_output_is_one_line(monkeypatch, folder, arguments):
    require(Path("/dev/full").exists(), "needs /dev/full")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (folder / "in.csv").write_bytes(puzzles(1))
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*COMMAND[:-1], *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    told = [line for line in result.stderr.splitlines() if "folder" not in line and "Nets in" not in line]
    assert (result.returncode, told) == (2, [f"error: standard output: {os.strerror(errno.ENOSPC)}"])
