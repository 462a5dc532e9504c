"""How valid a generator's positions are, how like real ones, and how many of them become puzzles.

    python benchmarks/generator.py TRAIN HELD_OUT OUT_DIR [--generator PATH] [--count 2000] [--yield N]

TRAIN and HELD_OUT are files, folders or patterns of puzzles. It writes results.md and two plots. Samples
and yields are kept in OUT_DIR, so a second run goes on where the first stopped.
"""

import argparse
import json
import logging
import math
import statistics
import sys
import time
from dataclasses import asdict
from pathlib import Path

from chessdiff._runtime.files import atomic_path
from chessdiff._runtime.parallel import usable_cores
from chessdiff.bundle import Bundle
from chessdiff.compose.generator.evaluation.comparison import compare, share, table, to_markdown
from chessdiff.compose.generator.evaluation.plots import figures
from chessdiff.compose.generator.evaluation.sources import real_positions, sampled_codes
from chessdiff.compose.generator.generating import WITHIN, generate
from chessdiff.compose.generator.yields import Sample, Yield
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import ChessdiffError
from chessdiff.rating.rater import Rater

STEPS = {"valid": "Valid", "puzzles": "Puzzles", "in_range": "In range", "kept": "Kept"}


def measure_yield(engine: Stockfish, rater: Rater, settings: dict) -> dict:
    """`generate`'s counts on a fixed number of samples, every puzzle's rating, and the time taken."""
    tally, ratings, start = Yield(), [], time.monotonic()

    def on_sample(sample: Sample) -> None:
        tally.add(sample)
        if sample.rating:
            ratings.append(round(sample.rating.rating))
        if tally.sampled % 100 == 0:
            logging.info("%s", tally)

    list(generate(sys.maxsize, engine, minutes=math.inf, rater=rater, on_sample=on_sample, **settings))
    return asdict(tally) | {"ratings": ratings, "seconds": time.monotonic() - start}


def yield_section(args: argparse.Namespace, label: str, engine: Stockfish) -> str:
    """The yield with and without conditioning. A run with these very settings is not repeated."""
    path, rater = args.out / "yields.json", Rater.load()
    done = json.loads(path.read_text()) if path.exists() else {}
    common = {name: vars(args)[name] for name in ("generator", "samples", "rating", "seed", "workers")}
    rows = []
    for name, conditioned in ("Conditioned", True), ("Not conditioned", False):
        settings = common | {"conditioned": conditioned, "variations": 0}
        key = f"{label} {rater.name} {engine.name} {settings}"
        if key not in done:
            done[key] = measure_yield(engine, rater, settings)
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(done))
        run = done[key]
        median = f"{statistics.median(run['ratings']):.0f}" if run["ratings"] else ""
        steps = [share(run[step], run["sampled"]) for step in STEPS]
        rows.append([name, f"{run['sampled']:,}", *steps, median, f"{run['seconds']:.0f}"])
    return (
        f"\n## Yield\n\nWithin {WITHIN} points of {args.rating} by {rater.name}, with {engine.name}, "
        f"--workers {args.workers} and no varying. Chance alone moves a count by about its square root.\n\n"
        f"{table(['Samples', 'Sampled', *STEPS.values(), 'Median rating', 'Seconds'], rows)}\n"
    )


def run(args: argparse.Namespace) -> None:
    bundle = Bundle.open(args.generator)
    training, held_out = (
        real_positions(args.train, args.train_limit),
        real_positions(args.held_out, args.count),
    )
    args.out.mkdir(parents=True, exist_ok=True)
    samples = sampled_codes(args.generator, args.count, args.out, seed=args.seed, workers=args.workers)
    comparison = compare(samples, training, held_out, args.seed)
    for name, figure in figures(comparison):
        figure.savefig(args.out / f"{name}.png", dpi=110)

    text = f"# {bundle.label}, seed {args.seed}\n\n{to_markdown(comparison)}"
    if (trained_on := bundle.manifest.training.get("puzzles", 0)) > len(training):
        text += (
            f"\nThe generator was trained on {trained_on:,}, so copies may be missed: raise --train-limit.\n"
        )
    report = args.out / "results.md"
    report.write_text(text, encoding="utf-8")  # before the yield, which takes long and needs Stockfish
    if args.samples:
        with Stockfish() as engine:
            text += yield_section(args, bundle.label, engine)
        report.write_text(text, encoding="utf-8")
    print(text, end="")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("held_out")
    parser.add_argument("out", type=Path)
    parser.add_argument("--generator", default="generator", help="a bundle's folder")
    parser.add_argument(
        "--count", type=positive, default=2000, help="samples, and positions of each baseline"
    )
    parser.add_argument("--train-limit", type=positive, default=500_000, help="training positions to read")
    parser.add_argument(
        "--yield", type=positive, dest="samples", help="try to make puzzles of so many samples"
    )
    parser.add_argument("--rating", type=positive, default=1600, help="what --yield aims for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=positive, default=usable_cores())
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        run(parser.parse_args())
    except ChessdiffError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
