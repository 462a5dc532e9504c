"""Draw positions from a bundle of the `generator` kind, without torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import Session
from chessdiff._runtime.settings import Count
from chessdiff.bundle import Bundle
from chessdiff.encoding.position_code import HALFMOVES, LENGTH, VALUES
from chessdiff.errors import BundleError, SettingError

KIND = "generator"
GRAPH = "model.onnx"

_MASK = VALUES
_DRAWN = HALFMOVES  # the tokens before the clocks, which stay constant
_BATCH = 8  # small enough for a core's cache

Codes = NDArray[np.int64]
Sources = Sequence[np.random.Generator]


class _Manifest(msgspec.Struct):
    transition: Literal["absorbing", "uniform"]
    steps: Count
    rated: bool


class Sampler:
    """Runs a diffusion model backwards, from noise to position codes. Nothing is repaired or left out."""

    def __init__(self, model: str | Path = "generator", *, threads: int = 1, device: str = "cpu") -> None:
        """Load the shipped generator, or a bundle's folder. Raises `BundleError`."""
        bundle = Bundle.open(model)
        if bundle.manifest.kind != KIND:
            raise BundleError(f"{bundle.folder} is of the kind {bundle.manifest.kind!r}, not a generator")
        self.label = bundle.label
        settings = bundle.model(_Manifest)
        self.steps, self.rated = settings.steps, settings.rated
        self._undo = self._unmask if settings.transition == "absorbing" else self._denoise
        self._session = Session(bundle.read(GRAPH), threads, device)
        self._load = partial(Sampler, model, threads=threads, device=device)

    def __reduce__(self) -> tuple[Callable[[], Sampler], tuple[()]]:
        """A pickled copy loads the same bundle afresh."""
        return self._load, ()

    def sample(self, count: int, *, seed: int = 0, rating: float | None = None, start: int = 0) -> Codes:
        """[count, 72] The seed's samples from number `start` on, which `decode_position` turns into boards.

        White is the solver. A generator that is `rated` leans towards positions of that `rating`.
        """
        if min(count, seed, start) < 0:
            raise SettingError(f"count, seed and start cannot be negative, as in {count}, {seed}, {start}")
        # Each sample has its own random numbers, so how the samples are shared out does not change them.
        sources = [np.random.default_rng([seed, number]) for number in range(start, start + count)]
        return self._redraw(np.zeros(LENGTH, np.int64), _DRAWN, _DRAWN, sources, rating)

    def vary(
        self, code: NDArray[np.integer[Any]], count: int, *, seed: Sequence[int], rating: float | None = None
    ) -> Codes:
        """[count, 72] Copies of a position, each with a quarter of its squares turned to noise and back."""
        sources = [np.random.default_rng([*seed, number, 1]) for number in range(count)]
        return self._redraw(code.astype(np.int64), 16, 64, sources, rating)

    def _redraw(self, code: Codes, count: int, among: int, sources: Sources, rating: float | None) -> Codes:
        """For each source, the code with `count` of its first `among` tokens drawn afresh."""
        check_rating(rating)
        batches = [np.empty((0, LENGTH), np.int64)]
        for first in range(0, len(sources), _BATCH):
            own = sources[first : first + _BATCH]
            places = np.stack([source.permutation(among)[:count] for source in own], axis=1)
            batches.append(self._undo(np.tile(code, (len(own), 1)), places, own, rating or 0))
        return np.concatenate(batches)

    def _unmask(self, codes: Codes, places: Codes, sources: Sources, rating: float) -> Codes:
        """Mask [tokens, positions] `places`, and reveal one a step: two at once could both be the king."""
        rows = np.arange(len(codes))
        codes[rows, places] = _MASK
        for done, place in enumerate(places):
            chances = self._earlier(codes, self._step_for(len(places) - done), rating)[rows, place, :_MASK]
            codes[rows, place] = _draw(chances, np.array([source.random() for source in sources]))
        return codes

    def _denoise(self, codes: Codes, places: Codes, sources: Sources, rating: float) -> Codes:
        """Put noise in the `places`, and take every step of the reverse process from there."""
        noise = [source.integers(VALUES, size=len(places)) for source in sources]
        codes[np.arange(len(codes)), places] = np.stack(noise, axis=1)
        for step in range(self._step_for(len(places)), 0, -1):
            dice = np.stack([source.random(LENGTH) for source in sources])
            codes[:, :_DRAWN] = _draw(self._earlier(codes, step, rating), dice)[:, :_DRAWN]
        return codes

    def _step_for(self, noisy: int) -> int:
        """The step at which about so many tokens are noise."""
        return max(round(self.steps * noisy / _DRAWN), 1)

    def _earlier(self, codes: Codes, step: int, rating: float) -> NDArray[np.float32]:
        """[positions, 72, states] The probabilities of the tokens one step earlier."""
        steps, ratings = np.full(len(codes), step, np.int64), np.full(len(codes), rating, np.float32)
        return self._session.run({"tokens": codes, "step": steps, "rating": ratings})["earlier"]


def check_rating(rating: float | None) -> None:
    """Raise `SettingError` for a rating that cannot be asked for."""
    if rating is not None and not 0 < rating < 4000:
        raise SettingError(f"a puzzle's rating is between 0 and 4000, not {rating:g}")


def _draw(chances: NDArray[np.float32], dice: NDArray[np.float64]) -> Codes:
    """An index along the last axis, in proportion to `chances`, for each number from 0 to 1 in `dice`."""
    totals = chances.cumsum(-1, dtype=np.float64)
    return np.asarray((totals <= dice[..., None] * totals[..., -1:]).sum(-1), np.int64)
