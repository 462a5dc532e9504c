"""A rating's figures and themes in words, the same wherever they are shown."""

import re
from collections.abc import Sequence

from chessdiff.rating.figures import RatingFigures

CHANCE_HEADING = "Maia plays"
"""What heads a column of `Step.chance`, which is no solving rate."""

_THEME_NAMES = {"attackingF2F7": "attacking f2 or f7", "mateIn5": "mate in 5 or more"}


def percent(chance: float | None) -> str:
    """A chance in whole percents that never claims to be certain; empty if it is unknown."""
    if chance is None:
        return ""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def theme_name(theme: str) -> str:
    """A Lichess theme in words: ``mateIn2`` is ``mate in 2``."""
    return _THEME_NAMES.get(theme) or re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", theme).lower()


def themes_in_words(themes: Sequence[str], most: int | None = None) -> str:
    """The first `most` themes, without a plain "mate" beside a "mate in 2"."""
    counted = any(theme.startswith("mateIn") for theme in themes)
    return ", ".join([theme_name(theme) for theme in themes if not (counted and theme == "mate")][:most])


def chance_note(rating: RatingFigures) -> str:
    """Where a rating's move chances come from; empty if it has none."""
    if not rating.chances:
        return ""
    source = "this model's estimate of " if rating.chances_estimated else ""
    return (
        f"A move's percentage is {source}Maia-1500's probability of playing it in a game, "
        "not a solving rate. Maia-1500 is a net that imitates players rated 1500 on Lichess."
    )


def scale_note(rating: RatingFigures) -> str:
    """Which scale a rating is on."""
    if rating.rescaled:
        return "Ratings are rescaled, and so are not on Lichess's puzzle scale."
    return "Ratings are on Lichess's puzzle scale, which runs well above game ratings."
