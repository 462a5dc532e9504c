"""Rate puzzles with one model, or with the average of several."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress, islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar, cast

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import check_device
from chessdiff.bundle import Bundle
from chessdiff.encoding import bitboards as bb
from chessdiff.encoding.bitboards import Mask
from chessdiff.encoding.boards import VALUE
from chessdiff.encoding.lines import Lines
from chessdiff.errors import BundleError, SettingError
from chessdiff.features.declaration import Input, register, registered
from chessdiff.features.inputs import STOCKFISH, Featurizer
from chessdiff.formats.records import amended
from chessdiff.puzzle import FirstMove, Puzzle
from chessdiff.rating.neural import GraphError, NeuralModel
from chessdiff.rating.rescaler import Rescaler
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import rate_frame
from chessdiff.themes import themes_of

if TYPE_CHECKING:
    from chessdiff.rating.boosting import BoostingModel

Table = TypeVar("Table")

_BATCH_PUZZLES = 256
_BATCH_BOARDS = 2048  # memory goes by boards; usual puzzles have about five each

_LEAST_GIFT = 2
"""Pawns. A line may well end by offering one."""


class Rater:
    """Predicts puzzles' ratings on Lichess's puzzle scale. Threads and forked processes may share one."""

    def __init__(
        self,
        bundles: Sequence[Bundle],
        *,
        nets: str | Path | None = None,
        threads: int = 1,
        download: bool = True,
        rescale: Rescaler | None = None,
        device: str = "cpu",
        stockfish: str | Path | None = None,
    ) -> None:
        if not bundles:
            raise SettingError("give at least one model")
        check_device(device)
        self.bundles = tuple(bundles)
        self.name = name_of(bundles)
        self._rescale = rescale
        self._models = [_load(bundle, threads, device) for bundle in bundles]
        self._recipes = [recipe for model in self._models for recipe in model.recipes]
        self._new_featurizer = partial(
            Featurizer, nets=nets, threads=threads, download=download, device=device, stockfish=stockfish
        )
        self._featurizers: dict[int | None, Featurizer] = {}
        self._featurizer()

    def __reduce__(self) -> tuple[Callable[[], Rater], tuple[()]]:
        """A pickled copy loads the same bundles afresh, and registers the users' inputs that they read."""
        inputs = registered(name for recipe in self._recipes for name in recipe.inputs)
        return partial(
            _restored, inputs, self.bundles, rescale=self._rescale, **self._new_featurizer.keywords
        ), ()

    @classmethod
    def load(
        cls,
        model: str | Path | Sequence[str | Path] = "lite",
        *,
        nets: str | Path | None = None,
        threads: int = 1,
        download: bool = True,
        rescale: str | Path | Rescaler | None = None,
        device: str = "cpu",
        stockfish: str | Path | None = None,
    ) -> Rater:
        """Load ``"lite"``, ``"best"``, a bundle's folder, or a list of those to average.

        Engine nets come from the folder `nets` or `CHESSDIFF_NETS`, or else are downloaded once, if
        `download` allows. `device` is ``"cpu"`` or ``"cuda"``. `stockfish` is the program for a boosting
        model. Raises `BundleError`, `NetError`, `EngineError` without Stockfish, and `SettingError` without
        LightGBM or the device.
        """
        bundles = [Bundle.open(one) for one in ([model] if isinstance(model, str | Path) else model)]
        rescaler = (
            Rescaler.load_for(name_of(bundles), rescale) if isinstance(rescale, str | Path) else rescale
        )
        return cls(
            bundles,
            nets=nets,
            threads=threads,
            download=download,
            rescale=rescaler,
            device=device,
            stockfish=stockfish,
        )

    def refusal(self, puzzle: Puzzle) -> str | None:
        """Why this rater cannot rate the puzzle, or `None` if it can."""
        return next(filter(None, (recipe.refusal(puzzle) for recipe in self._recipes)), None)

    def rate(self, puzzles: Iterable[Puzzle]) -> list[Rating]:
        """One rating for each puzzle, in order. Raises `PuzzleError` if there is a `refusal`."""
        each = self.rate_each(puzzles)
        ratings = each[0] if len(each) == 1 else [self._average(group) for group in zip(*each, strict=True)]
        if self._rescale is None or not ratings:
            return ratings
        scaled = self._rescale(np.array([(one.rating, one.low, one.high) for one in ratings])).tolist()
        return [
            replace(one, rating=rating, low=low, high=high, rescaled=True)
            for one, (rating, low, high) in zip(ratings, scaled, strict=True)
        ]

    def rate_table(
        self,
        table: Table,
        *,
        workers: int = 1,
        progress: bool = True,
        first_move: FirstMove | None = None,
        language: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Table:
        """Rate a pandas, polars or Arrow table, a Hugging Face dataset or a list of dicts, as a file is.

        Returns the same kind of table with the columns of ``chessdiff rate``, row for row and with the same
        index. A bad row has an ``error``. Long work shows its `progress`, and may use several `workers`, for
        which a script needs ``if __name__ == "__main__":``. The other arguments are those of `read_puzzles`.
        Raises `FormatError`, which is a `ColumnError` if `columns` would help.
        """
        reading = {"first_move": first_move, "language": language, "columns": columns}
        return cast(Table, rate_frame(self, table, workers, progress, **reading))

    def rate_each(self, puzzles: Iterable[Puzzle]) -> list[list[Rating]]:
        """Each model's own ratings, neither averaged nor rescaled."""
        results: list[list[Rating]] = [[] for _ in self._models]
        for batch in _batches(puzzles):
            computed = iter(self._featurizer().with_lines(batch))
            for result, bundle, model in zip(results, self.bundles, self._models, strict=True):
                inputs, lines = zip(*islice(computed, len(model.recipes)), strict=True)
                with _naming(bundle):
                    result += _with_rules(model.rate(batch, *inputs), lines[0])
        return results

    def embed(self, puzzles: Iterable[Puzzle]) -> NDArray[np.float32]:
        """[puzzles, width] Each puzzle's vector: the model's last layer. Several models' lie end to end.

        Raises `BundleError` for a model that gives none, and `PuzzleError` if there is a `refusal`.
        """
        models = [model for model in self._models if isinstance(model, NeuralModel)]
        if len(models) < len(self._models):
            raise BundleError(f"{self.name} gives no vectors: only a neural model does")
        rows = [
            np.hstack(
                [model.embed(inputs) for model, inputs in zip(models, self._featurizer()(batch), strict=True)]
            )
            for batch in _batches(puzzles)
        ]
        return np.vstack(rows) if rows else np.empty((0, 0), np.float32)

    def _featurizer(self) -> Featurizer:
        """With Stockfish, each process has its own: forked ones would talk down the same pipe."""
        owner = os.getpid() if any(STOCKFISH in recipe.inputs for recipe in self._recipes) else None
        if owner not in self._featurizers:
            self._featurizers.setdefault(owner, self._new_featurizer(*self._recipes))
        return self._featurizers[owner]

    def _average(self, ratings: Sequence[Rating]) -> Rating:
        """The mean in rating points, the themes that half of the models name, and the best explanation."""
        votes = Counter(theme for one in ratings for theme in one.themes)
        return replace(
            max(
                ratings, key=lambda one: (bool(one.temptations), bool(one.chances), not one.chances_estimated)
            ),
            rating=fmean(one.rating for one in ratings),
            low=fmean(one.low for one in ratings),
            high=fmean(one.high for one in ratings),
            model=self.name,
            themes=tuple(theme for theme, count in votes.most_common() if 2 * count >= len(ratings)),
        )


def _batches(puzzles: Iterable[Puzzle]) -> Iterator[list[Puzzle]]:
    """The puzzles in order, in lists with a limit on puzzles and on boards. A longer line goes alone."""
    batch: list[Puzzle] = []
    boards = 0
    for puzzle in puzzles:
        size = len(puzzle.moves) + 1
        if batch and (len(batch) == _BATCH_PUZZLES or boards + size > _BATCH_BOARDS):
            yield batch
            batch, boards = [], 0
        batch.append(puzzle)
        boards += size
    if batch:
        yield batch


def name_of(bundles: Iterable[Bundle]) -> str:
    """What a rater of these bundles signs its ratings with."""
    return "+".join(bundle.label for bundle in bundles)


def _with_rules(ratings: list[Rating], lines: Lines) -> list[Rating]:
    """Add what the board decides. That must not rest on guessed plies, so such lines are judged again."""
    ruled, played_on = apply_rules(ratings, lines), bb.where(lines.packed.guessed)
    if len(played_on):
        packed = lines.packed[played_on]
        given = Lines(packed.cut(packed.plies - packed.guessed))
        for n, rating in zip(played_on, apply_rules([ratings[n] for n in played_on], given), strict=True):
            ruled[n] = rating
    return ruled


def _restored(inputs: Sequence[Input], bundles: Sequence[Bundle], **options: Any) -> Rater:
    for declaration in inputs:
        register(declaration)
    return Rater(bundles, **options)


@contextmanager
def _naming(bundle: Bundle) -> Iterator[None]:
    try:
        yield
    except GraphError as error:
        raise BundleError(f"cannot run {bundle.folder}, which may be altered or too new: {error}") from error


def _load(bundle: Bundle, threads: int, device: str) -> NeuralModel | BoostingModel:
    """The model of the bundle's kind, which rates from the inputs of its `recipes`."""
    with _naming(bundle):
        if bundle.manifest.kind == "boosting":
            from chessdiff.rating.boosting import BoostingModel

            return BoostingModel(bundle, threads, device)
        return NeuralModel(bundle, threads, device)


def apply_rules(ratings: Sequence[Rating], lines: Lines) -> list[Rating]:
    """The ratings with the themes and the warnings that their puzzles' boards give. `lines` are those."""
    themes = themes_of(lines, [rating.themes for rating in ratings])
    return [
        amended(rating, themes=own_themes, warnings=rating.warnings + warnings)
        for rating, own_themes, warnings in zip(ratings, themes, line_cautions(lines), strict=True)
    ]


def line_cautions(lines: Lines) -> list[tuple[str, ...]]:
    """For each line, the codes of `chessdiff.cautions` that need its boards."""
    applies = {"mate_passed_up": _passes_up_mate(lines), "material_given_away": _gives_material_away(lines)}
    return [tuple(compress(applies, holds)) for holds in np.stack([*applies.values()], axis=1).tolist()]


def _passes_up_mate(lines: Lines) -> Mask:
    """Whether the solver, at any turn, could have mated and did not."""
    legal, plays_on = lines.legal, ~lines.black & lines.spread(~lines.mated[lines.at + 1])
    return np.greater(
        np.bincount(lines.line[legal.board], legal.mates(plays_on[legal.board]), len(lines.packed)), 0
    )


def _gives_material_away(lines: Lines) -> Mask:
    """Whether a legal capture of the last piece moved leaves that move a loss, once the exchange is over.

    A lone key move is spared: a book's is often a sacrifice.
    """
    legal, last = lines.legal, bb.where(lines.plies_left[lines.at] == 1)
    moves, end = lines.moves[last], lines.at[last] + 1
    target = np.full(len(lines), -1)
    target[end] = moves.target ^ 56
    takes = bb.where(legal.moves.target == target[legal.board])
    lost = np.zeros(len(last), np.intp)
    np.maximum.at(lost, lines.line[legal.board[takes]], legal.exchange[takes])
    promoted = np.maximum(VALUE[moves.promotion] - VALUE[chess.PAWN], 0)
    won = VALUE[lines.boards[end - 1].captured(moves)] + promoted
    given: Mask = (lost - won >= _LEAST_GIFT) & (lines.ply[end] > 2)
    return given
