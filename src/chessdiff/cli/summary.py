"""Sum up a run's errors and warnings, so that each kind is told once."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from chessdiff.cautions import MESSAGES
from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.stream import Result

if TYPE_CHECKING:
    from chessdiff.compose.choosing import Selection

_MOST_KINDS = 20
_PLACE = re.compile(r"^\w+ \d+: ")
_PARTICULARS = re.compile(r"""[:(]| ['"]|\d""")


def tell(*lines: str) -> None:
    """Print lines on standard error, with no control character left for the terminal to obey."""
    for line in lines:
        print(one_line(line), file=sys.stderr)


@dataclass
class Tally:
    """How often each kind of fault came up, and its first case. Memory does not grow with the input."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, str] = field(default_factory=dict)

    def add(self, kind: str, case: str) -> None:
        self.counts[kind] += 1
        self.firsts.setdefault(kind, case)


@dataclass
class Summary:
    """What became of the results that have passed through `watch`."""

    selection: Selection | None = None
    chosen: int = 0
    rated: int = 0
    failed: int = 0
    errors: Tally = field(default_factory=Tally)
    warnings: Tally = field(default_factory=Tally)

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        """Yield the results, or those wished for. Count every error, and the warnings of those yielded."""
        counted = self._counted(results)
        for result in self.selection.select(counted) if self.selection else counted:
            self.chosen += result.rating is not None
            for code in result.warnings:
                self.warnings.add(code, f"{result.record.entry.source}: line {result.record.entry.line}")
            yield result

    def _counted(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            entry, error = result.record.entry, result.record.error
            if error is None:
                self.rated += 1
            else:
                self.failed += 1
                kind = _PARTICULARS.split(_PLACE.sub("", error), maxsplit=1)[0]
                if kind in self.errors.counts or len(self.errors.counts) < _MOST_KINDS:
                    self.errors.add(kind, f"{entry.source}: {error}")
            yield result

    def lines(self) -> list[str]:
        """A line for each kind of warning and error, then the totals. Empty if all went well."""
        lines = [
            f"warning: {self.warnings.firsts[code]}{_more(count)}: {MESSAGES[code]} [{code}]"
            for code, count in self.warnings.counts.items()
        ]
        lines += [f"error: {self.errors.firsts[kind]}{_more(n)}" for kind, n in self.errors.counts.items()]
        if untold := self.failed - self.errors.counts.total():
            lines.append(f"error: {untold:,} more of other kinds")
        if self.failed and self.rated + self.failed > 1:
            lines.append(f"{self.rated:,} rated, {self.failed:,} failed")
        if self.selection and (shortfall := self.selection.shortfall(self.chosen)):
            lines.append(f"warning: {shortfall}, among the {self.rated:,} that were rated")
        return lines


def _more(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""
