"""How well a model with no engine net predicts Maia-1500's probability of each solver's move.

    python benchmarks/chances.py PUZZLES [--model lite]

It uses the file's settled puzzles, and runs the net itself in fp32. On the first of them, it also compares
the model's tempting moves with those of `best`, which are the net's own.
"""

import argparse

import numpy as np

from chessdiff import Rater
from chessdiff.data.labels import SETTLED_PLAYS, read_labelled
from chessdiff.encoding.lines import starts_of
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import BOARDS, HUMAN_OPINION, Featurizer
from chessdiff.formats.reading import check_entry

BATCH = 256
COMPARED_WITH_BEST = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles")
    parser.add_argument("--model", default="lite")
    args = parser.parse_args()

    records = (check_entry(one.entry) for one in read_labelled(args.puzzles, min_plays=SETTLED_PLAYS))
    puzzles = [record.puzzle for record in records if record.puzzle]
    ratings = Rater.load(args.model).rate(puzzles)
    predicted = np.concatenate([rating.chances for rating in ratings])
    featurizer, chances = Featurizer(make_recipe([HUMAN_OPINION], int8=False)), []
    for start in range(0, len(puzzles), BATCH):
        [inputs] = featurizer(puzzles[start : start + BATCH])
        boards = np.split(inputs[HUMAN_OPINION][:, 0], starts_of(inputs[BOARDS])[1:])
        chances += [own[::2] for own in boards]
    actual = np.concatenate(chances).astype(float)

    print(f"{len(actual):,} moves of {len(puzzles):,} puzzles")
    print(f"correlation: {np.corrcoef(predicted, actual)[0, 1]:.3f}")
    for name, errors in (args.model, predicted - actual), ("their mean", actual.mean() - actual):
        print(
            f"{name}: mean absolute error {np.abs(errors).mean():.3f}, RMS {np.sqrt(np.mean(errors**2)):.3f}"
        )

    maias = Rater.load("best").rate(puzzles[:COMPARED_WITH_BEST])
    same = [
        own.move == maia.move
        for rating, other in zip(ratings, maias, strict=False)
        for own, maia in zip(rating.temptations, other.temptations, strict=False)
        if own and maia
    ]
    if same:
        print(f"the tempting move is Maia's at {np.mean(same):.1%} of {len(same):,} turns")


if __name__ == "__main__":
    main()
