"""Another checkout's code against this one's, side by side, both rating with the other checkout's bundles.

    git worktree add ../before COMMIT
    python benchmarks/speed_change.py ../before PUZZLES

It compares throughput, cold start, and the rows written. See docs/speed.md.
"""

import argparse
import csv
import json
import os
import sys
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from speed_runs import RATE, wall_time, watched

from chessdiff import read_puzzles

ROOT = Path(__file__).resolve().parents[1]
ROWS = 20_000
COMPARED = ("fen", "moves", "rating", "low", "high", "chances", "error")
HEADS = "| Bundle | Puzzles per CPU-second, before | Now | × | Cold start, s, before | Now | × | Same rows |"


def use(checkout):
    """Have the commands that follow import that checkout's code."""
    os.environ["PYTHONPATH"] = str(checkout / "src")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled


def turn(checkout, bundle, table, seconds):
    """Puzzles per CPU-second from CSV to CSV, by the checkout's own benchmark, and the rows that it wrote."""
    use(checkout)
    rated = table.with_name("rated.csv")
    run = watched(sys.executable, checkout / "benchmarks/speed_stages.py", bundle, table, rated, str(seconds))
    report = json.loads(run.output)
    with rated.open(encoding="utf-8-sig", newline="") as file:
        rows = [[row[name] for name in COMPARED] for row in csv.DictReader(file)]
    return report["puzzles"] / sum(report["seconds"].values()), rows


def cold_start(checkout, bundle, puzzle):
    use(checkout)
    return wall_time(*RATE, "--fen", puzzle.fen, "--moves", puzzle.uci, "--model", bundle)


def compare(model, checkouts, table, puzzle, arguments):
    """A row of the table. The checkouts take turns, so that a busy machine slows both alike."""
    bundle = checkouts[0] / "weights" / model
    starts = [[cold_start(one, bundle, puzzle) for one in checkouts] for _ in range(3 * arguments.rounds + 1)]
    turns = [
        [turn(one, bundle, table, arguments.seconds) for one in checkouts] for _ in range(arguments.rounds)
    ]
    rate, new_rate = (median(rate for rate, _ in own) for own in zip(*turns, strict=True))
    start, new_start = map(median, zip(*starts[1:], strict=True))  # the first turn compiles
    same = [old == new for old, new in zip(*(rows for _, rows in turns[0]), strict=False)]
    rates = f"{rate:,.0f} | {new_rate:,.0f} | {new_rate / rate:.3f}"
    seconds = f"{start:.3f} | {new_start:.3f} | {new_start / start:.3f}"
    return f"| `{model}` | {rates} | {seconds} | {sum(same):,} of {len(same):,} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("puzzles", nargs="?", default=ROOT / "examples/generated.csv")
    parser.add_argument("--model", action="append", help="a folder in its weights/ (default: lite and best)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a turn (default: 3)")
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each takes (default: 5)")
    arguments = parser.parse_args()
    puzzles = list(islice(read_puzzles(arguments.puzzles), ROWS))

    with TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = scratch
        table = Path(scratch) / "puzzles.csv"
        rows = [f"p{n},{one.fen},{one.uci}\n" for n, one in zip(range(ROWS), cycle(puzzles))]
        table.write_text("PuzzleId,FEN,Moves\n" + "".join(rows), encoding="utf-8")
        print(HEADS)
        print("|---" * 8 + "|")
        for model in arguments.model or ["lite", "best"]:
            print(
                compare(model, (arguments.checkout.resolve(), ROOT), table, puzzles[0], arguments), flush=True
            )


if __name__ == "__main__":
    main()
