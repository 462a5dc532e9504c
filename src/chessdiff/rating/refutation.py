"""What is wrong with a move that is not the solution's."""

from dataclasses import dataclass
from typing import Any, Literal

import chess

Verdict = Literal[
    "solution",
    "as_good",
    "still_wins",
    "stalemate",
    "allows_mate",
    "loses_material",
    "allows_draw",
    "misses_mate",
    "falls_short",
]


@dataclass(frozen=True)
class Refutation:
    """A move, what comes of it, and the best play that shows this. It prints as a sentence."""

    move: str
    """In numbered SAN, as in ``6. Nxf7``."""
    verdict: Verdict
    """A stable code for the outcome."""
    outcome: str
    """Words that follow the move, as in ``loses the queen, and Black is winning``."""
    line: str
    """The play after the move, in numbered SAN. Empty if there is nothing to show."""
    moves: tuple[chess.Move, ...]
    """The move, then the line."""

    def __str__(self) -> str:
        return f"{self.move} {self.outcome}: {self.line}." if self.line else f"{self.move} {self.outcome}."

    def to_dict(self) -> dict[str, Any]:
        """The refutation as JSON has it."""
        uci, *line = (move.uci() for move in self.moves)
        return {
            "move": self.move,
            "uci": uci,
            "verdict": self.verdict,
            "outcome": self.outcome,
            "line": self.line,
            "line_uci": " ".join(line),
        }
