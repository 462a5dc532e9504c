"""Whether the scored puzzles are ones that a model or a rescaler has seen."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from chessdiff.bundle import Bundle
from chessdiff.data.leakage import TrainingPositions
from chessdiff.evaluation.cases import Case, Column


def leak_warnings(name: str, column: Column, cases: Sequence[Case]) -> Iterator[str]:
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


def is_checked(column: Column, cases: Sequence[Case]) -> bool:
    """Whether enough is known of a column's training for `leak_warnings` to look for every case."""
    return column.bundles is not None and not any(_unchecked(bundle, cases) for bundle in column.bundles)


def _unchecked(bundle: Bundle, cases: Sequence[Case]) -> Sequence[Case]:
    """The cases that a bundle with no full record may have seen: those in the splits that it learnt from."""
    if (record := TrainingPositions.read(bundle)) and record.complete:
        return []
    splits = bundle.manifest.training.get("splits")
    return [case for case in cases if not splits or case.split in splits]
