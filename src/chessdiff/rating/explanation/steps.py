"""A rating taken apart: its moves one by one, a given player's chance, and its figures in words."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from html import escape
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING, Any

import chess

from chessdiff.cautions import MESSAGES
from chessdiff.errors import SettingError
from chessdiff.notation import numbered
from chessdiff.rating.explanation.reasons import why_it_works
from chessdiff.rating.explanation.turns import SolutionTurn, find_tried, turns_of
from chessdiff.rating.refutation import Refutation

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish
    from chessdiff.rating.result import Rating

CHANCE_HEADING = "Maia plays"
"""What heads a column of `Step.chance`, which is no solving rate."""

_THEME_NAMES = {"attackingF2F7": "attacking f2 or f7", "mateIn5": "mate in 5 or more"}
_NORMAL = NormalDist()
_QUANTILES = [_NORMAL.inv_cdf((index + 0.5) / 400) for index in range(400)]


@dataclass(frozen=True)
class Step:
    """One of the solver's moves. They are in numbered SAN, as in ``6. Bxf7+``, and the reply in plain SAN."""

    move: str
    reply: str | None
    chance: float | None
    """Maia-1500's probability of the move (of any mate, if it mates), or `None` if unknown."""
    wrong_move: str | None
    """The likeliest wrong move, if there is one and the model names it."""
    wrong_chance: float | None
    refutation: Refutation | None = None
    """What comes of the wrong move, if Stockfish was asked."""
    reason: str | None = None
    """Why the move works, as in ``Nc7+ forks the king and the rook on a8.``, or `None` if nothing is sure."""


