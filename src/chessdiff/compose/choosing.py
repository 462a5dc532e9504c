"""Choose rated puzzles by their rating and themes, and a number of them that is spread over the range."""

import difflib
import logging
import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from chessdiff.cautions import DOUBTFUL
from chessdiff.errors import SettingError
from chessdiff.formats.records import folded
from chessdiff.rating.result import Rating

log = logging.getLogger(__name__)


def choose(
    puzzles: Iterable[Rating],
    *,
    rating: str | tuple[float, float] | None = None,
    themes: str | Iterable[str] = (),
    count: int | None = None,
    own_themes: Iterable[str] = (),
) -> list[Rating]:
    """The ratings, or the results of `mine`, that lie in the range `rating` and have any of the `themes`.

    With a `count` they are so many different positions, spread over the range, easiest first, and the same
    each time. Bad records and doubted lines are left out, and a warning is logged for those lines, or if
    there are too few. Raises `SettingError` for a theme that is not among `chessdiff.themes.THEMES` or a
    model's `own_themes`.
    """
    selection = Selection(rating, themes, count, own_themes)
    chosen = [one for one in selection.select(puzzles) if not one.error]
    if shortfall := selection.shortfall(len(chosen)):
        log.warning(shortfall)
    return chosen


@dataclass(init=False)
class Selection:
    """Which puzzles are wanted. `choose` explains the arguments. Raises `SettingError` for a wrong one."""

    low: float
    high: float
    themes: tuple[str, ...]
    count: int | None
    doubted: int = field(default=0, compare=False)
    """How many puzzles the last `select` left out only because their lines look like no solution."""

    def __init__(
        self,
        rating: str | tuple[float, float] | None = None,
        themes: str | Iterable[str] = (),
        count: int | None = None,
        own_themes: Iterable[str] = (),
    ) -> None:
        self.low, self.high = (
            parse_range(rating) if isinstance(rating, str) else rating or (-math.inf, math.inf)
        )
        if not self.low <= self.high:
            raise SettingError(f"the rating range runs backwards, from {self.low:g} to {self.high:g}")
        if count is not None and count < 1:
            raise SettingError(f"the count must be 1 or more, not {count}")
        texts, own = [themes] if isinstance(themes, str) else themes, tuple(own_themes)
        self.themes = tuple(dict.fromkeys(_theme(name, own) for text in texts for name in text.split(",")))
        self.count = count

    def fits(self, rating: Rating) -> bool:
        """Whether the rating, in whole points, is in the range, and the puzzle has one of the themes."""
        has_theme = not self.themes or any(theme in rating.themes for theme in self.themes)
        return has_theme and self.low <= round(rating.rating) <= self.high

    def select(self, puzzles: Iterable[Rating]) -> Iterator[Rating]:
        """Yield the wanted puzzles, in memory that does not grow with the input.

        Without a count they come as they arrive, and so do the bad records among them.
        """
        self.doubted, is_choosing = 0, self != Selection()
        fitting = (one for one in puzzles if one.error or not is_choosing or self._is_wanted(one))
        if self.count is None:
            yield from fitting
        elif candidates := _candidates(fitting, self.count):
            places = spread([points for points, _ in candidates], min(self.count, len(candidates)))
            yield from (candidates[place][1] for place in places)

    def _is_wanted(self, rating: Rating) -> bool:
        if not self.fits(rating):
            return False
        self.doubted += DOUBTFUL in rating.warnings
        return DOUBTFUL not in rating.warnings

    def shortfall(self, chosen: int) -> str | None:
        """A sentence on `select` having given too few puzzles or left out doubted lines; or else `None`."""
        said = []
        if chosen < (self.count or 1):
            found = f"only {chosen:,} of {self.count:,}" if chosen else "no"
            said.append(f"found {found} puzzles {self}".rstrip())
        if self.doubted:
            lines = "1 line that looks" if self.doubted == 1 else f"{self.doubted:,} lines that look"
            said.append(f"left out {lines} like no solution")
        return ", and ".join(said) or None

    def __str__(self) -> str:
        """The conditions in words, as in ``rated 900 to 1200 with the theme fork or pin``."""
        ranges = {
            (True, True): f"rated {self.low:g} to {self.high:g}",
            (True, False): f"rated {self.low:g} or more",
            (False, True): f"rated {self.high:g} or less",
        }
        rated = ranges.get((math.isfinite(self.low), math.isfinite(self.high)), "")
        return f"{rated} with the theme {' or '.join(self.themes)}".strip() if self.themes else rated


def parse_range(text: str) -> tuple[float, float]:
    """The two ends of ``900-1200``, ``1800-`` or ``-1200``. Raises `SettingError`."""
    match = re.fullmatch(r"\s*([0-9]*)\s*[-–]\s*([0-9]*)\s*", text)
    if not match or not any(match.groups()):
        raise SettingError(f"--rating takes a range such as 1200-1600, 1800- or -1200, not {text!r}")
    return float(match[1] or -math.inf), float(match[2] or math.inf)


def _theme(name: str, own: Sequence[str]) -> str:
    """A theme as Lichess spells it: ``Mate in 2`` is ``mateIn2``."""
    from chessdiff.themes import THEMES

    known = {folded(theme): theme for theme in (*THEMES, "save", *own)}
    if (wanted := folded(name)) in known:
        return known[wanted]
    longer = [key for key in known if len(wanted) > 2 and wanted in key]
    near = [known[key] for key in dict.fromkeys([*longer, *difflib.get_close_matches(wanted, known)])]
    advice = f"did you mean {' or '.join(near)}?" if near else f"choose from {', '.join(known.values())}"
    raise SettingError(f"there is no theme {name!r}: {advice}")


def _candidates(results: Iterable[Rating], count: int) -> list[tuple[int, Rating]]:
    """Different positions with their whole ratings, easiest first: the first few of every such rating.

    Each rating keeps as few as leave `count` in all, so there are at most `count` and one for each rating.
    """
    layers: list[dict[int, tuple[str, Rating]]] = []  # layer n has each rating's nth puzzle
    depths: dict[int, int] = defaultdict(int)
    positions: set[str] = set()
    for result in results:
        if result.error:
            continue
        points, position = round(result.rating), result.puzzle.fen.rsplit(" ", 2)[0]  # without its clocks
        if position in positions or (depths[points] >= len(layers) and len(positions) >= count):
            continue
        if depths[points] == len(layers):
            layers.append({})
        layers[depths[points]][points] = position, result
        depths[points] += 1
        positions.add(position)
        while len(positions) - len(layers[-1]) >= count:
            positions.difference_update(spare for spare, _ in layers.pop().values())
    kept = ((points, result) for layer in layers for points, (_, result) in layer.items())
    return sorted(kept, key=lambda candidate: candidate[0])


def spread(ratings: Sequence[int], count: int) -> list[int]:
    """The places of `count` of these sorted ratings, as far apart as they can be. One is the middle one."""
    if count == 1:
        return [bisect_left(ratings, (ratings[0] + ratings[-1]) / 2)]

    def spaced(gap: int) -> list[int]:
        places = [0]
        while (place := bisect_left(ratings, ratings[places[-1]] + gap, places[-1] + 1)) < len(ratings):
            places.append(place)
        return places

    too_wide = bisect_left(
        range(ratings[-1] - ratings[0] + 1), True, key=lambda gap: len(spaced(gap)) < count
    )
    places = spaced(too_wide - 1)
    return [places[round(step * (len(places) - 1) / (count - 1))] for step in range(count)]
