"""The JSON that the API takes and gives. The OpenAPI page is made from these."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from chessdiff.compose.mining.kinds import DEFAULT_KINDS
from chessdiff.puzzle import FirstMove

_LEGAL = {
    "fen": "rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P3/2N5/PPPP1PPP/R1BbK2R w KQkq - 0 6",
    "moves": "Bxf7+ Ke7 Nd5#",
}
_LEGAL_GAME = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1 6. Bxf7+ Ke7 7. Nd5# 1-0"

FirstMover = Annotated[
    FirstMove | None, Meta(description="Who plays the first move. By default this is worked out.")
]
Language = Annotated[
    str | None, Meta(description="Of the piece letters, as in `de`. By default this is worked out.")
]
Solve = Annotated[bool, Meta(description="Let Stockfish find, finish and check solutions.")]


class RateRequest(Struct, forbid_unknown_fields=True):
    """Puzzles to rate."""

    puzzles: Annotated[
        list[Any],
        Meta(
            description="Objects with a `fen` and `moves` (SAN or UCI, as text or a list), and perhaps an "
            "`id` and their own `first_move`. Any other shape that a JSON file of puzzles may have will do.",
        ),
    ]
    first_move: FirstMover = None
    language: Language = None
    solve: Solve = False


class ExplainRequest(Struct, forbid_unknown_fields=True):
    """One puzzle to explain."""

    fen: str
    moves: Annotated[str | list[str], Meta(description="The solution, in SAN or UCI.")] = ""
    id: str | int | None = None
    player: Annotated[
        float | None, Meta(description="A Lichess puzzle rating: adds that player's chance of solving.")
    ] = None
    tried: Annotated[str | None, Meta(description="A pupil's move, for Stockfish to answer.")] = None
    first_move: FirstMover = None
    language: Language = None
    solve: Solve = False


class MineRequest(Struct, forbid_unknown_fields=True):
    """Games to find tactics in, and which tactics to keep."""

    pgn: Annotated[str, Meta(description="The games' text: PGN, or a Lichess or chess.com export.")]
    player: Annotated[str | None, Meta(description="Only this player's tactics. A surname will do.")] = None
    kind: Annotated[str | tuple[str, ...], Meta(description="Of missed, found and allowed.")] = DEFAULT_KINDS
    rating: Annotated[str | None, Meta(description="Only these ratings, as in `900-1200`.")] = None
    theme: Annotated[str | tuple[str, ...], Meta(description="Only these themes, as in `fork`.")] = ()
    count: Annotated[int | None, Meta(description="So many, spread over the range of ratings.")] = None
    language: Language = None


class ResultRow(Struct):
    """A row of `--format jsonl`. A mined one has more fields, on its game."""

    id: str
    fen: Annotated[str | None, Meta(description="With the solver to move.")]
    moves: Annotated[str | None, Meta(description="The solution in UCI.")]
    rating: Annotated[int | None, Meta(description="On Lichess's puzzle scale. Null if there is an error.")]
    low: Annotated[int | None, Meta(description="The start of the 80% range.")]
    high: Annotated[int | None, Meta(description="The end of the 80% range.")]
    model: str | None
    warnings: list[str]
    error: Annotated[str | None, Meta(description="Why this puzzle has no rating.")]
    themes: list[str]
    chances: Annotated[list[float], Meta(description="How often Maia-1500 plays each solver move in a game.")]
    temptations: Annotated[
        list[dict[str, Any] | None], Meta(description="Each turn's likeliest wrong `move`, and its `chance`.")
    ]
    setup: Annotated[
        dict[str, str] | None, Meta(description="The opponent's last `move`, and the `fen` before it.")
    ]
    rule: Annotated[str | None, Meta(description="Which rule decided who solves.")]
    file: str
    file_line: Annotated[int, Meta(description="The puzzle's place in the request, or its game's line.")]


class Results(Struct):
    """A row for each puzzle, in the request's order."""

    results: list[ResultRow]


class Tactics(Results):
    """A row for each tactic that was kept, and then one for each bad game."""

    shortfall: Annotated[str | None, Meta(description="A sentence, if there are none or fewer than `count`.")]
    summary: Annotated[
        dict[str, Any] | None, Meta(description="With a `player`: their counts and weak themes.")
    ]


class Failure(Struct):
    """Why a whole request failed."""

    error: str


EXAMPLES: dict[type, dict[str, Any]] = {
    RateRequest: {"puzzles": [{"id": "legal", **_LEGAL}]},
    ExplainRequest: {**_LEGAL, "player": 1400},
    MineRequest: {"pgn": f'[White "Legal"]\n[Black "Saint Brie"]\n\n{_LEGAL_GAME}'},
}
