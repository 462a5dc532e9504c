"""Score every column on every subset, and say what a reader of the scores must know."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chessdiff.data.labels import SETTLED_PLAYS
from chessdiff.evaluation.cases import RatedCases
from chessdiff.evaluation.metrics import Bootstrap, Scorecard, scorecard

SUBSET_TITLES = {"settled": f"Settled puzzles ({SETTLED_PLAYS}+ plays)", "all": "All puzzles"}


@dataclass(frozen=True)
class Scores:
    """The content of ``metrics.json``."""

    records: int
    failed: int
    models: dict[str, str]
    """Each column's bundles, by name and hash."""
    warnings: list[str]
    scores: dict[str, dict[str, Scorecard]]
    """By subset, then by column. Empty if no record has a label."""


def score_predictions(predictions: RatedCases, bootstrap: Bootstrap) -> Scores:
    """Score the records that have both a label and a rating."""
    scores: dict[str, dict[str, Scorecard]] = {}
    subsets = predictions.subsets()
    for subset, rows in subsets.items():
        cases = [predictions.cases[row] for row in rows]
        if "settled" in scores and len(rows) == len(subsets["settled"]):
            scores[subset] = scores["settled"]  # the same puzzles
        else:
            scores[subset] = {
                name: scorecard(cases, column.estimates[rows], bootstrap)
                for name, column in predictions.columns.items()
            }
    return Scores(
        records=len(predictions.cases),
        failed=len(predictions.failures),
        models={name: column.model for name, column in predictions.columns.items()},
        warnings=list(_warnings(predictions)) if scores else [],
        scores=scores,
    )


def _warnings(predictions: RatedCases) -> Iterator[str]:
    scored = np.flatnonzero(np.isfinite(predictions.labels))
    splits = Counter(predictions.cases[row].split for row in scored.tolist())
    if unlabelled := len(predictions.rated) - len(scored):
        yield f"{unlabelled:,} of the puzzles have no rating in the file, and are not scored."
    for name, column in predictions.columns.items():
        if met := [split for split in column.trained_on if splits[split]]:
            yield (
                f"{sum(splits[split] for split in met):,} of the {len(scored):,} puzzles are in the "
                f"{' or '.join(met)} split, so {name} may have trained on them and score too well. "
                "data.split=test takes the test split alone."
            )
        if column.in_sample:
            yield (
                "The rescaler was fitted to some of these puzzles' ratings, so its score is too good. "
                "Fit it on other puzzles for a fair one."
            )
