"""What an update has to tell its user, with each remark told once."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

_MOST_TOLD = 20
_MOST_PLACES = 5


@dataclass
class Remarks:
    """Errors or warnings: how often each came up, and the first few places."""

    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[tuple[str, int]]] = field(default_factory=dict)

    def add(self, remark: str, source: str, line: int) -> None:
        self.counts[remark] += 1
        if self.counts[remark] <= _MOST_PLACES:
            self.places.setdefault(remark, []).append((source, line))

    def lines(self) -> list[str]:
        """A line for each remark, as in ``log.csv: line 4 (and line 9): unknown puzzle 'x'``."""
        told = dict(islice(self.counts.items(), _MOST_TOLD))
        lines = [f"{self._where(remark)}: {remark}" for remark in told]
        untold = self.counts.total() - sum(told.values())
        return [*lines, f"{untold:,} more rows, for other causes"] if untold else lines

    def _where(self, remark: str) -> str:
        (source, line), *others = self.places[remark]
        more = [f"line {at}" if file == source else f"{file}: line {at}" for file, at in others]
        if unplaced := self.counts[remark] - 1 - len(others):
            more.append(f"{unplaced:,} more")
        return f"{source}: line {line}" + (f" (and {', '.join(more)})" if more else "")
