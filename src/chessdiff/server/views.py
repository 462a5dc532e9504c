"""What the page shows of an upload's results, and which it hands out. It shares `report`'s templates."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import is_wanted, parse_kinds
from chessdiff.compose.mining.summary import summarize
from chessdiff.rating.stream import Result, easiest_first
from chessdiff.rating.wording import chance_note, scale_note, theme_name
from chessdiff.report.cards import cards_of, default_title, template
from chessdiff.report.formats import Format
from chessdiff.report.page import histogram
from chessdiff.server.limits import Limits

_CARDS = 24
"""At a time. It fills a row of one to four."""

_FORMATS = {
    Format.PLAY: "A page to play",
    Format.WORKSHEET: "A worksheet to print",
    Format.HTML: "A page with ratings",
    Format.PGN: "PGN",
    Format.CSV: "CSV, for a spreadsheet",
    Format.JSONL: "JSON Lines",
    Format.TABLE: "A table as text",
    Format.INTS: "Only the ratings",
}


class Filters(BaseModel):
    """The page's filters."""

    upload: list[str]
    low: float = -math.inf
    high: float = math.inf
    theme: str | None = None
    kind: str | None = None
    count: int | None = None
    order: Literal["easiest", "hardest", "given"] = "easiest"
    player: str | None = None
    """Whose games were mined. It filters nothing, but brings a summary."""

    @property
    def selection(self) -> Selection:
        """Raises `SettingError`. The page offers only themes that its results have, so any is known."""
        themes = [self.theme] if self.theme else []
        return Selection((self.low, self.high), themes, self.count, own_themes=themes)

    def fitting(self, results: Sequence[Result]) -> Iterator[Result]:
        """What `Selection.select` gives, of the wanted kinds of tactic."""
        kinds = parse_kinds(self.kind) if self.kind else None
        return self.selection.select(
            one for one in results if not (kinds and one.rating) or is_wanted(one.extra.get("kind"), kinds)
        )

    def of(self, results: Sequence[Result]) -> list[Result]:
        """The wanted puzzles in the wanted order, without the bad records."""
        wanted = set(map(id, self.fitting(results)))
        chosen = [result for result in results if result.rating and id(result) in wanted]
        if self.order == "given":
            return chosen
        return easiest_first(chosen)[:: -1 if self.order == "hardest" else 1]

    def for_file(self, results: Sequence[Result], format: Format) -> list[Result]:
        """What a download holds. Bad records stay in it, as with `rate`, unless there is a count."""
        if format is Format.INTS and self.selection == Selection() and not self.kind:
            return list(results)  # bare numbers mean something only line for line beside the input
        if self.order == "given" and not self.count:
            return list(self.fitting(results))
        return self.of(results) + [result for result in results if not (result.rating or self.count)]


def home_page(model: str, limits: Limits, has_stockfish: bool) -> str:
    """The page, before anything has been sent."""
    return _render("site", model=model, limits=limits, has_stockfish=has_stockfish, formats=_FORMATS)


def view_of(results: Sequence[Result], filters: Filters, start: int) -> dict[str, Any]:
    """The summary, the themes on offer and the cards from `start` on. Raises `SettingError`."""
    rated = [result.rating for result in results if result.rating]
    chosen = filters.of(results)
    ratings = [round(result.rating.rating) for result in chosen if result.rating]
    themes = Counter(theme for rating in rated for theme in rating.themes)
    cards = cards_of(chosen[start : start + _CARDS], first=start + 1)
    return {
        "rated": len(rated),
        "mined": any("kind" in result.extra for result in results),
        "chosen": len(chosen),
        "notice": filters.selection.shortfall(len(chosen)) if rated else None,
        "themes": [(theme, f"{theme_name(theme)} ({count:,})") for theme, count in sorted(themes.items())],
        "summary": _render(
            "site-summary",
            total=len(rated),
            ratings=ratings,
            player=filters.player,
            tactics=summarize(results),
            bars=histogram(ratings),
            scale=scale_note(rated[0]) if rated else "",
            failures=[result.record for result in results if not result.rating],
        ),
        "notes": chance_note(rated[0]) if rated else "",
        "cards": _render("site-cards", cards=cards),
    }


def _render(name: str, **values: Any) -> str:
    return template(f"{name}.html", "chessdiff.server").render(values)


def file_name(results: Sequence[Result], format: Format, title: str | None) -> str:
    """A download's name, as in ``week-3-play.html``. It is safe on any system, and is not the input's."""
    words = "-".join(re.findall(r"\w+", title or default_title(results))).lower()[:60]
    return f"{words or 'puzzles'}-{'rated' if format.suffix == f'.{format}' else format}{format.suffix}"
