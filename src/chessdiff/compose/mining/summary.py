"""What a coach wants to know of a player's tactics: which were found, missed and allowed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from chessdiff.rating.result import Rating

_BAND = 400  # rating points
_WEAKEST = 3


@dataclass
class Counts:
    """How many tactics of each kind."""

    found: int = 0
    missed: int = 0
    allowed: int = 0

    def __str__(self) -> str:
        return f"{self.found:,} found, {self.missed:,} missed, {self.allowed:,} allowed"


@dataclass
class PlayerSummary:
    """A player's tactics, counted. A tactic counts under each of its themes. `str` gives it as a table."""

    total: Counts = field(default_factory=Counts)
    _themes: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    _bands: dict[int, Counts] = field(default_factory=lambda: defaultdict(Counts))

    def add(self, result: Rating) -> None:
        """Count one of `mine`'s results, unless it is an error or was left unplayed."""
        if result.mined is None or (kind := result.mined.kind) not in vars(self.total):
            return
        band = self._bands[round(result.rating) // _BAND * _BAND]
        for counts in self.total, band, *(self._themes[theme] for theme in result.themes):
            vars(counts)[kind] += 1

    @property
    def by_theme(self) -> dict[str, Counts]:
        """The counts of each theme, commonest first."""
        return dict(sorted(self._themes.items(), key=lambda item: (-sum(vars(item[1]).values()), item[0])))

    @property
    def by_band(self) -> dict[str, Counts]:
        """The counts of each band of puzzle ratings, such as ``1200-1599``, easiest first."""
        return {f"{low}-{low + _BAND - 1}": self._bands[low] for low in sorted(self._bands)}

    @property
    def weakest(self) -> list[str]:
        """Up to three themes in which those missed and allowed most outnumber those found."""
        excess = {theme: one.missed + one.allowed - one.found for theme, one in self.by_theme.items()}
        return sorted((theme for theme in excess if excess[theme] > 0), key=lambda t: -excess[t])[:_WEAKEST]

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, fit for JSON."""
        return {
            "total": asdict(self.total),
            "by_theme": {theme: asdict(counts) for theme, counts in self.by_theme.items()},
            "by_band": {band: asdict(counts) for band, counts in self.by_band.items()},
            "weakest": self.weakest,
        }

    def __str__(self) -> str:
        lines, width = [str(self.total)], max(map(len, [*self._themes, *self.by_band, "Rating"]))
        for heading, rows in ("Theme", self.by_theme), ("Rating", self.by_band):
            if rows:
                lines += ["", f"{heading:<{width}}  Found  Missed  Allowed"]
                lines += [
                    f"{name:<{width}}{c.found:7,}{c.missed:8,}{c.allowed:9,}" for name, c in rows.items()
                ]
        if weakest := self.weakest:
            lines += ["", "Weakest themes:", *(f"  {theme}: {self._themes[theme]}" for theme in weakest)]
        return "\n".join(lines)


def summarize(results: Iterable[Rating]) -> PlayerSummary:
    """Count the results of `mine` for one player. It can count only the `kinds` that were mined."""
    summary = PlayerSummary()
    for result in results:
        summary.add(result)
    return summary
