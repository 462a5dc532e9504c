"""Rate puzzles with one model, or with the average of several."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from chessdiff._runtime.sessions import check_device
from chessdiff.bundle import Bundle
from chessdiff.errors import BundleError, ChessdiffError, SettingError
from chessdiff.features.inputs import Featurizer
from chessdiff.features.recipe import STOCKFISH, Recipe
from chessdiff.puzzle import Puzzle
from chessdiff.rating.neural import NeuralModel
from chessdiff.rating.rescaler import Rescaler
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from chessdiff.boosting.model import BoostingModel

_BATCH = 256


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
        with _blaming(bundles):
            self._models = [_load(bundle, threads, device) for bundle in bundles]
        self._recipes = [recipe for _, own in self._models for recipe in own]
        self._new_featurizer = partial(
            Featurizer, nets=nets, threads=threads, download=download, device=device, stockfish=stockfish
        )
        self._featurizers: dict[int | None, Featurizer] = {}
        with _blaming(bundles):
            self._featurizer()

    def __reduce__(self) -> tuple[Callable[[], Rater], tuple[()]]:
        """A pickled copy loads the same bundles afresh."""
        return partial(Rater, self.bundles, rescale=self._rescale, **self._new_featurizer.keywords), ()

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
        rescaler = Rescaler.load(rescale) if isinstance(rescale, str | Path) else rescale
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

    def rate_each(self, puzzles: Iterable[Puzzle]) -> list[list[Rating]]:
        """Each model's own ratings, neither averaged nor rescaled."""
        results: list[list[Rating]] = [[] for _ in self._models]
        featurizer, remaining = self._featurizer(), iter(puzzles)
        while batch := list(islice(remaining, _BATCH)):
            with _blaming([bundle for bundle in self.bundles if not bundle.manifest.checksums]):
                inputs = iter(featurizer(batch))
                for result, (model, recipes) in zip(results, self._models, strict=True):
                    result += model.rate(batch, *islice(inputs, len(recipes)))
        return results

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
            max(ratings, key=lambda one: (bool(one.temptations), bool(one.chances))),
            rating=fmean(one.rating for one in ratings),
            low=fmean(one.low for one in ratings),
            high=fmean(one.high for one in ratings),
            model=self.name,
            themes=tuple(theme for theme, count in votes.most_common() if 2 * count >= len(ratings)),
        )


def name_of(bundles: Iterable[Bundle]) -> str:
    """What a rater of these bundles signs its ratings with."""
    return "+".join(bundle.label for bundle in bundles)


@contextmanager
def _blaming(bundles: Sequence[Bundle]) -> Iterator[None]:
    """Name the bundles in an error that a manifest, a graph or trees may have caused."""
    try:
        yield
    except (ChessdiffError, OSError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's and LightGBM's errors share no narrower base
        if not bundles:
            raise
        folders = " or ".join(str(bundle.folder) for bundle in bundles)
        raise BundleError(f"cannot run {folders}, which may be altered or too new: {error!r}") from error


def _load(bundle: Bundle, threads: int, device: str) -> tuple[NeuralModel | BoostingModel, Sequence[Recipe]]:
    """The model of the bundle's kind, and the recipes whose inputs it rates from."""
    if bundle.manifest.kind == "boosting":
        from chessdiff.boosting.model import BoostingModel

        trees = BoostingModel(bundle, threads, device)
        return trees, trees.recipes
    model = NeuralModel(bundle, threads, device)
    return model, [model.recipe]
