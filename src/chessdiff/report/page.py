"""Results as one self-contained HTML page, to read on a screen or to print."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TextIO

from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first
from chessdiff.report.cards import cards_of, default_title, template

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish

_MOST_BARS = 12


@dataclass(frozen=True)
class Bin:
    """How many ratings lie from `start` up to, but not at, `end`."""

    start: int
    end: int
    count: int


def write_page(
    results: Iterable[Rating],
    file: TextIO,
    *,
    title: str | None = None,
    engine: Stockfish | None = None,
    keep_order: bool = False,
) -> None:
    """Write the puzzles, then the bad records. The page has no script and loads nothing.

    They come easiest first, unless `keep_order`. With `engine`, each tempting move gets its refutation.
    Raises `EngineError`.
    """
    results = list(results) if keep_order else easiest_first(results)
    cards = cards_of(results, engine)
    failures = [result.record for result in results if result.error]
    bars = histogram([round(card.explanation.rating.rating) for card in cards])
    title = title or default_title(results)
    file.writelines(template("page.html").generate(title=title, cards=cards, failures=failures, bars=bars))


def histogram(ratings: Sequence[int]) -> list[Bin]:
    """At most a dozen adjoining bars of a round width, which hold every rating."""
    if not ratings:
        return []
    low, high, width = min(ratings), max(ratings), 100
    while high // width - low // width >= _MOST_BARS:
        width *= 2
    counts = Counter(rating // width for rating in ratings)
    return [Bin(n * width, (n + 1) * width, counts[n]) for n in range(low // width, high // width + 1)]
