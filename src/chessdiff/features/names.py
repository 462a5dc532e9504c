"""How an engine is run, and the names of what is kept of its work. Importing this loads no engine."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

SQUARES = ("origin", "target", "king", "mean", "rival_origin", "rival_target")
"""The rows of `trunk_squares/1`."""
OPINION = (
    "chance",
    "log_chance",
    "log_rank",
    "entropy",
    "rival_chance",
    "log_rival_chance",
    "value",
    "chance_of_checks",
    "chance_of_captures",
    "chance_of_same_piece",
    "chance_of_same_target",
    "chance_of_sacrifices",
)
"""The columns of `opinion/1`."""
TOP_MOVES = 8
TOP_MOVE_COLUMNS = ("origin", "target", "promotion", "chance", "right")
BRANCHES = 3
BRANCH_SQUARES = ("target", "reply_target", "mean")
BRANCH_FACTS = (
    "chance",
    "log_chance",
    "takes",
    "exchange",
    "check",
    "same_piece",
    "same_target",
    "lead",
    "value",
    "replies",
    "reply_chance",
    "reply_entropy",
    "chance_of_checks",
    "chance_of_captures",
    "chance_of_recapture",
    "chance_of_mate",
    "expected_exchange",
    "best_exchange",
)
"""The columns of `branch_facts/1`: the wrong move and the position after it, then the defender's replies."""
SEARCHED_MOVES = 5
SEARCH = (
    "found_at",  # the first depth that picks the move, or 7
    "kept_from",  # the depth from which every one picks it, or 7
    "changes",  # of mind, from one depth to the next
    "log_nodes",
    "score_1",  # in pawns, at depth 1
    "score_3",
    "score_6",
    "mate_in",
    "mate_seen_at",
    "score_after",  # at depth 1, once the move is played
    "threat",  # the score if the opponent then passes
    "mate_threat",  # in so many moves, or 0
)
"""The columns of `stockfish/1`."""


def digest(value: object) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class NetSpec:
    """One engine net, and exactly how it is run and rounded."""

    source: str
    """A published name or a path."""
    sha256: Any
    output: str | None
    """The trunk's tensor, in an ONNX net that is not one of lc0's convolutional ones."""
    int8: Mapping[str, float] | None
    """Activation scales, or `None` for fp32."""
    square_range: list[list[float]]
    """[2, channels] The activations that become bytes 0 and 255."""
    mean_range: list[list[float]]
    """The same for a channel's mean over the board."""

    def __post_init__(self) -> None:
        # A net may be outside a bundle's folder, so only its hash says which is meant.
        if not re.fullmatch("[0-9a-fA-F]{64}", str(self.sha256)):
            raise ValueError(f"the net {self.source!r} needs a name or path, and a SHA-256")
        if {len(ends) for ends in (self.square_range, self.mean_range)} != {2}:
            raise ValueError(f"the ranges of the net {self.source!r} need two ends")

    @cached_property
    def key(self) -> str:
        """Equal for two specs that give the same numbers, wherever their files lie."""
        return digest(asdict(self) | {"source": None})
