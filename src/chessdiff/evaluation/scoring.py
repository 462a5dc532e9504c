"""Score every model on every subset, compare each pair, and warn of puzzles that a model has seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.data.labels import SETTLED_PLAYS
from chessdiff.data.leakage import TrainingPositions
from chessdiff.encoding.bitboards import Ints
from chessdiff.evaluation.cases import Case, Column, RatedCases
from chessdiff.evaluation.metrics import Bootstrap, Difference, Scorecard, compare, scorecard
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
    warnings = [text for name in columns if cases for text in _leak_warnings(name, columns[name], cases)]
    if cases and (unlabelled := len(predictions.rated) - len(cases)):
        warnings.append(f"{unlabelled:,} of the puzzles have no rating in the file, and are not scored.")
    return Scores(
        records=len(predictions.cases),
        failed=len(predictions.failures),
        models={name: column.model for name, column in columns.items()},
        warnings=warnings,
        leaks_unchecked=[name for name in columns if cases and not _is_checked(columns[name], cases)],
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


def _leak_warnings(name: str, column: Column, cases: Sequence[Case]) -> Iterator[str]:
    """Each reason to think that a column's score on these cases is too good. Raises `BundleError`."""
    hashes = np.array([case.position for case in cases], np.uint64)
    if column.bundles and (overlap := TrainingPositions.of(bases=column.bundles).overlap(hashes)):
        yield f"{name} was trained on {overlap} of the {len(cases):,} puzzles, so its score is too good."
    for bundle in column.bundles or ():
        sources = {Path(source).name for source in {case.source for case in _unchecked(bundle, cases)}}
        if files := sorted(sources.intersection(bundle.manifest.training.get("files", ()))):
            yield (
                f"{name} was trained on a file named {files[0]}. If this is that file, its score is too "
                "good: data.split=test takes the test split alone."
            )
    if column.in_sample:
        yield (
            "The rescaler was fitted to some of these puzzles' ratings, so its score is too good. "
            "Fit it on other puzzles for a fair one."
        )


def _is_checked(column: Column, cases: Sequence[Case]) -> bool:
    """Whether enough is known of a column's training for `_leak_warnings` to look for every case."""
    return column.bundles is not None and not any(_unchecked(bundle, cases) for bundle in column.bundles)


def _unchecked(bundle: Bundle, cases: Sequence[Case]) -> Sequence[Case]:
    """The cases that a bundle with no full record may have seen: those in the splits that it learnt from."""
    if (record := TrainingPositions.read(bundle)) and record.complete:
        return []
    splits = bundle.manifest.training.get("splits")
    return [case for case in cases if not splits or case.split in splits]
