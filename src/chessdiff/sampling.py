"""Draw positions from a bundle of the `generator` kind, without torch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chessdiff.bundle import Bundle
from chessdiff.encoding.position_code import HALFMOVES, LENGTH, VALUES
from chessdiff.engines.sessions import open_session
from chessdiff.errors import BundleError, SettingError

KIND = "generator"
GRAPH = "model.onnx"

_MASK = VALUES
_DRAWN = HALFMOVES  # the tokens before the clocks, which stay constant
_BATCH = 8  # small enough for a core's cache

Codes = NDArray[np.int64]


class Sampler:
    """Runs a diffusion model backwards, from noise to position codes. Nothing is repaired or left out."""

    def __init__(self, model: str | Path = "generator", *, threads: int = 1, device: str = "cpu") -> None:
        """Load the shipped generator, or a bundle's folder. Raises `BundleError`."""
        bundle = Bundle.open(model)
        if bundle.manifest.kind != KIND:
            raise BundleError(f"{bundle.folder} is of the kind {bundle.manifest.kind!r}, not a generator")
        self.label = bundle.label
        try:
            settings = bundle.manifest.model
            self.steps, self.rated = int(settings["steps"]), bool(settings["rated"])
            self._undo = {"absorbing": self._unmask, "uniform": self._denoise}[settings["transition"]]
        except (KeyError, TypeError, ValueError) as error:
            raise BundleError(f"the manifest in {bundle.folder} is damaged: {error!r}") from None
        self._session = open_session(bundle.read(GRAPH), threads, device)

    def sample(self, count: int, *, seed: int = 0, rating: float | None = None, start: int = 0) -> Codes:
        """[count, 72] The seed's samples from number `start` on, which `decode_position` turns into boards.

        White is the solver. A generator that is `rated` leans towards positions of that `rating`.
        """
        if min(count, seed, start) < 0:
            raise SettingError(f"count, seed and start cannot be negative, as in {count}, {seed}, {start}")
        if rating is not None and not 0 < rating < 4000:
            raise SettingError(f"a puzzle's rating is between 0 and 4000, not {rating}")
        # Each sample has its own random numbers, so how the samples are shared out does not change them.
        sources = [np.random.default_rng([seed, number]) for number in range(start, start + count)]
        batches = [self._undo(sources[n : n + _BATCH], rating or 0) for n in range(0, count, _BATCH)]
        return np.concatenate([np.empty((0, LENGTH), np.int64), *batches])

    def _unmask(self, sources: Sequence[np.random.Generator], rating: float) -> Codes:
        """Reveal one token a step, in random order. Two revealed at once could each be the only king."""
        codes = np.zeros((len(sources), LENGTH), np.int64)
        codes[:, :_DRAWN] = _MASK
        rows = np.arange(len(sources))
        for done, places in enumerate(np.stack([source.permutation(_DRAWN) for source in sources], axis=1)):
            step = max(round(self.steps * (1 - done / _DRAWN)), 1)
            chances = self._earlier(codes, step, rating)[rows, places, :_MASK]
            codes[rows, places] = _draw(chances, np.array([source.random() for source in sources]))
        return codes

    def _denoise(self, sources: Sequence[np.random.Generator], rating: float) -> Codes:
        """Take every step of the reverse process."""
        codes = np.stack([source.integers(VALUES, size=LENGTH) for source in sources])
        for step in range(self.steps, 0, -1):
            dice = np.stack([source.random(LENGTH) for source in sources])
            codes = _draw(self._earlier(codes, step, rating), dice)
        return codes

    def _earlier(self, codes: Codes, step: int, rating: float) -> NDArray[np.float32]:
        """[positions, 72, states] The probabilities of the tokens one step earlier."""
        steps, ratings = np.full(len(codes), step, np.int64), np.full(len(codes), rating, np.float32)
        [earlier] = self._session.run(None, {"tokens": codes, "step": steps, "rating": ratings})
        return np.asarray(earlier)


def _draw(chances: NDArray[np.float32], dice: NDArray[np.float64]) -> Codes:
    """An index along the last axis, in proportion to `chances`, for each number from 0 to 1 in `dice`."""
    totals = chances.cumsum(-1, dtype=np.float64)
    return np.asarray((totals <= dice[..., None] * totals[..., -1:]).sum(-1), np.int64)
