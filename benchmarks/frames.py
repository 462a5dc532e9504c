"""Time `Rater.rate_table` on each kind of frame, against `chessdiff rate` on the same rows.

    python benchmarks/frames.py PUZZLES.parquet [--puzzles 20000] [--workers 1] [--turns 3]

The command writes CSV to nowhere, and its time on one row is taken off, so that neither side pays for a
start. The kinds take turns, and the median is shown.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pyarrow import parquet

from chessdiff import Rater


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(path, workers):
    words = [sys.executable, "-m", "chessdiff", "rate", path, "--format=csv", f"--workers={workers}"]
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


def main() -> None:
    import datasets  # here, since each worker imports this file again
    import polars

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--puzzles", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()

    table, rater = parquet.read_table(args.file).slice(0, args.puzzles), Rater.load()
    frames = {
        "pandas": table.to_pandas(),
        "polars": polars.from_arrow(table),
        "Arrow": table,
        "datasets": datasets.Dataset(table),
        "A list of dicts": table.to_pylist(),
    }
    rater.rate_table(table.slice(0, 1))
    with TemporaryDirectory() as folder:
        parquet.write_table(table, whole := Path(folder, "whole.parquet"))
        parquet.write_table(table.slice(0, 1), one := Path(folder, "one.parquet"))
        jobs = {"start": partial(command, one, 1), "The command": partial(command, whole, args.workers)}
        jobs |= {
            kind: partial(rater.rate_table, frame, workers=args.workers) for kind, frame in frames.items()
        }
        turns = [[seconds(job) for job in jobs.values()] for _ in range(args.turns)]
    times = dict(zip(jobs, map(median, zip(*turns, strict=True)), strict=True))
    times["The command"] -= times.pop("start")
    print(f"| {len(table):,} puzzles, {args.workers} worker(s) | Puzzles a second | Share of the command's |")
    print("|---|---|---|")
    for kind, taken in times.items():
        print(f"| {kind} | {len(table) / taken:,.0f} | {times['The command'] / taken:.2f} |")


if __name__ == "__main__":
    main()
