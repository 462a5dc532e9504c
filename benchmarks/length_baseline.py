"""The score of knowing only a solution's length: each puzzle gets the mean rating of its length.

python benchmarks/length_baseline.py TRAIN TEST
"""

import argparse

import numpy as np
from numpy.typing import NDArray

from chessdiff.data.labels import SETTLED_PLAYS, read_labelled

LONGEST = 8  # solver moves; longer solutions share a mean


def read(path: str, **filters: int) -> NDArray[np.int64]:
    """Three rows: solver moves, ratings and plays."""
    rows = (
        (min((len(one.entry.moves.split()) + 1) // 2, LONGEST), one.rating, one.plays)
        for one in read_labelled(path, **filters)
    )
    return np.array(list(rows), np.int64).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    arguments = parser.parse_args()
    lengths, ratings, _ = read(arguments.train, min_plays=SETTLED_PLAYS, limit=100_000)
    means = np.bincount(lengths, ratings, LONGEST + 1) / np.bincount(lengths, None, LONGEST + 1).clip(1)
    lengths, ratings, plays = read(arguments.test)
    squared = (means[lengths] - ratings) ** 2
    print(f"MSE: {squared[plays >= SETTLED_PLAYS].mean():,.0f} settled, {squared.mean():,.0f} in all")


if __name__ == "__main__":
    main()
