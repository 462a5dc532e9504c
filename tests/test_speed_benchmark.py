"""The speed benchmark runs, and its figures hang together. No time is held to a limit."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT, shared


def benchmark(*options, **environment):
    """The rows of each table that it prints, by their headings."""
    command = [sys.executable, ROOT / "benchmarks/speed.py", "--model=lite", "--seconds=0.01", "--rounds=1"]
    output = subprocess.check_output([*command, *options], encoding="utf-8", env=os.environ | environment)
    tables = []
    for block in output.split("\n\n"):
        if block.startswith("|"):
            heads, _, *rows = (
                [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
            )
            tables.append([dict(zip(heads, row, strict=True)) for row in rows])
    return tables


def number(cell):
    return float(cell.replace(",", "").removesuffix("%"))


def test_throughput_is_set_against_the_baseline_and_shared_among_the_stages():
    [[baseline, lite]] = benchmark("--only=throughput", CHESSDIFF_NETS=str(shared("nets")))
    ratio = number(lite["Puzzles/s"]) / number(baseline["Puzzles/s"])
    assert number(lite["× baseline"]) == pytest.approx(ratio, rel=0.05)
    assert number(baseline["Nets"]) > number(lite["Nets"]) == 0
    assert all(number(lite[stage]) > 0 for stage in ("Read and check", "Encode", "Model"))
    assert sum(number(cell) for cell in lite.values() if "%" in cell) == pytest.approx(100, abs=3)


def test_start_up_batches_and_workers():
    [_, startup], [batches], [workers] = benchmark("--only=startup", "--only=batches", "--only=workers")
    assert number(startup["Latency, ms"]) > 0
    assert max(number(batches[way]) for way in ("Alone", "In sevens", "Shuffled")) <= 1
    assert number(workers["Largest change, points"]) <= 1


def test_streaming():
    [rows] = benchmark("--streaming", "10", "100")
    assert [row["Puzzles"] for row in rows] == ["10", "100"]
    assert all(number(row["Peak MB"]) > 0 for row in rows)


def test_a_checkout_against_itself_writes_the_same_rows():
    script = [sys.executable, ROOT / "benchmarks/speed_change.py", ROOT, "--model=lite"]
    output = subprocess.check_output([*script, "--seconds=0.01", "--rounds=1"], encoding="utf-8")
    _, before, now, ratio, *_, same = (cell.strip() for cell in output.splitlines()[-1].split("|")[1:-1])
    assert number(ratio) == pytest.approx(number(now) / number(before), rel=0.05)
    equal, compared = same.split(" of ")
    assert number(equal) == number(compared) > 0
