"""What the tempting moves of real puzzles come to, and whether a far longer search says the same.

python benchmarks/refutations.py ../shared/data/test.parquet --puzzles 40 [--show]
"""

import argparse
from collections import Counter
from itertools import islice

from chessdiff import Rater, read_puzzles
from chessdiff.engines.stockfish import DEFAULT_NODES, Stockfish

LONGER = 10
WINS = {"still_wins", "as_good"}


def refutations(rating, engine):
    return [step.refutation for step in rating.explain(engine=engine).steps if step.refutation]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--puzzles", type=int, default=40)
    parser.add_argument("--model", default="best")
    parser.add_argument("--show", action="store_true", help="print each refutation")
    parser.add_argument("--no-check", action="store_true", help="leave out the longer search")
    options = parser.parse_args()

    ratings = Rater.load(options.model).rate(islice(read_puzzles(options.file), options.puzzles))
    verdicts, agreed = Counter(), Counter()
    with Stockfish() as engine, Stockfish(nodes=LONGER * DEFAULT_NODES) as longer:
        for rating in ratings:
            ours = refutations(rating, engine)
            theirs = ours if options.no_check else refutations(rating, longer)
            if options.show:
                print(rating.puzzle.fen, "|", rating.puzzle.san)
            for one, other in zip(ours, theirs, strict=True):
                verdicts[one.verdict] += 1
                agreed["the verdict"] += one.verdict == other.verdict
                agreed["whether the move still wins"] += (one.verdict in WINS) == (other.verdict in WINS)
                if options.show:
                    print(f"    {one}" + (f"\n      longer: {other}" if one.verdict != other.verdict else ""))
    total = verdicts.total()
    print(f"{engine.name}: {total} tempting moves in {len(ratings)} puzzles")
    for verdict, count in verdicts.most_common():
        print(f"{verdict:<16}{count:>5}{count / total:>6.0%}")
    if not options.no_check:
        for what, count in agreed.items():
            print(f"A search {LONGER} times as long agrees on {what} for {count} ({count / total:.0%}).")


if __name__ == "__main__":
    main()
