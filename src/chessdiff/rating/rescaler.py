"""Move ratings from Lichess's scale to another population's, keeping their order."""

from __future__ import annotations

import json
import logging
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from chessdiff._runtime.files import atomic_path
from chessdiff.errors import BundleError, SettingError

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


class _Header(msgspec.Struct):
    kind: Literal["rescaler"]
    format_version: int


@dataclass(frozen=True)
class Side:
    """One half of the curve: its slope at the centre, and the distance at which that slope has halved."""

    slope: float
    knee: float

    def __post_init__(self) -> None:
        if not (0 < self.slope < math.inf and 0 < self.knee < math.inf):
            raise SettingError(f"slope and knee must be positive, not {self.slope} and {self.knee}")

    def __call__(self, distance: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where each distance from the centre ends up. Zero stays zero."""
        return self.slope * self.knee * np.log1p(distance / self.knee)


@dataclass(frozen=True)
class Rescaler:
    """A continuous, increasing curve that takes `centre` to `level` and is log-shaped on either side."""

    centre: float
    level: float
    lower: Side
    upper: Side
    model: str = ""
    """The model whose predictions it was fitted on."""
    fitted_to: str = ""
    """The puzzles or the target that it was fitted to, in words."""
    puzzle_hashes: tuple[int, ...] = field(default=(), repr=False)
    """Hashes of some of the puzzles whose labels it saw, so that a score on them can say so."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.centre) and math.isfinite(self.level)):
            raise SettingError(f"centre and level must be finite, not {self.centre} and {self.level}")

    def __call__(self, ratings: ArrayLike) -> NDArray[np.float64]:
        """Rescale an array of any shape."""
        offset = np.asarray(ratings, dtype=np.float64) - self.centre
        return self.level + np.where(offset > 0, self.upper(np.abs(offset)), -self.lower(np.abs(offset)))

    @classmethod
    def load(cls, path: str | Path) -> Rescaler:
        """Read what `save` wrote. Raises `BundleError` if it is missing, damaged or too new."""
        try:
            saved = json.loads(Path(path).read_bytes())  # unlike msgspec, it takes an editor's BOM
            if (version := msgspec.convert(saved, _Header).format_version) != FORMAT_VERSION:
                raise BundleError(
                    f"{path} has format version {version}; this chessdiff reads {FORMAT_VERSION}"
                )
            return msgspec.convert(saved | {"puzzle_hashes": saved.get("witnesses", ())}, cls)
        except OSError as error:
            raise BundleError(f"cannot read the rescaler {path}: {error.strerror}") from None
        except (json.JSONDecodeError, UnicodeError, RecursionError, msgspec.ValidationError) as error:
            raise BundleError(f"{path} is not a rescaler, or is damaged: {error}") from None

    @classmethod
    def load_for(cls, model: str, path: str | Path) -> Rescaler:
        """`load`, with a logged warning if it was fitted for another model than this one."""
        rescaler = cls.load(path)
        if rescaler.model not in ("", model):
            log.warning("%s was fitted for %s, not %s: fit it again.", path, rescaler.model, model)
        return rescaler

    def save(self, path: str | Path) -> None:
        """Write JSON, whole or not at all. Raises `BundleError` if the path cannot be written."""
        saved = {"kind": "rescaler", "format_version": FORMAT_VERSION, **asdict(self)}
        saved["witnesses"] = saved.pop("puzzle_hashes")
        try:
            with atomic_path(Path(path)) as scratch:
                scratch.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise BundleError(f"cannot write the rescaler {path}: {error.strerror}") from None
