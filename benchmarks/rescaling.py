"""Each way to fit a rescaler, on another site's ratings and on simulated ones. Prints two tables.

python benchmarks/rescaling.py SITE_TRAIN SITE_TEST LICHESS_TEST [--model lite]
"""

import argparse

import numpy as np

from chessdiff import Rater
from chessdiff.attempts.simulation import Crowd, simulate
from chessdiff.data.labels import SETTLED_PLAYS
from chessdiff.evaluation import compare
from chessdiff.evaluation.cases import CaseSource
from chessdiff.evaluation.predicting import Lineup, Models, predict
from chessdiff.evaluation.rescaling import fit_to_labels, fit_to_percentiles, fit_to_simulation, fit_to_target


def rated(rater, path, **filters):
    """The estimates and labels of a file's good puzzles."""
    cases = predict(Lineup([Models(rater)]), CaseSource((path,), **filters))
    rows = cases.subsets()["all"]
    return cases.final.estimates[rows], cases.labels[rows]


def cells(labels, ratings, rescaled):
    difference = compare(labels, rescaled, ratings)
    low, high = difference.interval
    return f"{np.mean((rescaled - labels) ** 2):,.0f} | {difference.mse:+,.0f} ({low:+,.0f} to {high:+,.0f})"


def another_site(rater, train, test):
    (known, known_labels), (estimates, labels) = rated(rater, train), rated(rater, test)
    ratings, mean = estimates[:, 0], known_labels.mean()
    narrowed = mean + np.corrcoef(known[:, 0], known_labels)[0, 1] * (known_labels - mean)
    spread, percentiles = round(narrowed.std()), np.percentile(narrowed, [10, 50, 90]).round().astype(int)
    curves = {
        f"`mean={mean:.0f}`, `spread={spread}`": fit_to_target(ratings, round(mean), spread),
        f"`percentiles=[{','.join(map(str, percentiles))}]`": fit_to_percentiles(ratings, percentiles),
        f"`labels`: {len(known):,} other puzzles": fit_to_labels(known[:, 0], known_labels),
    }
    print(f"| Rescaler | MSE on {len(labels):,} puzzles | Against none (95% interval) |\n|---|---|---|")
    print(f"| None | {np.mean((ratings - labels) ** 2):,.0f} | |")
    for name, curve in curves.items():
        print(f"| {name} | {cells(labels, ratings, curve(ratings))} |")


def simulated(rater, test):
    estimates, truth = rated(rater, test, min_plays=SETTLED_PLAYS)
    ratings = estimates[:, 0]
    print("\n| Plays | Players | MSE, not rescaled | Rescaled | Difference (95% interval) |")
    print("|---|---|---|---|---|")
    for plays, crowd in (5, Crowd()), (20, Crowd()), (5, Crowd(1900, 200)), (20, Crowd(1900, 200)):
        labels = simulate(truth, plays, crowd, seed=1).rating  # other dice than the rescaler's
        rescaled = fit_to_simulation(estimates, plays, crowd)(ratings)
        plain = f"{plays} | {crowd.mean:g} ± {crowd.spread:g} | {np.mean((ratings - labels) ** 2):,.0f}"
        print(f"| {plain} | {cells(labels, ratings, rescaled)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "site_train", "site_test", "lichess_test":
        parser.add_argument(name)
    parser.add_argument("--model", default="lite")
    arguments = parser.parse_args()
    rater = Rater.load(arguments.model)
    another_site(rater, arguments.site_train, arguments.site_test)
    simulated(rater, arguments.lichess_test)
