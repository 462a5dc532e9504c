"""Stream a file's records past the models, and collect what they say."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import batched, ordered_map
from chessdiff.data.labels import Labelled, read_labelled
from chessdiff.data.leakage import position_hashes
from chessdiff.data.splits import split_of
from chessdiff.encoding.packed import Packed
from chessdiff.errors import FormatError
from chessdiff.evaluation.cases import Case, CaseSource, Column, RatedCases, puzzle_key
from chessdiff.evaluation.predictors import Predictor, RatedFile
from chessdiff.evaluation.weighting import Traits
from chessdiff.formats.checking import check_entry
from chessdiff.puzzle import Puzzle

CHUNK = 512
"""Records that go to a worker at once."""


@dataclass(frozen=True)
class Lineup:
    """What is asked about each puzzle."""

    members: Sequence[Predictor]
    """Their models make up the ensemble."""
    weights: Sequence[float] | None = None
    """One for each of those models. They need not add up to 1."""
    baselines: Sequence[RatedFile] = ()
    traits: Traits | None = None
    skip_missing: bool = False
    """Whether a puzzle that some file lacks is left out, and is no failure."""

    @property
    def predictors(self) -> list[Predictor]:
        return [*self.baselines, *self.members]


def predict(
    lineup: Lineup,
    data: CaseSource,
    *,
    workers: int = 1,
    progress: Callable[[int], object] = lambda records: None,
) -> RatedCases:
    """One case for each record taken, bad ones too; a column for each model, and for their mean if several.

    Every column covers the same records: one that any model refuses fails for all. Raises `FormatError`
    if no record can be rated.
    """
    named = [pair for predictor in lineup.predictors for pair in predictor.columns()]
    labelled = read_labelled(
        data.paths,
        min_plays=data.min_plays,
        max_deviation=data.max_deviation,
        limit=None if data.split or lineup.skip_missing else data.limit,  # those two need a checked record
    )
    chunks = batched(labelled, CHUNK)
    cases: list[Case] = []
    blocks = []
    for chunk, block in ordered_map(partial(_estimated, lineup, data.split, len(named)), chunks, workers):
        cases += chunk
        blocks.append(block)
        progress(len(chunk))
        if data.limit and len(cases) >= data.limit:
            break
    cases = cases[: data.limit]
    if not cases:
        lack = "passes the filters" if data.filtered else "was found"
        raise FormatError(
            f"no record of {', '.join(data.paths)} {lack}{' in every file of ratings' * lineup.skip_missing}"
        )
    if all(case.error for case in cases):
        raise FormatError(f"no record could be rated. The first: {cases[0].source}: {cases[0].error}")
    for predictor in lineup.predictors:
        if isinstance(predictor, RatedFile):
            predictor.check_ids(cases)
    estimates = np.concatenate(blocks, axis=1)[:, : data.limit]
    named = [
        (name, replace(column, estimates=own)) for (name, column), own in zip(named, estimates, strict=True)
    ]
    if len(members := [column for _, column in named[len(lineup.baselines) :]]) > 1:
        named.append(("ensemble", _ensemble(members, lineup.weights or [1] * len(members))))
    return RatedCases(cases, _named_apart(named))


def _ensemble(members: Sequence[Column], weights: Sequence[float]) -> Column:
    """The weighted mean in rating points. It has a range if every member that counts has one."""
    counted = [(one, weight / sum(weights)) for one, weight in zip(members, weights, strict=True) if weight]
    equal = len({share for _, share in counted}) == 1
    model = "+".join(one.model if equal else f"{share:.3g}*{one.model}" for one, share in counted)
    return Column(model, np.sum([share * one.estimates for one, share in counted], axis=0))


def _estimated(
    lineup: Lineup, split: str | None, models: int, chunk: Sequence[Labelled]
) -> tuple[list[Case], NDArray[np.float64]]:
    """A chunk's cases, and their estimates as [models, cases, 3]."""
    checked = [pair for labelled in chunk if (pair := _checked(lineup, split, labelled))]
    cases = [case for case, _ in checked]
    good = {row: puzzle for row, (_, puzzle) in enumerate(checked) if puzzle is not None}
    estimates = np.full((models, len(cases), 3), np.nan)
    if puzzles := list(good.values()):
        asked = [cases[row] for row in good]
        estimates[:, list(good)] = [own for one in lineup.predictors for own in one.estimate(asked, puzzles)]
        positions = position_hashes(Packed.from_puzzles(puzzles)).tolist()
        traits = lineup.traits.of(puzzles).tolist() if lineup.traits else [()] * len(puzzles)
        for row, position, own in zip(good, positions, traits, strict=True):
            cases[row] = replace(cases[row], position=position, traits=tuple(own))
    return cases, estimates


def _checked(lineup: Lineup, split: str | None, labelled: Labelled) -> tuple[Case, Puzzle | None] | None:
    """The record's case and, unless it fails, its puzzle. `None` if it is not taken."""
    entry = labelled.entry
    record = check_entry(entry)
    case = Case(entry.id, entry.source, entry.line, labelled.rating, labelled.plays, error=record.error)
    if (puzzle := record.puzzle) is None:
        return case, None  # a bad record has no split, so it is always kept, and reported
    case = replace(
        case,
        themes=tuple(map(sys.intern, labelled.themes or ())),
        solver_moves=len(puzzle.moves[::2]),
        split=split_of(puzzle),
        key=puzzle_key(puzzle.fen, puzzle.uci),
    )
    if split not in (None, case.split):
        return None
    refusals = [(one, cause) for one in lineup.predictors if (cause := one.refusal(case, puzzle))]
    if lineup.skip_missing and any(isinstance(one, RatedFile) for one, _ in refusals):
        return None
    if refusals:
        return replace(case, error=f"line {entry.line}: {refusals[0][1]}"), None
    return case, puzzle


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
