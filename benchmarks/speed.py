"""How fast chessdiff rates, from a file to ratings, against the embedding paper's way. See docs/speed.md."""

import argparse
import csv
import json
import os
import platform
import random
import sys
import time
from collections import Counter
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from speed_runs import RATE, wall_time, watched
from speed_stages import BASELINE, STAGES

from chessdiff import ChessdiffError, Rater, read_puzzles
from chessdiff._runtime.parallel import usable_cores
from chessdiff.formats.reading import read_entries
from chessdiff.rating.stream import CHUNK, POOL_CHUNKS

HERE = Path(__file__).resolve().parent
IMPORTS = "import onnxruntime, chess"
SECTIONS = ("throughput", "startup", "batches", "workers")
MOST_ROWS = 50_000


class Benchmark:
    """Each section yields a table's heading, then its rows."""

    def __init__(self, arguments, scratch):
        self.models = arguments.model or ["lite", "best"]
        self.seconds, self.rounds, self.scratch = arguments.seconds, arguments.rounds, scratch
        self.rows = [(one.fen, one.moves) for one in islice(read_entries(arguments.puzzles), MOST_ROWS)]

    def throughput(self):
        """Puzzles per CPU-second on one thread, and each stage's share of the time"""
        yield "Model", "Puzzles/s", "Slowest to fastest turn", "× baseline", *STAGES, "Peak MB"
        # They take turns, so that a busy machine slows them all alike.
        turns = {model: [] for model in (BASELINE, *self.models)}
        for _ in range(self.rounds):
            for model, own in turns.items():
                own.append(self._turn(model, self.seconds))
        baseline = median(rate for rate, _, _ in turns[BASELINE])
        for model, own in turns.items():
            rates, stages, megabytes = zip(*own, strict=True)
            seconds = sum(stages, Counter())
            yield (
                model,
                f"{median(rates):,.1f}",
                f"{min(rates):,.0f} to {max(rates):,.0f}",
                f"{median(rates) / baseline:.1f}",
                *(f"{seconds[stage] / seconds.total():.0%}" for stage in STAGES),
                f"{max(megabytes):,.0f}",
            )

    def startup(self):
        """One puzzle: the whole command from a cold start, and a call to a rater that is loaded"""
        yield "Command", "Cold start, s", "× the imports", "Latency, ms"
        one = self.puzzles[0]
        commands = {IMPORTS: (sys.executable, "-c", IMPORTS)}
        commands |= {
            name: (*RATE, "--fen", one.fen, "--moves", one.uci, "--model", name) for name in self.models
        }
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the first turn compiles, as installing would
        turns = [[wall_time(*command) for command in commands.values()] for _ in range(3 * self.rounds + 1)]
        imports, *starts = np.median(turns[1:], axis=0)
        yield f"`{IMPORTS}`", f"{imports:.2f}", "1.0", ""
        for model, start in zip(self.models, starts, strict=True):
            rater, waits = Rater.load(model), []
            for puzzle in self.puzzles:
                began = time.perf_counter()
                rater.rate([puzzle])
                waits.append(time.perf_counter() - began)
            yield model, f"{start:.2f}", f"{start / imports:.1f}", f"{1000 * median(waits):.1f}"

    def batches(self):
        """The largest change in a rating, in points, from its value in one long list"""
        yield "Model", "Puzzles", "Alone", "In sevens", "Shuffled"
        places = list(range(len(self.puzzles)))
        shuffled = random.Random(0).sample(places, len(places))
        for model in self.models:
            rater = Rater.load(model)
            usual = self._rated(rater, places, len(places))
            others = (self._rated(rater, *way) for way in ((places, 1), (places, 7), (shuffled, len(places))))
            yield model, len(places), *(f"{np.abs(other - usual).max():.4f}" for other in others)

    def workers(self):
        """Two workers against one, by the wall clock of the whole command"""
        yield (
            "Model",
            "Puzzles",
            "One, s",
            "Two, s",
            "Speed-up",
            "Peak MB, one and two",
            "Largest change, points",
        )
        for model in self.models:
            rate, _, _ = self._turn(model, self.seconds / 4)
            count = max(round(10 * self.seconds * rate), CHUNK * POOL_CHUNKS)  # fewer would start no workers
            runs, ratings = [], []
            for workers in 1, 2:
                runs.append(self._command(model, count, f"--workers={workers}"))
                with (self.scratch / "rated.csv").open(encoding="utf-8") as file:
                    ratings.append(np.array([int(row["rating"]) for row in csv.DictReader(file)]))
            one, two = runs
            yield (
                model,
                f"{count:,}",
                f"{one.seconds:.1f}",
                f"{two.seconds:.1f}",
                f"{one.seconds / two.seconds:.2f}",
                f"{one.megabytes:,.0f} and {two.megabytes:,.0f}",
                np.abs(ratings[0] - ratings[1]).max(),
            )

    def streaming(self, counts):
        """Longer and longer files, with a worker for each core"""
        yield "Model", "Puzzles", "Seconds", "× the first", "Peak MB"
        first = None
        for count in counts:
            run = self._command(self.models[0], count)
            first = first or run
            growth = run.seconds / first.seconds
            yield self.models[0], f"{count:,}", f"{run.seconds:.1f}", f"{growth:.1f}", f"{run.megabytes:,.0f}"

    @cached_property
    def puzzles(self):
        """A sample, whose size follows the length of a turn."""
        return list(read_puzzles(self._file(max(round(50 * self.seconds), 16))))

    def _file(self, count):
        """A CSV of so many puzzles, each with an id of its own. The rows repeat if they are too few."""
        path = self.scratch / f"{count}.csv"
        if not path.exists():
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["PuzzleId", "FEN", "Moves"])
                writer.writerows((f"p{n}", *row) for n, row in zip(range(count), cycle(self.rows)))
        return path

    def _turn(self, model, seconds):
        """Puzzles per CPU-second, the seconds of each stage, and the peak memory."""
        files = self._file(MOST_ROWS), self.scratch / "rated.csv"
        run = watched(sys.executable, HERE / "speed_stages.py", model, *files, str(seconds))
        report = json.loads(run.output)
        stages = Counter(report["seconds"])
        return report["puzzles"] / stages.total(), stages, run.megabytes

    def _command(self, model, count, *options):
        return watched(*RATE, self._file(count), "--model", model, "-o", self.scratch / "rated.csv", *options)

    def _rated(self, rater, order, size):
        """The sample's ratings in its own order, when it is rated in another, so many at a time."""
        ratings = np.empty(len(order))
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            ratings[batch] = [one.rating for one in rater.rate(self.puzzles[place] for place in batch)]
        return ratings