@dataclass(frozen=True)
class Explanation:
    """A rating, taken apart. It prints as text, and draws its board in a notebook."""

    rating: Rating
    steps: tuple[Step, ...]
    player: float | None = None
    solve_chance: float | None = None
    """The chance that someone whose Lichess puzzle rating is `player` solves the whole puzzle."""
    tried: Refutation | None = None
    """What comes of the pupil's own move, if one was given."""

    @property
    def hardest(self) -> Step | None:
        """The move that Maia-1500 is least likely to play, or `None` if the model gives no chances."""
        known = (step for step in self.steps if step.chance is not None)
        return min(known, key=lambda step: step.chance or 0, default=None)

    @property
    def most_tempting(self) -> Step | None:
        """The step with the likeliest wrong move of all, or `None` if there is none."""
        known = (step for step in self.steps if step.wrong_move)
        return max(known, key=lambda step: step.wrong_chance or 0, default=None)

    @property
    def headline(self) -> str:
        """Who moves, the rating and its range."""
        rating = self.rating
        side = chess.COLOR_NAMES[rating.puzzle.board().turn].title()
        return f"{side} to move. Rated {rating.rating:.0f} (80% range {rating.low:.0f} to {rating.high:.0f})."

    @property
    def reasons(self) -> list[str]:
        """Sentences on why the solution's moves work, in their order."""
        return [step.reason for step in self.steps if step.reason]

    @property
    def findings(self) -> list[str]:
        """Sentences on the hardest move, the most tempting wrong one, the player's chance and the themes."""
        sentences = []
        if len(self.steps) > 1 and (step := self.hardest):
            sentences.append(f"The hardest move is {step.move} ({percent(step.chance)}).")
        if step := self.most_tempting:
            wrong = f"{step.wrong_move} ({percent(step.wrong_chance)})"
            sentences.append(f"The most tempting wrong move is {wrong}, instead of {step.move}.")
        if self.player is not None:
            chance = percent(self.solve_chance)
            sentences.append(
                f"A player with a puzzle rating of {self.player:.0f} solves it {chance} of the time."
            )
        if self.rating.themes:
            sentences.append(f"Themes: {themes_in_words(self.rating.themes)}.")
        return sentences

    @property
    def refutations(self) -> list[str]:
        """Sentences on what comes of each tempting move, then of the move tried. Empty without Stockfish."""
        sentences = [f"Tempting: {step.refutation}" for step in self.steps if step.refutation]
        return [*sentences, f"Tried: {self.tried}"] if self.tried else sentences

    @property
    def notes(self) -> list[str]:
        """What the figures mean."""
        return [note for note in (chance_note(self.rating), scale_note(self.rating)) if note]

    def to_dict(self) -> dict[str, Any]:
        """What ``chessdiff explain --format json`` prints. `hardest` and `most_tempting` index the steps."""
        steps = [
            {
                **vars(step),
                "chance": _rounded(step.chance),
                "wrong_chance": _rounded(step.wrong_chance),
                "refutation": step.refutation and step.refutation.to_dict(),
            }
            for step in self.steps
        ]
        return {
            "version": 1,
            "rating": self.rating.to_dict(),
            "side": chess.COLOR_NAMES[self.rating.puzzle.board().turn],
            "headline": self.headline,
            "steps": steps,
            "chances_estimated": self.rating.chances_estimated,
            "hardest": self.hardest and self.steps.index(self.hardest),
            "most_tempting": self.most_tempting and self.steps.index(self.most_tempting),
            "tried": self.tried and self.tried.to_dict(),
            "player": self.player,
            "solve_chance": _rounded(self.solve_chance),
            "findings": self.findings,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        moves = [
            f"{step.move:<14}{percent(step.chance):>5}  {step.reply or ''}".rstrip() for step in self.steps
        ]
        return "\n".join([self.headline, *moves, *self._sentences(), *self.notes])

    def _sentences(self) -> list[str]:
        warnings = (f"Warning: {MESSAGES[code]}" for code in self.rating.warnings)
        return [*self.reasons, *self.findings, *self.refutations, *warnings]

    def _repr_html_(self) -> str:
        import chess.svg

        puzzle = self.rating.puzzle
        board = puzzle.board()
        setup_move = puzzle.setup.move if puzzle.setup else None
        drawing = chess.svg.board(board, orientation=board.turn, lastmove=setup_move, size=300)
        moves = "".join(
            f"<tr><td>{step.move}</td><td>{escape(percent(step.chance))}</td><td>{step.reply or ''}</td></tr>"
            for step in self.steps
        )
        return (
            f'<div style="display:flex;flex-wrap:wrap;gap:1.5em">{drawing}<div style="max-width:30em">'
            f"<p><b>{self.headline}</b></p>"
            f"<table><tr><th>Move</th><th>{CHANCE_HEADING}</th><th>Reply</th></tr>{moves}</table>"
            + "".join(f"<p>{escape(sentence)}</p>" for sentence in self._sentences())
            + f"<p><small>{escape(' '.join(self.notes))}</small></p></div></div>"
        )


def explain(
    rating: Rating,
    player: float | None = None,
    engine: Stockfish | None = None,
    tried: str | chess.Move | None = None,
) -> Explanation:
    """The work of `Rating.explain`, which describes the arguments."""
    turns = turns_of(rating.puzzle)
    chance = None if player is None else _solve_chance(rating, player)
    reasons = why_it_works(rating.puzzle)
    steps = [_step(rating, index, turn, reasons[index]) for index, turn in enumerate(turns)]
    if engine is None and tried is None:
        return Explanation(rating, tuple(steps), player, chance)

    # Only now, as the engine's library is slow to import.
    from chessdiff.engines.stockfish import Stockfish
    from chessdiff.rating.explanation.wrong_moves import refute

    attempt = None if tried is None else find_tried(turns, tried)
    with nullcontext(engine) if engine else Stockfish() as engine:
        for index, wrong in enumerate(rating.temptations):
            if wrong:
                [refutation] = refute(turns[index], [wrong.move], engine).values()
                steps[index] = replace(steps[index], refutation=refutation)
        [own] = refute(attempt[0], [attempt[1]], engine).values() if attempt else [None]
    return Explanation(rating, tuple(steps), player, chance, own)


def _step(rating: Rating, index: int, turn: SolutionTurn, reason: str | None) -> Step:
    """The solver's move number `index`, from 0, with no refutation yet."""
    move, *rest = turn.rest
    wrong = rating.temptations[index] if rating.temptations else None
    return Step(
        move=numbered(turn.board, [move]),
        reply=turn.after(move).san(rest[0]) if rest else None,
        chance=rating.chances[index] if rating.chances else None,
        wrong_move=numbered(turn.board, [wrong.move]) if wrong else None,
        wrong_chance=wrong.chance if wrong else None,
        reason=reason,
    )


def _solve_chance(rating: Rating, player: float) -> float:
    """Elo's expected score for `player`, averaged over a normal whose 80% range is the rating's."""
    if not math.isfinite(player):
        raise SettingError(f"a player's rating is a number such as 1400, not {player}")
    if rating.rescaled:
        raise SettingError("a player's chance needs a rating on Lichess's scale, but this one is rescaled")
    middle = (rating.low + rating.high) / 2
    deviation = (rating.high - middle) / _NORMAL.inv_cdf(0.9)
    gaps = (middle + deviation * quantile - player for quantile in _QUANTILES)
    # This is 1 / (1 + 10 ** (gap / 400)), in a form that cannot overflow.
    return fmean((1 - math.tanh(gap * math.log(10) / 800)) / 2 for gap in gaps)


def _rounded(chance: float | None) -> float | None:
    return None if chance is None else round(chance, 3)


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


def chance_note(rating: Rating) -> str:
    """Where a rating's move chances come from; empty if it has none."""
    if not rating.chances:
        return ""
    source = "this model's estimate of " if rating.chances_estimated else ""
    return (
        f"A move's percentage is {source}Maia-1500's probability of playing it in a game, "
        "not a solving rate. Maia-1500 is a net that imitates players rated 1500 on Lichess."
    )


def scale_note(rating: Rating) -> str:
    """Which scale a rating is on."""
    if rating.rescaled:
        return "Ratings are rescaled, and so are not on Lichess's puzzle scale."
    return "Ratings are on Lichess's puzzle scale, which runs well above game ratings."
