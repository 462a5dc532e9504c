"""Move ratings from Lichess's scale to another population's, keeping their order."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chessdiff._runtime.files import atomic_path
from chessdiff.errors import BundleError, SettingError

FORMAT_VERSION = 1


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
    witnesses: tuple[int, ...] = field(default=(), repr=False)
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
            saved = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise BundleError(f"cannot read the rescaler {path}: {error.strerror}") from None
        except ValueError as error:
            raise BundleError(f"{path} is not a rescaler: {error}") from None
        if not isinstance(saved, dict) or saved.get("kind") != "rescaler":
            raise BundleError(f"{path} is not a rescaler: chessdiff-evaluate writes one")
        if saved.get("format_version") != FORMAT_VERSION:
            raise BundleError(
                f"the rescaler {path} has format version {saved.get('format_version')}, "
                f"and this chessdiff reads {FORMAT_VERSION}"
            )
        try:
            return cls(
                centre=saved["centre"],
                level=saved["level"],
                lower=Side(**saved["lower"]),
                upper=Side(**saved["upper"]),
                model=str(saved.get("model", "")),
                fitted_to=str(saved.get("fitted_to", "")),
                witnesses=tuple(map(int, saved.get("witnesses", ()))),
            )
        except KeyError as error:
            raise BundleError(f"the rescaler {path} is damaged: it has no {error}") from None
        except (TypeError, ValueError) as error:
            raise BundleError(f"the rescaler {path} is damaged: {error}") from None

    def save(self, path: str | Path) -> None:
        """Write JSON, whole or not at all. Raises `BundleError` if the path cannot be written."""
        saved = {"kind": "rescaler", "format_version": FORMAT_VERSION, **asdict(self)}
        try:
            with atomic_path(Path(path)) as scratch:
                scratch.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise BundleError(f"cannot write the rescaler {path}: {error.strerror}") from None
