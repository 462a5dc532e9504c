"""Collect each record's estimates, from models that are run and from files of ratings."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.parallel import batched, ordered_map
from chessdiff.bundle import Bundle, shipped_names
from chessdiff.data.labels import Labelled, expand, read_labelled
from chessdiff.data.leakage import position_hashes, split_of
from chessdiff.encoding.lines import Packed
from chessdiff.errors import FormatError
from chessdiff.evaluation.cases import Case, CaseSource, Column, Estimates, RatedCases, puzzle_key
from chessdiff.evaluation.weighting import Traits
from chessdiff.formats.checking import check_entry
from chessdiff.formats.rated import read_numbers
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater

_NOTHING = np.empty((0, 3))

CHUNK = 512
"""Records that go to a worker at once."""


@dataclass(frozen=True)
class Models:
    """The bundles of a rater, in which shared trunks run once."""

    rater: Rater

    def columns(self) -> list[tuple[str, Column]]:
        """A name and an empty column for each model."""
        return [(bundle.name, Column(bundle.label, _NOTHING, (bundle,))) for bundle in self.rater.bundles]

    def refusal(self, case: Case, puzzle: Puzzle) -> str | None:
        """Why some model cannot rate this puzzle, or `None`."""
        return self.rater.refusal(puzzle)

    def estimate(self, cases: Sequence[Case], puzzles: Sequence[Puzzle]) -> list[Estimates]:
        """Each model's estimates."""
        return [
            np.array([(rating.rating, rating.low, rating.high) for rating in ratings])
            for ratings in self.rater.rate_each(puzzles)
        ]


class RatedFile:
    """One model's ratings, in any order. `chessdiff rate`'s are found by puzzle, and any others by id."""

    def __init__(self, path: str, name: str) -> None:
        """Read a file, or all that a pattern matches as one. Raises `FormatError`."""
        self.path, self.name, models = path, name, set()
        self._rows: dict[int | str, tuple[float, ...]] = {}
        for file in expand(path):
            for row, estimate in read_numbers(file, "rating", "low", "high"):
                key = puzzle_key(row.text("fen"), row.text("moves")) if row.is_ours else row.text("id")
                if self._rows.setdefault(key, estimate)[0] != estimate[0] and not row.is_ours:
                    raise FormatError(f"{file}: line {row.line}: the id {key!r} has two different ratings")
                models.add(row.text("model"))
        if not self._rows:
            raise FormatError(f"{path} has no ratings")
        if len(models) > 1:
            raise FormatError(f"{path} mixes the ratings of {' and '.join(sorted(models))}")
        self._model = models.pop()

    def columns(self) -> list[tuple[str, Column]]:
        """A name and an empty column. What its model trained on is known only if that is a shipped one."""
        shipped = {bundle.label: bundle for bundle in map(Bundle.open, shipped_names())}
        labels = self._model.split("+")
        bundles = tuple(shipped[label] for label in labels) if set(labels) <= set(shipped) else None
        return [(self.name, Column(self._model or Path(self.path).name, _NOTHING, bundles))]

    def refusal(self, case: Case, puzzle: Puzzle) -> str | None:
        """That the file lacks this puzzle, or `None`."""
        return None if self._find(case) else f"no rating in {self.path}"

    def estimate(self, cases: Sequence[Case], puzzles: Sequence[Puzzle]) -> list[Estimates]:
        """The file's estimates."""
        return [np.array([self._find(case) for case in cases])]

    def check_ids(self, cases: Sequence[Case]) -> None:
        """Raise `FormatError` if two different puzzles got their rating through one id."""
        first: dict[str, Case] = {}
        for case in cases:
            if not case.error and case.key not in self._rows:
                other = first.setdefault(case.id, case)
                if other.key != case.key:
                    raise FormatError(
                        f"{self.path} is matched by id, but two puzzles have the id {case.id!r}: "
                        f"{other.source}, line {other.line}, and {case.source}, line {case.line}"
                    )

    def _find(self, case: Case) -> tuple[float, ...] | None:
        return self._rows.get(case.key) or self._rows.get(case.id)


Predictor = Models | RatedFile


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
        where = " in every file of ratings" if lineup.skip_missing else ""
        raise FormatError(f"no record of {', '.join(data.paths)} {lack}{where}")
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
    case = Case(record.id, entry.source, entry.line, labelled.rating, labelled.plays, error=record.error)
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
