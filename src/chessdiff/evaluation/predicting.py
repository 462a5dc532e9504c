"""Stream a file's records past the models, and collect what they say."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import ordered_map
from chessdiff.data.labels import Labelled, read_labelled
from chessdiff.data.splits import split_of
from chessdiff.errors import FormatError
from chessdiff.evaluation.cases import Case, CaseSource, Column, RatedCases, puzzle_key
from chessdiff.evaluation.predictors import Models, RatedFile
from chessdiff.formats.reading import check_entry
from chessdiff.puzzle import Puzzle

CHUNK = 512
"""Records that go to a worker at once."""


def predict(
    predictors: Sequence[Models | RatedFile],
    data: CaseSource,
    *,
    workers: int = 1,
    progress: Callable[[int], object] = lambda records: None,
) -> RatedCases:
    """One case for each record taken, bad ones too; a column for each model, and for their mean if several.

    Every column covers the same records: one that any model refuses fails for all. Raises `FormatError`
    if no record can be rated.
    """
    named = [pair for predictor in predictors for pair in predictor.columns()]
    labelled = read_labelled(
        data.paths,
        min_plays=data.min_plays,
        max_deviation=data.max_deviation,
        limit=None if data.split else data.limit,  # a record's split is known only once it is checked
    )
    chunks = iter(lambda: list(islice(labelled, CHUNK)), [])
    cases: list[Case] = []
    blocks = []
    for chunk, block in ordered_map(_Job(predictors, data.split, len(named)), chunks, workers):
        cases += chunk
        blocks.append(block)
        progress(len(chunk))
        if data.limit and len(cases) >= data.limit:
            break
    cases = cases[: data.limit]
    if not cases:
        raise FormatError(
            f"no record of {', '.join(data.paths)} {'passes the filters' if data.filtered else 'was found'}"
        )
    if all(case.error for case in cases):
        raise FormatError(f"no record could be rated. The first: {cases[0].source}: {cases[0].error}")
    estimates = np.concatenate(blocks, axis=1)[:, : data.limit]
    named = [
        (name, replace(column, estimates=own)) for (name, column), own in zip(named, estimates, strict=True)
    ]
    if len(named) > 1:
        named.append(("ensemble", Column("+".join(column.model for _, column in named), estimates.mean(0))))
    return RatedCases(cases, _named_apart(named))


@dataclass(frozen=True)
class _Job:
    """A chunk of records to its cases, and their estimates as [models, cases, 3]."""

    predictors: Sequence[Models | RatedFile]
    split: str | None
    models: int

    def __call__(self, chunk: Sequence[Labelled]) -> tuple[list[Case], NDArray[np.float64]]:
        # A bad record has no split, so it is always kept, and reported.
        checked = [
            pair
            for pair in map(self._check, chunk)
            if self.split is None or pair[0].split in (None, self.split)
        ]
        good = {row: puzzle for row, (_, puzzle) in enumerate(checked) if puzzle is not None}
        estimates = np.full((self.models, len(checked), 3), np.nan)
        if good:
            estimates[:, list(good)] = [
                own for one in self.predictors for own in one.estimate([*good.values()])
            ]
        return [case for case, _ in checked], estimates

    def _check(self, labelled: Labelled) -> tuple[Case, Puzzle | None]:
        entry = labelled.entry
        record = check_entry(entry)
        case = Case(entry.id, entry.source, entry.line, labelled.rating, labelled.plays, error=record.error)
        if (puzzle := record.puzzle) is None:
            return case, None
        refusal = next(filter(None, (one.refusal(puzzle) for one in self.predictors)), None)
        case = replace(
            case,
            themes=tuple(map(sys.intern, labelled.themes or ())),
            solver_moves=len(puzzle.moves[::2]),
            split=split_of(puzzle),
            key=puzzle_key(puzzle.fen, puzzle.uci),
            error=refusal and f"line {entry.line}: {refusal}",
        )
        return case, None if refusal else puzzle


def _named_apart(named: Iterable[tuple[str, Column]]) -> dict[str, Column]:
    """Number the columns that share a name: ``lite``, ``lite-2``."""
    columns: dict[str, Column] = {}
    for name, column in named:
        unique, number = name, 1
        while unique in columns:
            number += 1
            unique = f"{name}-{number}"
        columns[unique] = column
    return columns
