"""Score every column on every subset, compare each pair, and say what makes a score too good."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from chessdiff.data.labels import SETTLED_PLAYS
from chessdiff.encoding.bitboards import Ints
from chessdiff.evaluation.cases import RatedCases
from chessdiff.evaluation.comparison import Difference, compare
from chessdiff.evaluation.leaks import is_checked, leak_warnings
from chessdiff.evaluation.metrics import Bootstrap, Scorecard, scorecard
from chessdiff.evaluation.weighting import effective_count, matching_weights

SUBSET_TITLES = {"settled": f"Settled puzzles ({SETTLED_PLAYS}+ plays)", "all": "All puzzles"}

_Floats = NDArray[np.float64]
Differences = dict[str, dict[str, Difference]]
"""Each column's MSE minus that of each column before it."""


@dataclass(frozen=True)
class Weighted:
    """The errors on one subset, with its puzzles weighted to resemble a target's."""

    effective_count: float
    mse: dict[str, float]
    mse_interval: dict[str, tuple[float, float]]
    differences: Differences


@dataclass(frozen=True)
class Scores:
    """The content of ``metrics.json``."""

    records: int
    failed: int
    models: dict[str, str]
    """Each column's bundles, by name and hash."""
    warnings: list[str]
    leaks_unchecked: list[str]
    """The columns that may have trained on these puzzles without our knowing."""
    scores: dict[str, dict[str, Scorecard]]
    """By subset, then by column. Empty if no record has a label."""
    differences: dict[str, Differences]
    weighted: dict[str, Weighted]
    """Empty without a target."""


def score_predictions(predictions: RatedCases, bootstrap: Bootstrap, target: Ints | None = None) -> Scores:
    """Score the records that have both a label and a rating. `target` is the traits to weight them to."""
    scores: dict[str, dict[str, Scorecard]] = {}
    differences: dict[str, Differences] = {}
    weighted, cases = {}, []
    subsets, columns = predictions.subsets(), predictions.columns
    for subset, rows in subsets.items():  # the last has every scored case
        cases, labels = [predictions.cases[row] for row in rows], predictions.labels[rows]
        ratings = {name: column.estimates[rows, 0] for name, column in columns.items()}
        if "settled" in scores and len(rows) == len(subsets["settled"]):  # the same puzzles
            scores[subset], differences[subset] = scores["settled"], differences["settled"]
        else:
            scores[subset] = {
                name: scorecard(cases, columns[name].estimates[rows], bootstrap) for name in columns
            }
            differences[subset] = _differences(labels, ratings, bootstrap)
        if target is not None:
            weights = matching_weights(np.array([case.traits for case in cases]), target)
            weighted[subset] = _weighted(labels, ratings, bootstrap, weights)
    warnings = [text for name in columns if cases for text in leak_warnings(name, columns[name], cases)]
    if cases and (unlabelled := len(predictions.rated) - len(cases)):
        warnings.append(f"{unlabelled:,} of the puzzles have no rating in the file, and are not scored.")
    return Scores(
        records=len(predictions.cases),
        failed=len(predictions.failures),
        models={name: column.model for name, column in columns.items()},
        warnings=warnings,
        leaks_unchecked=[name for name in columns if cases and not is_checked(columns[name], cases)],
        scores=scores,
        differences=differences,
        weighted=weighted,
    )


def _differences(
    labels: _Floats, ratings: Mapping[str, _Floats], bootstrap: Bootstrap, weights: _Floats | None = None
) -> Differences:
    differences: Differences = {}
    paired = partial(compare, labels, weights=weights, resamples=bootstrap.resamples, seed=bootstrap.seed)
    for earlier, later in combinations(ratings, 2):
        differences.setdefault(later, {})[earlier] = paired(ratings[later], ratings[earlier])
    return differences


def _weighted(
    labels: _Floats, ratings: Mapping[str, _Floats], bootstrap: Bootstrap, weights: _Floats
) -> Weighted:
    squares = {name: (own - labels) ** 2 for name, own in ratings.items()}
    return Weighted(
        effective_count(weights),
        {name: float(np.average(own, weights=weights)) for name, own in squares.items()},
        {name: bootstrap.interval(own, weights) for name, own in squares.items()},
        _differences(labels, ratings, bootstrap, weights),
    )
