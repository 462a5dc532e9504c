"""The records under evaluation, and what each model said of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chessdiff._runtime.settings import Count
from chessdiff.bundle import Bundle
from chessdiff.data.labels import SETTLED_PLAYS
from chessdiff.data.leakage import Split

Estimates = NDArray[np.float64]
"""[records, 3]: the rating, then the low and high ends of its 80% range. NaN for a bad record.

The ends alone are NaN where a file gives no range.
"""


class CaseSource(Struct, frozen=True, forbid_unknown_fields=True):
    """Files, folders or globs of puzzles, and which of their records to take."""

    paths: tuple[str, ...]
    split: Split | None = None
    min_plays: int | None = None
    max_deviation: float | None = None
    limit: Count | None = None
    """Counted after the other filters."""

    @property
    def filtered(self) -> bool:
        """Whether records may be left out from the middle of a file."""
        return (self.split, self.min_plays, self.max_deviation) != (None, None, None)


@dataclass(frozen=True, slots=True)
class Case:
    """What evaluation keeps of one record. A bad record has an `error`."""

    id: str
    source: str
    line: int
    label: float | None = None
    plays: int | None = None
    themes: tuple[str, ...] = ()
    solver_moves: int = 0
    split: str | None = None
    key: int = 0
    """See `puzzle_key`."""
    position: int = 0
    """See `data.leakage.position_hashes`."""
    traits: tuple[int, ...] = ()
    """See `weighting.Traits`. Only with a target to weight to."""
    error: str | None = None


@dataclass(frozen=True)
class Column:
    """One model's estimates, in the order of the cases."""

    model: str
    """Each bundle's name and hash, as in ``lite@1a2b3c4d``."""
    estimates: Estimates
    bundles: tuple[Bundle, ...] | None = ()
    """To check for leaks: none for a column that is made from others, and `None` if they are unknown."""
    in_sample: bool = False
    """Whether its rescaler was fitted to some of these cases' labels."""


@dataclass(frozen=True)
class RatedCases:
    """Every record taken, in order, and a column for each model. The last column is the final answer."""

    cases: Sequence[Case]
    columns: dict[str, Column]

    @property
    def final(self) -> Column:
        """The rescaled column if there is one, or else the ensemble, or else the only model."""
        return next(reversed(self.columns.values()))

    @cached_property
    def failures(self) -> list[Case]:
        """The records that have no rating."""
        return [case for case in self.cases if case.error]

    @cached_property
    def rated(self) -> NDArray[np.intp]:
        """The indices of the other records."""
        return np.flatnonzero([not case.error for case in self.cases])

    @cached_property
    def labels(self) -> NDArray[np.float64]:
        """Each case's true rating; NaN where it has none, or failed."""
        return np.array([None if case.error else case.label for case in self.cases], dtype=np.float64)

    def subsets(self) -> dict[str, NDArray[np.intp]]:
        """The indices to score: ``settled`` if any puzzle is, then ``all``. Empty without labels."""
        scored = np.isfinite(self.labels)
        settled = np.array([(case.plays or 0) >= SETTLED_PLAYS for case in self.cases], dtype=bool)
        masks = {"settled": scored & settled, "all": scored}
        return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}


def puzzle_key(fen: str, uci: str) -> int:
    """A 48-bit hash of a position, with the solver to move and without its clocks, and a solution."""
    text = " ".join([*fen.split()[:4], *uci.split()])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())