def show(section, *arguments):
    """Print a section as a Markdown table, each row as soon as it is measured."""
    print(f"\n{section.__doc__}\n")
    for place, row in enumerate(section(*arguments)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if place == 0:
            print("|---" * len(row) + "|", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "puzzles",
        nargs="?",
        default=HERE.parent / "examples/generated.csv",
        help="a table of puzzles, all of them good (default: the generated examples)",
    )
    parser.add_argument(
        "--model",
        action="append",
        help="a name or a bundle's folder; repeat for several (default: lite and best)",
    )
    parser.add_argument(
        "--only", action="append", choices=SECTIONS, help="run this section; repeat for several"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=4,
        help="the length of a turn, which sizes every section (default: 4)",
    )
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each model takes (default: 3)")
    parser.add_argument(
        "--streaming",
        nargs="*",
        type=int,
        metavar="COUNT",
        help="instead, time the first model on files of these sizes (default: 100000 1000000)",
    )
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.rounds, *arguments.streaming or ()) <= 0:
        parser.error("seconds, rounds and counts must be positive")
    return arguments


def main():
    arguments = parse_arguments()
    print(f"{platform.platform()}, {usable_cores()} cores, Python {platform.python_version()}")
    with TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments, Path(scratch))
        if arguments.streaming is not None:
            show(benchmark.streaming, arguments.streaming or [100_000, 1_000_000])
        else:
            for name in arguments.only or SECTIONS:
                show(getattr(benchmark, name))


if __name__ == "__main__":
    try:
        main()
    except ChessdiffError as error:
        sys.exit(f"error: {error}")
