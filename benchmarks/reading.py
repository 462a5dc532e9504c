"""The CPU time of reading and checking a file's puzzles, with the quick way through bare UCI and without.

    python benchmarks/reading.py PUZZLES [--count 10000] [--rounds 7]

The two take turns, and each one's best round counts.
"""

import argparse
import time
from collections import deque
from itertools import islice
from unittest.mock import patch

from chessdiff.formats import checking, read_records


def seconds(file: str, count: int) -> float:
    start = time.process_time()
    deque(islice(read_records(file), count), maxlen=0)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    count = sum(1 for _ in islice(read_records(args.puzzles), args.count))
    quick, general = [], []
    for _ in range(args.rounds):
        quick.append(seconds(args.puzzles, count))
        with patch.object(checking, "parse_bare_uci", lambda *_: None):
            general.append(seconds(args.puzzles, count))
    print(f"python-chess alone: {min(general) / count * 1e6:.0f} µs a puzzle")
    print(f"The quick way: {min(quick) / count * 1e6:.0f} µs, {min(general) / min(quick):.2f} times as fast")


if __name__ == "__main__":
    main()
