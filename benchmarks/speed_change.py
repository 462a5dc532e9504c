"""Another checkout against this one, side by side. Both rate with the other's bundles, unless --own-weights.

    git worktree add ../before COMMIT
    python benchmarks/speed_change.py ../before PUZZLES

It compares throughput, one puzzle alone, cold start, and the rows written. See docs/speed.md.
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
MEASURES = {"Puzzles per CPU-second": ",.0f", "Single calls per second": ".1f", "Cold start, s": ".3f"}
ALONE = """
import statistics, sys, time
from chessdiff import Rater, read_puzzles

rater, waits = Rater.load(sys.argv[1]), []
for puzzle in read_puzzles(sys.argv[2]):
    began = time.perf_counter()
    rater.rate([puzzle])
    waits.append(time.perf_counter() - began)
    if sum(waits) > float(sys.argv[3]) or len(waits) == 300:
        break
print(1 / statistics.median(waits))
"""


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


def alone(checkout, bundle, table, seconds):
    """How many calls with one puzzle a loaded rater answers in a second, at their median time."""
    use(checkout)
    return float(watched(sys.executable, "-c", ALONE, bundle, table, str(seconds)).output)


def cold_start(checkout, bundle, puzzle):
    use(checkout)
    return wall_time(*RATE, "--fen", puzzle.fen, "--moves", puzzle.uci, "--model", bundle)


def compare(model, checkouts, table, puzzle, arguments):
    """A row of the table. The checkouts take turns, so that a busy machine slows both alike."""
    pairs = [(one, (one if arguments.own_weights else checkouts[0]) / "weights" / model) for one in checkouts]
    rounds, seconds = range(arguments.rounds), arguments.seconds
    starts = [[cold_start(*pair, puzzle) for pair in pairs] for _ in range(3 * arguments.rounds + 1)]
    turns = [[turn(*pair, table, seconds) for pair in pairs] for _ in rounds]
    rates = [[rate for rate, _ in both] for both in turns]
    calls = [[alone(*pair, table, seconds) for pair in pairs] for _ in rounds]
    cells = [f"`{model}`"]
    measured = rates, calls, starts[1:]  # the first start compiles
    for figures, form in zip(measured, MEASURES.values(), strict=True):
        before, now = map(median, zip(*figures, strict=True))
        cells += [f"{before:{form}}", f"{now:{form}}", f"{now / before:.3f}"]
    same = [old == new for old, new in zip(*(rows for _, rows in turns[0]), strict=False)]
    return f"| {' | '.join(cells)} | {sum(same):,} of {len(same):,} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("puzzles", nargs="?", default=ROOT / "examples/generated.csv")
    parser.add_argument("--model", action="append", help="a folder in its weights/ (default: lite and best)")
    parser.add_argument("--own-weights", action="store_true", help="each checkout rates with its own bundles")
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
        print("| Bundle |", *(f"{measure}, before | Now | × |" for measure in MEASURES), "Same rows |")
        print("|---" * (2 + 3 * len(MEASURES)) + "|")
        for model in arguments.model or ["lite", "best"]:
            print(
                compare(model, (arguments.checkout.resolve(), ROOT), table, puzzles[0], arguments), flush=True
            )


if __name__ == "__main__":
    main()
