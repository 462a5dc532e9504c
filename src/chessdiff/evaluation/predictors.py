"""Two sources of estimates: models run now, and files that `chessdiff rate` wrote earlier."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, ValidationError, convert

from chessdiff.errors import FormatError
from chessdiff.evaluation.cases import Column, Estimates, puzzle_key
from chessdiff.formats.streams import Text, open_bytes
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater

_NOTHING = np.empty((0, 3))
_Points = Annotated[float, Meta(gt=-1e9, lt=1e9)]


@dataclass(frozen=True)
class Models:
    """The bundles of a rater, in which shared trunks run once."""

    rater: Rater

    def columns(self) -> list[tuple[str, Column]]:
        """A name and an empty column for each model."""
        return [
            (bundle.name, Column(bundle.label, _NOTHING, tuple(bundle.manifest.training.get("splits", ()))))
            for bundle in self.rater.bundles
        ]

    def refusal(self, puzzle: Puzzle) -> str | None:
        """Why some model cannot rate this puzzle, or `None`."""
        return self.rater.refusal(puzzle)

    def estimate(self, puzzles: Sequence[Puzzle]) -> list[Estimates]:
        """Each model's estimates."""
        return [
            np.array([(rating.rating, rating.low, rating.high) for rating in ratings])
            for ratings in self.rater.rate_each(puzzles)
        ]


class _Row(Struct):
    fen: str
    moves: str
    rating: _Points
    low: _Points
    high: _Points
    model: str


class RatedFile:
    """CSV or JSON Lines from `chessdiff rate`. Rows are found by position and solution, in any order."""

    def __init__(self, path: Path) -> None:
        """Read the file. Raises `FormatError`."""
        self.path, self._rows, models = path, {}, set()
        for row in _rows(path):
            self._rows[puzzle_key(row.fen, row.moves)] = row.rating, row.low, row.high
            models.add(row.model)
        if len(models) != 1:
            raise FormatError(f"{path} must hold one model's ratings, not {sorted(models)}")
        self._model = models.pop()

    def columns(self) -> list[tuple[str, Column]]:
        """The file's name and an empty column. A row does not say what its model trained on."""
        return [(self.path.stem, Column(self._model, _NOTHING, ("train",)))]

    def refusal(self, puzzle: Puzzle) -> str | None:
        """That the file lacks this puzzle, or `None`."""
        return None if puzzle_key(puzzle.fen, puzzle.uci) in self._rows else f"no rating in {self.path}"

    def estimate(self, puzzles: Sequence[Puzzle]) -> list[Estimates]:
        return [np.array([self._rows[puzzle_key(puzzle.fen, puzzle.uci)] for puzzle in puzzles])]


def _rows(path: Path) -> Iterator[_Row]:
    read = count(1)
    try:
        with open_bytes(path) as data:
            text = Text(data)
            lines = (line for line, _ in zip(text.lines(), read, strict=False) if line.strip())
            for cells in map(json.loads, lines) if text.head.startswith("{") else csv.DictReader(lines):
                if not isinstance(cells, dict) or cells.get("rating", 0) not in (None, ""):
                    yield convert(cells, _Row, strict=False)
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, csv.Error, ValidationError) as error:
        raise FormatError(
            f"{path} is not the output of chessdiff rate: line {next(read) - 1}: {error}"
        ) from None
