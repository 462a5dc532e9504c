"""Two sources of estimates: models run now, and files of ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chessdiff.bundle import Bundle, shipped_names
from chessdiff.data.labels import expand
from chessdiff.errors import FormatError
from chessdiff.evaluation.cases import Case, Column, Estimates, puzzle_key
from chessdiff.evaluation.rated_rows import read_rated_rows
from chessdiff.formats.writing.tables import csv_cell
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater

_NOTHING = np.empty((0, 3))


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
            for line, row in read_rated_rows(file):
                key = puzzle_key(row.fen, row.moves) if row.is_ours else row.id
                kept = self._rows.setdefault(key, (row.rating, row.low, row.high))
                if kept[0] != row.rating and not row.is_ours:
                    raise FormatError(f"{file}: line {line}: the id {row.id!r} has two different ratings")
                models.add(row.model)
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
        # Our own CSV files guard an id that a spreadsheet would run as a formula.
        return self._rows.get(case.key) or self._rows.get(case.id) or self._rows.get(csv_cell(case.id))


Predictor = Models | RatedFile
