"""What the members of an ensemble predict for the same puzzles: read from their runs, or rated anew."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.data.dataset import FEWEST
from chessdiff.data.labels import read_labelled
from chessdiff.data.settings import DataSettings
from chessdiff.errors import SettingError
from chessdiff.features.manifest import NeuralManifest
from chessdiff.formats.checking import check_entry
from chessdiff.formats.rated import read_column
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater
from chessdiff.training.predictions import KEY_MOVES, TRAIN, VALIDATION, Predictions


@dataclass(frozen=True)
class MemberPredictions:
    """Ratings and expected errors have a column for each member."""

    ids: list[str]
    ratings: NDArray[np.float64]
    errors: NDArray[np.float64]
    actual: NDArray[np.float64]

    def mean(self, shares: NDArray[np.float64]) -> Predictions:
        return Predictions(self.ratings @ shares, self.errors @ shares, self.actual)


def read_runs(folders: Sequence[Path]) -> dict[str, MemberPredictions]:
    """By the name of each file of predictions that all the runs have. Raises `SettingError`."""
    optional = [file for file in (KEY_MOVES, TRAIN) if all((folder / file).exists() for folder in folders)]
    return {file: _read([folder / file for folder in folders]) for file in (VALIDATION, *optional)}


def _read(files: Sequence[Path]) -> MemberPredictions:
    def by_id(file: Path, column: str) -> tuple[list[str], NDArray[np.float64]]:
        ids, numbers = read_column(file, column)
        return sorted(ids), np.array(numbers)[np.argsort(ids, kind="stable")]

    ids, actual = by_id(files[0], "actual")
    ratings, errors = [], []
    for file in files:
        own_ids, own = by_id(file, "rating")
        if own_ids != ids:
            raise SettingError(f"{file} and {files[0]} must hold the same puzzles")
        ratings.append(own)
        errors.append(by_id(file, "expected_error")[1])
    return MemberPredictions(ids, np.column_stack(ratings), np.column_stack(errors), actual)


def rated_by(bundles: Sequence[Bundle], data: DataSettings | None) -> dict[str, MemberPredictions]:
    """The same as `read_runs`, from rating `data.validation`. Raises `SettingError`."""
    if data is None or not data.validation:
        raise SettingError("members that are not runs need data.validation, to fit their shares and range on")
    rater, models = Rater(bundles, nets=data.nets), [bundle.model(NeuralManifest) for bundle in bundles]
    min_plays = data.validation_min_plays or data.min_plays
    records = read_labelled(
        data.validation, min_plays=min_plays, max_deviation=data.max_deviation, limit=data.validation_limit
    )
    checked = ((one.entry.id, check_entry(one.entry).puzzle, one.rating) for one in records)
    cases = [
        (id_, puzzle, rating)
        for id_, puzzle, rating in checked
        if puzzle and rating and not rater.refusal(puzzle)
    ]
    if len(cases) < FEWEST:
        raise SettingError(f"data.validation has {len(cases)} usable puzzles, but needs {FEWEST}")
    sets = {VALIDATION: cases}
    key_moves = [(id_, _key_move(puzzle), rating) for id_, puzzle, rating in cases if len(puzzle.moves) > 1]
    if models[0].recipe.view.play_on and len(key_moves) >= FEWEST:
        sets[KEY_MOVES] = key_moves

    found = {}
    for file, chosen in sets.items():
        ids, puzzles, actual = zip(*chosen, strict=True)
        each = rater.rate_each(puzzles)
        multiples = [(file == KEY_MOVES and one.key_move_calibration) or one.calibration for one in models]
        widths = np.array([[one.high - one.low for one in own] for own in each]).T
        errors = widths / [max(one.high - one.low, 1e-6) for one in multiples]
        ratings = np.array([[one.rating for one in own] for own in each]).T
        found[file] = MemberPredictions(list(ids), ratings, errors, np.array(actual))
    return found


def _key_move(puzzle: Puzzle) -> Puzzle:
    setup = puzzle.setup
    return Puzzle(
        chess.Board(setup.fen) if setup else puzzle.board(),
        puzzle.moves[:1],
        setup_move=setup.move if setup else None,
        success_probabilities=puzzle.success_probabilities,
        columns=puzzle.columns,
    )
