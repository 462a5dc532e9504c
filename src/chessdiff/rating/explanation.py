"""Why a puzzle is hard: its moves one by one, and a given player's chance."""

import math
from dataclasses import dataclass
from html import escape
from statistics import NormalDist, fmean
from typing import Any

import chess

from chessdiff.cautions import MESSAGES
from chessdiff.errors import SettingError
from chessdiff.notation import numbered
from chessdiff.rating.figures import RatingFigures
from chessdiff.rating.refutation import Refutation
from chessdiff.rating.turns import SolutionTurn
from chessdiff.rating.wording import CHANCE_HEADING, chance_note, percent, scale_note, themes_in_words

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


@dataclass(frozen=True)
class Explanation:
    """A rating, taken apart. It prints as text, and draws its board in a notebook."""

    rating: RatingFigures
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
        return [*self.findings, *self.refutations, *warnings]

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


def step_of(rating: RatingFigures, index: int, turn: SolutionTurn) -> Step:
    """The solver's move number `index`, from 0, with no refutation yet."""
    move, *rest = turn.rest
    wrong = rating.temptations[index] if rating.temptations else None
    return Step(
        move=numbered(turn.board, [move]),
        reply=turn.after(move).san(rest[0]) if rest else None,
        chance=rating.chances[index] if rating.chances else None,
        wrong_move=numbered(turn.board, [wrong.move]) if wrong else None,
        wrong_chance=wrong.chance if wrong else None,
    )


def solve_chance(rating: RatingFigures, player: float) -> float:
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
